/* Reads etcd's replies from their bytes. No I/O. What is malformed is ERR_REPLY. */
#ifndef BOWOUT_BACKEND_ETCD_REPLY_H
#define BOWOUT_BACKEND_ETCD_REPLY_H

#include "backend/backend.h"
#include "net/grpc.h"

#define ETCD_TOKEN_MAX 4096
#define ETCD_URLS_MAX 4 /* of a member's client URLs, the best so many are tried */
#define ETCD_PEER_URLS_MAX 1024

struct etcd_status {
    uint64_t cluster_id;
    uint64_t member_id;
    uint64_t leader; /* 0 for none */
    uint64_t term;
    uint64_t committed;
    uint64_t applied;
    uint64_t revision;
    bool learner;
    bool corrupt;        /* an alarm says that this very member's data is */
    bool full;           /* an alarm says that some member's store is */
    uint64_t corrupt_id; /* whom an alarm calls corrupt: 0 for none, and it may be no member */
    char version[MEMBER_VERSION_MAX];
    char alarms[256]; /* of the whole cluster, as etcd words them; "" for none */
};

struct etcd_member {
    uint64_t id;
    bool learner;
    bool started;    /* it has run, and published its name and client URLs */
    bool local_only; /* it is on another host, and its client URLs lead to whoever asks */
    char name[MEMBER_NAME_MAX];
    char peer_urls[ETCD_PEER_URLS_MAX]; /* commas between them */
    size_t url_count;
    char urls[ETCD_URLS_MAX][ENDPOINT_URL_MAX]; /* as struct endpoint has them, best first */
};

struct etcd_raft_config {
    uint64_t cluster_id;
    uint64_t given_by; /* the member whose list this is; 0 if it does not say */
    size_t count;
    struct etcd_member members[VIEW_MEMBERS_MAX];
};

bool etcd_read_status(const unsigned char *data, size_t size, struct etcd_status *status,
                      struct error *err);

/* URLs with TLS come first if `tls`, and last otherwise. */
bool etcd_read_raft_config(const unsigned char *data, size_t size, bool tls,
                           struct etcd_raft_config *raft_config, struct error *err);

bool etcd_read_token(const unsigned char *data, size_t size, char token[ETCD_TOKEN_MAX],
                     struct error *err);
bool etcd_read_range(const unsigned char *data, size_t size, struct stored_value *stored,
                     struct error *err);

/* Is this the message with which a watch is accepted? */
bool etcd_watch_has_begun(const unsigned char *data, size_t size);

/* ERR_CONFLICT if the comparison was false. */
bool etcd_read_txn(const unsigned char *data, size_t size, uint64_t *revision, struct error *err);

/* What a server's /metrics page says of one of its peers. Zeroed if it says nothing. */
struct etcd_traffic {
    bool connected;
    double received; /* bytes of raft's messages */
};

struct etcd_traffic etcd_read_traffic(const char *metrics, uint64_t peer);
/* Is the page that of this member? A proxy serves its own. */
bool etcd_metrics_are_of(const char *metrics, uint64_t id);
bool etcd_metrics_are_of_leader(const char *metrics, uint64_t id);

/* The failures that callers tell apart. */
enum etcd_fault {
    ETCD_FAULT_OTHER,
    ETCD_FAULT_NO_LEADER,
    ETCD_FAULT_LEARNER,  /* a learner does not serve this call */
    ETCD_FAULT_STOPPING, /* the member is shutting down, or has been removed */
    ETCD_FAULT_NO_LOGIN,
    ETCD_FAULT_STALE_LOGIN,
    ETCD_FAULT_NO_RIGHT,
    ETCD_FAULT_AUTH_OFF,
    ETCD_FAULT_NOT_LEADER,
    ETCD_FAULT_NO_MEMBER,
    ETCD_FAULT_NOT_NOW, /* a change of membership was turned down, and may pass later */
    ETCD_FAULT_IS_VOTER,
    ETCD_FAULT_EXISTS,
    ETCD_FAULT_CORRUPT, /* the entry was committed, and turned down when it was applied */
};

/* For a status other than OK. Fills `err`. */
enum etcd_fault etcd_read_fault(const struct grpc_status *status, struct error *err);

/* NULL if it is no member. */
const struct etcd_member *etcd_raft_config_find(const struct etcd_raft_config *raft_config,
                                                uint64_t id);

/* Do the two list the same ids? */
bool etcd_raft_config_same(const struct etcd_raft_config *a, const struct etcd_raft_config *b);

/* Why the cluster takes no writes, by the alarms in a status. */
void etcd_describe_alarm(const struct etcd_status *status,
                         const struct etcd_raft_config *raft_config, struct alarm *alarm);

struct etcd_id_text {
    char text[17];
};

/* In hexadecimal, as etcdctl prints it; "" for 0. Use as `etcd_id_show(id).text`. */
struct etcd_id_text etcd_id_show(uint64_t id);

/* 0 if the text is no id. */
uint64_t etcd_id_parse(const char *text);

#endif
