/* Readers for the replies that Consul and Nomad have in common. None does I/O, and each takes any
 * JSON at all: what it cannot use is ERR_REPLY. */
#ifndef BOWOUT_BACKEND_HASHICORP_REPLIES_H
#define BOWOUT_BACKEND_HASHICORP_REPLIES_H

#include <jansson.h>

#include "backend/store.h"
#include "core/view.h"

#define RAFT_ADDRESS_MAX 128
#define SHARED_NAME_MAX 256

struct raft_server {
    char id[MEMBER_ID_MAX];         /* "" in a list of addresses alone */
    char name[MEMBER_NAME_MAX];     /* "" if the reply does not tell */
    char address[RAFT_ADDRESS_MAX]; /* "host:port" of raft, which is not the HTTP API */
    bool voter;
    char api[ENDPOINT_URL_MAX]; /* "" unless the cluster lists its members' APIs */
    bool advertises_api;        /* else that address is our guess */
};

/* Raft's configuration. */
struct raft_config {
    char leader[MEMBER_ID_MAX]; /* "" for none */
    size_t count;
    struct raft_server servers[VIEW_MEMBERS_MAX];
};

enum gossip_status {
    GOSSIP_UNKNOWN,
    GOSSIP_ALIVE,
    GOSSIP_LEAVING,
    GOSSIP_LEFT,
    GOSSIP_FAILED,
};

struct health_entry {
    char id[MEMBER_ID_MAX];
    char version[MEMBER_VERSION_MAX];
    enum gossip_status gossip;
    bool healthy;
    uint64_t last_index;
    uint64_t last_term;
    int64_t last_contact_ms;
};

/* One round of the leader's autopilot. It is empty for a moment after an election. */
struct health {
    size_t count;
    struct health_entry servers[VIEW_MEMBERS_MAX];
};

struct gossip_entry {
    char id[MEMBER_ID_MAX];
    char name[MEMBER_NAME_MAX];
    char version[MEMBER_VERSION_MAX];
    enum gossip_status status;
};

/* The servers that an agent has heard of. Those that have left stay for a day or more. */
struct gossip {
    size_t count;
    struct gossip_entry servers[2 * VIEW_MEMBERS_MAX];
};

/* What an agent says of itself. */
struct agent_self {
    struct identity identity;
    char scope[128];                /* Consul's datacenter, or Nomad's region */
    char address[RAFT_ADDRESS_MAX]; /* of its raft; "" for a client */
    /* The ports on which its API listens at the host of `address`; 0 where it does not. */
    unsigned http_port;
    unsigned https_port;
    size_t expect; /* its bootstrap_expect; 0 if unset */
    uint64_t term;
    uint64_t last_term; /* of its log */
    uint64_t last_index;
    uint64_t applied_index;
    struct raft_config raft_config; /* its own copy, without names */
};

/* Sets ERR_REPLY, and returns false. */
bool reply_malformed(struct error *err, const char *what);

/* NULL, with ERR_REPLY, unless the bytes are one JSON value. The caller frees it. */
json_t *reply_parse(const void *data, size_t size, struct error *err);

/* A string field; "" if it is missing, of another type, or holds a NUL. */
const char *reply_text(const json_t *object, const char *key);

/* A field that is a whole number, or one in a string as all statistics are; otherwise 0. */
uint64_t reply_number(const json_t *object, const char *key);

/* A Go duration, as a rank only: anything from a minute up, or unreadable, counts as a minute. */
int64_t reply_read_contact(const char *text);

/* Keeps as much of a string as fits, and counts all. Anything else is an empty value. */
void reply_take_value(const json_t *value, struct stored_value *stored);

/* The error that a status and its text amount to. Returns false. */
bool reply_failure(int status, const char *body, struct error *err);

/* Adds a server with nothing else set. `id` is NULL in a list of addresses alone. */
struct raft_server *raft_config_add(struct raft_config *raft_config, const char *id,
                                    const char *address, struct error *err);

/* /v1/operator/raft/configuration, and autopilot's health, which lists the same. */
bool reply_read_raft_config(const json_t *reply, struct raft_config *raft_config,
                            struct error *err);

/* /v1/status/peers: addresses alone. */
bool reply_read_addresses(const json_t *reply, struct raft_config *raft_config, struct error *err);

/* /v1/operator/autopilot/health. */
bool reply_read_health(const json_t *reply, struct health *health, struct error *err);

/* The array of /v1/agent/members. Keeps the servers whose tag `scope_tag` is `scope`, or all of
 * them if that is "". */
bool reply_read_gossip(const json_t *members, const char *scope_tag, const char *scope,
                       struct gossip *gossip, struct error *err);

/* The parts of /v1/agent/self that only a server has: its own gossip record, raft's statistics and
 * the product's, which have the leader's raft address. */
bool reply_read_server(const json_t *member, const json_t *raft, const json_t *stats,
                       struct agent_self *self, struct error *err);

/* Fills an identity's text. Fails for an id or name that is empty or would be cut. */
bool reply_set_identity(struct identity *identity, const char *id, const char *name,
                        const char *version, struct error *err);

/* Splits "host:port" or "[host]:port". */
bool address_split(const char *address, char host[RAFT_ADDRESS_MAX], unsigned *port);

bool address_to_endpoint(const char *host, unsigned port, bool tls, struct endpoint *endpoint);

/* Does this host mean another machine to each that dials it? */
bool address_is_loopback(const char *host);

/* Does a socket bound to `bound` take connections at the host of `address`? */
bool address_covers(const char *bound, const char *address);

/* Each gives NULL if there is none. */
const struct raft_server *raft_config_find(const struct raft_config *raft_config, const char *id);
const struct raft_server *raft_config_find_address(const struct raft_config *raft_config,
                                                   const char *address);
const struct raft_server *raft_config_find_api(const struct raft_config *raft_config,
                                               const char *url);
const struct health_entry *health_find(const struct health *health, const char *id);
const struct gossip_entry *gossip_find(const struct gossip *gossip, const char *id);

enum accord {
    ACCORD_SAME,
    ACCORD_OTHER,
    ACCORD_ALONE, /* it lists only one server, which so needs no vote to lead */
};

/* How a server's own list stands to the cluster's, by raft addresses. */
enum accord raft_config_accord(const struct raft_config *cluster, const struct raft_config *own);

/* The one server on that host; NULL if there is none or several. */
const struct raft_server *raft_config_find_host(const struct raft_config *raft_config,
                                                const char *host);

#endif
