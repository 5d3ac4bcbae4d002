/* Readers for the replies of Vault and OpenBao. None does I/O, and each takes any JSON at all: what
 * it cannot use is ERR_REPLY. OpenBao leaves out fields that are false or zero. */
#ifndef BOWOUT_BACKEND_VAULT_REPLIES_H
#define BOWOUT_BACKEND_VAULT_REPLIES_H

#include "backend/backend.h"
#include "backend/hashicorp/replies.h"

#define VAULT_MOUNT "bowout"
/* A secret is a set of named items. Ours have this one, unless they stand for a deleted key. */
#define VAULT_ITEM "value"

/* /v1/sys/seal-status. */
struct vault_seal {
    bool sealed;
    bool initialized;
    bool removed; /* from the cluster, which has made it seal itself */
    char type[32];
    uint64_t keys_needed;
    char storage[32];
    char cluster_id[MEMBER_ID_MAX]; /* "" while it is sealed */
    char version[MEMBER_VERSION_MAX];
};

/* /v1/sys/leader. A standby goes on naming the last active node when there is none. */
struct vault_leader {
    bool is_self;
    char url[ENDPOINT_URL_MAX];     /* of the active node's API; may be "" */
    char address[RAFT_ADDRESS_MAX]; /* of its raft; "" if there is no active node */
    uint64_t applied_index;         /* of the node that answers */
    uint64_t last_index;            /* in its log, which it calls committed even if it is not */
};

bool vault_read_seal(const json_t *reply, struct vault_seal *seal, struct error *err);
bool vault_read_leader(const json_t *reply, struct vault_leader *leader, struct error *err);

/* Does it take a person to unseal it? */
bool vault_needs_keys(const struct vault_seal *seal);

/* /v1/sys/storage/raft/configuration. */
bool vault_read_raft_config(const json_t *reply, struct raft_config *raft_config,
                            struct error *err);

/* Gives each server the address of its API, by /v1/sys/ha-status. One that is not listed there with
 * an address of its own is taken to be set up like the others, or else like `local`. `balancer` is
 * set to a host that several advertise, and is left alone if there is none. */
bool vault_read_api_urls(const json_t *reply, const struct endpoint *local,
                         struct raft_config *raft_config, char balancer[SHARED_NAME_MAX],
                         struct error *err);

/* /v1/sys/storage/raft/autopilot/state. How long the active node has not heard from that member;
 * 0 if the reply does not tell. */
int64_t vault_read_silence_ms(const json_t *reply, const char *id);

/* /v1/sys/internal/ui/mounts/NAME. ERR_USAGE unless it is version 2 of the KV engine. */
bool vault_read_mount(const json_t *reply, struct error *err);

/* /v1/MOUNT/data/KEY, with status 200 or 404, into a zeroed `stored`. `version` is what the next
 * write has to compare with, which for a deleted key is not 0 as its revision is. */
bool vault_read_value(const json_t *reply, struct stored_value *stored, uint64_t *version,
                      struct error *err);

/* /v1/auth/METHOD/login. `life_ms` is 0 for a token that never expires. */
bool vault_read_login(const json_t *reply, char token[SESSION_TOKEN_MAX], int64_t *life_ms,
                      struct error *err);

/* The error that a status and its body amount to. Returns false. */
bool vault_read_failure(int status, const char *body, struct error *err);

#endif
