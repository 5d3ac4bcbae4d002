/* The state of the etcd backend, and one call to one server. */
#ifndef BOWOUT_BACKEND_ETCD_CALL_H
#define BOWOUT_BACKEND_ETCD_CALL_H

#include "backend/etcd/etcd.pb-c.h"
#include "backend/etcd/reply.h"

#define ETCD_PREFIX "/bowout/"
#define ETCD_BARRIER_KEY ETCD_PREFIX "barrier"

struct etcd {
    struct backend backend;
    struct backend_config config;
    uint64_t cluster_id; /* 0 until a server has said */
    uint64_t self_id;    /* 0 until the local server has said, now or in an earlier run */
    bool self_removed;   /* then it is not asked for its status */
    struct endpoint route;
    struct etcd_raft_config raft_config; /* the last that was read */
    bool auth_off;                       /* a login was answered with "there are none" */
    char token[ETCD_TOKEN_MAX];
    struct grpc_stream watch; /* of the one key that is watched */
};

struct etcd_call {
    const char *method;  /* "KV/Range" */
    const void *request; /* a protobuf-c message; NULL for an empty one */
    bool needs_leader;   /* without one, fail at once rather than after 7 s */
    bool open_to_all;    /* most releases serve it with no login, so try that first */
    bool secret;         /* its reply is never quoted */
    uint64_t avoid;      /* a member to go through only if no other will do */
    struct grpc_stream *stream;
    int64_t idle_ms; /* of a stream */

    /* What came of it. */
    struct http_call *http;
    const unsigned char *reply; /* valid until etcd_call_end() */
    size_t reply_size;
    enum etcd_fault fault;
    bool repeated; /* an earlier try, through another member, may have taken effect */
};

extern const struct etcd_call ETCD_STATUS_CALL;
extern const struct etcd_call ETCD_LIST_CALL;

/* Stretches a time that suits etcd's usual timers to this cluster's. */
int64_t etcd_pace(const struct etcd *etcd, int64_t usual_ms);

bool etcd_is_local(const struct etcd *etcd, const struct endpoint *endpoint);

/* Would a password or token be as safe on its way there as to the local server? */
bool etcd_may_trust(const struct etcd *etcd, const struct endpoint *endpoint);

struct http_tls etcd_tls_for(const struct etcd *etcd, const struct endpoint *endpoint);

/* The caller ends every call that it starts, whatever came of it. Errors do not name the server. */
bool etcd_call_start(struct etcd *etcd, const struct endpoint *endpoint, struct etcd_call *call,
                     int64_t deadline, struct error *err);
bool etcd_call_result(struct etcd_call *call, struct error *err); /* once http_done() */
void etcd_call_end(struct etcd_call *call);

/* Adds the server to `err` and, for a reply that is not understood, the call and the start of that
 * reply. Returns false. */
bool etcd_call_failed(const struct etcd_call *call, const struct endpoint *endpoint,
                      struct error *err);

#endif
