/* A backend is the way to speak to one kind of server: as a store, and as a cluster.
 *
 * Every operation ends by its deadline (a time on os_clock_ms), blocks only in net_wait(), and on
 * failure says which server did what: "http://10.0.0.1:2379: connection refused". It makes one
 * attempt, apart from logging in again and trying another route: the sequence does the retrying.
 *
 * Operations on the cluster go through the local server. Where that cannot serve them (it is down,
 * silent, a learner, or removed) they go through a peer of the same cluster, from the
 * configuration or the last member list, and a silent route must not use up the deadline. */
#ifndef BOWOUT_BACKEND_BACKEND_H
#define BOWOUT_BACKEND_BACKEND_H

#include "backend/cluster.h"
#include "backend/group.h"
#include "backend/store.h"

#define SESSION_TOKEN_MAX 4096
#define SESSION_FINGERPRINT_MAX 17

/* What a login has brought. It outlasts the backend, which is opened anew for each attempt, and it
 * starts zeroed but for the callbacks. */
struct session {
    char token[SESSION_TOKEN_MAX];
    char fingerprint[SESSION_FINGERPRINT_MAX]; /* of the credentials that got it */
    int64_t renew_at;
    /* A server may lock out a login that it has often rejected, so the last rejection is kept.
     * Unless they are NULL, these two share it with the host's other runs. It holds no secret. */
    char rejection[ERROR_TEXT_MAX + 64];
    void (*recall)(void *context, struct buffer *rejection);
    void (*remember)(void *context, const char *rejection);
    void *context;
};

/* The strings and arrays outlive the backend. */
struct backend_config {
    struct net *net;
    struct endpoint endpoint;
    const struct endpoint *peers; /* those that the operator named come first, then the cached */
    size_t peer_count;
    size_t named_peer_count; /* these must all be one cluster with the endpoint, or it is a split */
    const char *known_id;    /* who the local server last said it was; may be "" */
    const char *known_cluster; /* and of which cluster; may be "" */
    struct http_tls tls;       /* server_name holds for peers only if `server_name_for_peers` */
    bool server_name_for_peers;
    int64_t raft_timeout_ms; /* as the local server is configured; 0 if that is not known */
    /* Never logged, and never sent over http to a peer if the endpoint is https. May be "". */
    const char *user; /* for Vault, a role id and its secret id */
    const char *password;
    const char *token;
    const char *token_file;  /* that the token came from; may be "" */
    struct session *session; /* may be NULL */
    /* From the local server's configuration, for one that does not tell. Any may be "". */
    const char *program;
    const char *name;
    const char *advertised; /* the URL of its API */
    const char *seal_url;   /* of the server without which it does not start */
};

/* The first member of each backend's own state. */
struct backend {
    const struct backend_ops *ops;
    struct capabilities capabilities; /* those of `ops`, for this cluster's timers */
    /* After identify(): the numeric address at which the local server answered; "" on a socket. */
    char address[64];
};

struct backend_ops {
    const char *name;
    struct capabilities capabilities;
    bool exits_1_on_stop; /* the server answers its stop signal with status 1 */
    /* Unless NULL, the first release that has all that the sequence needs, and what came last. */
    const char *oldest_release;
    const char *older_ones_lack;

    /* Makes no call. The caller closes it. */
    struct backend *(*open)(const struct backend_config *config, struct error *err);
    void (*close)(struct backend *backend);

    struct store_ops store;
    struct cluster_ops cluster;
    const struct group_ops *group; /* NULL if it only keeps a group's keys */
};

extern const struct backend_ops BACKEND_ETCD;
extern const struct backend_ops BACKEND_CONSUL;
extern const struct backend_ops BACKEND_NOMAD;
extern const struct backend_ops BACKEND_VAULT;

/* NULL if no backend has that name; "none" has no table. */
const struct backend_ops *backend_find(const char *name);

/* The deadline for one call that starts now, within that of its operation. */
int64_t backend_one_call(const struct backend *backend, int64_t deadline);

/* Can a server of this release take part? ERR_UNSUPPORTED if not. */
bool backend_accepts(const struct backend_ops *ops, const char *version, struct error *err);

/* The limits for a server that is set to this election timeout. They never get shorter. */
struct capabilities capabilities_for(const struct capabilities *usual, int64_t raft_timeout_ms);
/* Stretches a time that suits the usual timers in the same measure. */
int64_t capabilities_pace(const struct capabilities *capabilities, int64_t usual_ms);

#endif
