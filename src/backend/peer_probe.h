/* Watches the port on which a member's peers call it. A server answers there while its client port
 * is closed to us or its store is busy. The request carries no credentials. */
#ifndef BOWOUT_BACKEND_PEER_PROBE_H
#define BOWOUT_BACKEND_PEER_PROBE_H

#include "core/liveness.h"
#include "net/http.h"

/* It starts zeroed, and is ended with peer_probe_end(). */
struct peer_probe {
    enum port port; /* as last found */
    struct http_call *call;
    int64_t due_at; /* when the call counts as silent or, with none, when the next one begins */
};

struct peer_probe_target {
    const char *url;
    const struct http_tls *tls;
    /* A page that takes no lock. NULL if the port does not speak HTTP: a server that runs then
     * shows it by hanging up, and logs the request, so it is asked less often. */
    const char *path;
    int64_t patience_ms;
};

/* Takes in an answer, and asks again if that is due. It does not wait. */
void peer_probe_take(struct peer_probe *peer_probe, struct net *net,
                     const struct peer_probe_target *target);
/* When peer_probe_take() next has something to do, unless a call ends before that. */
int64_t peer_probe_due(const struct peer_probe *peer_probe);
void peer_probe_end(struct peer_probe *peer_probe);

#endif
