/* The parts of the backend for Vault and OpenBao with raft storage. Calls, routes and removals are
 * those of hashicorp/. Vault calls its leader the active node, and a follower a standby. */
#ifndef BOWOUT_BACKEND_VAULT_VAULT_H
#define BOWOUT_BACKEND_VAULT_VAULT_H

#include "backend/hashicorp/hashicorp.h"
#include "backend/vault/replies.h"

/* What the node at the end of a route last said of itself. */
struct vault_node {
    bool understood; /* its last greeting was, whether or not it is of our cluster */
    struct vault_seal seal;
    struct vault_leader leader;
};

struct vault {
    struct hashicorp api;
    struct vault_node nodes[ROUTES_MAX]; /* one for each of api.routes */
    bool is_placed;                      /* api.self has been found in a member list */
    bool has_mount;                      /* it has been seen to be the right engine */
    bool has_given_token;                /* rather than one that a login has brought */
    struct session own_session;          /* unless the configuration has one */
};

static inline struct vault *vault_of(struct hashicorp *api)
{
    return (struct vault *)api;
}

static inline struct vault_node *vault_node_at(struct hashicorp *api, const struct route *route)
{
    return &vault_of(api)->nodes[route - api->routes];
}

#define VAULT_ASK_LEADER "/v1/sys/leader"
#define VAULT_ASK_SEAL "/v1/sys/seal-status"

#define VAULT_RULE(path, capabilities) "path \"" path "\" { capabilities = [" capabilities "] }"
#define VAULT_RULE_FOR_KEYS(prefix)                                                                \
    VAULT_RULE(VAULT_MOUNT "/data/" prefix "*", "\"create\", \"read\", \"update\"")
#define VAULT_RULE_FOR_RAFT VAULT_RULE("sys/storage/raft/configuration", "\"read\"")
#define VAULT_RULE_FOR_NODES VAULT_RULE("sys/ha-status", "\"read\"")

/* grant.c: lines of shell, as struct grant has them. */

void vault_write_mount(const char *program, struct buffer *script);
void vault_write_grant(const struct hashicorp *api, const char *name, struct buffer *script);

/* login.c */

/* See struct dialect. */
bool vault_log_in(struct hashicorp *api, struct route *route, bool again, int64_t deadline,
                  struct error *err);

/* members.c: who is in the cluster. */

bool vault_take_greeting(struct hashicorp *api, struct route *route, struct error *err);
/* Asks one node, with no token. */
bool vault_ask_leader(struct hashicorp *api, struct route *route, int64_t deadline,
                      struct vault_leader *leader, struct error *err);
/* Reads api->raft_config, which only an active node gives. */
bool vault_read_members(struct hashicorp *api, int64_t deadline, bool *from_leader,
                        struct error *err);
/* What keeps a sealed node from serving, and what to do: "sealed: unseal n2". */
void vault_describe_sealed(const struct vault_seal *seal, const char *name,
                           char why[MEMBER_WHY_MAX]);

bool vault_identify(struct backend *backend, int64_t deadline, struct identity *self,
                    struct error *err);
bool vault_leader(struct backend *backend, int64_t deadline, char id[MEMBER_ID_MAX],
                  struct error *err);

/* probe.c: how each member is. */

bool vault_view(struct backend *backend, int64_t deadline, struct cluster_view *view,
                struct error *err);
bool vault_probe(struct backend *backend, int64_t deadline, const struct probe_goal *goal,
                 struct cluster_view *view, struct error *err);

/* store.c: our keys, in version 2 of the KV engine. */

/* ERR_USAGE if the mount is missing, or of another kind. */
bool vault_check_mount(struct hashicorp *api, int64_t deadline, struct error *err);
bool vault_key_read(struct backend *backend, const char *name, int64_t deadline,
                    struct stored_value *stored, struct error *err);
bool vault_key_write(struct backend *backend, const char *name, int64_t deadline, const char *value,
                     uint64_t expected, uint64_t *revision, struct error *err);
bool vault_key_delete(struct backend *backend, const char *name, int64_t deadline,
                      uint64_t expected, struct error *err);
bool vault_barrier(struct backend *backend, int64_t deadline, uint64_t *index, struct error *err);
bool vault_serve(struct backend *backend, int64_t deadline, bool voter, struct error *err);

/* change.c: leadership and membership. */

bool vault_transfer(struct backend *backend, int64_t deadline, const char *to, bool leads,
                    char leader[MEMBER_ID_MAX], struct error *err);
bool vault_ask_removal(struct hashicorp *api, int64_t deadline, const char *id, struct error *err);
bool vault_leave(struct backend *backend, int64_t deadline, const char *id, struct error *err);

/* inspect.c: what `check` and `status` report. */

void vault_inspect(struct backend *backend, int64_t deadline, const struct inspection *inspection,
                   const struct finding_sink *sink);

#endif
