/* Watches the port on which a member's peers call it. A server answers there while its client port
 * is closed to us or its store is busy. The request carries no credentials. */
#ifndef BOWOUT_BACKEND_PULSE_H
#define BOWOUT_BACKEND_PULSE_H

#include "core/signs.h"
#include "net/http.h"

/* It starts zeroed, and is ended with pulse_end(). */
struct pulse {
    enum port port; /* as last found */
    struct http_call *call;
    int64_t due_at; /* when the call counts as silent or, with none, when the next one begins */
};

struct pulse_target {
    const char *url;
    const struct http_tls *tls;
    /* A page that takes no lock. NULL if the port does not speak HTTP: a server that runs then
     * shows it by hanging up, and logs the request, so it is asked less often. */
    const char *path;
    int64_t patience_ms;
};

/* Takes in an answer, and asks again if that is due. It does not wait. */
void pulse_take(struct pulse *pulse, struct net *net, const struct pulse_target *target);
/* When pulse_take() next has something to do, unless a call ends before that. */
int64_t pulse_due(const struct pulse *pulse);
void pulse_end(struct pulse *pulse);

#endif
