/* Consul. Keys are written in transactions, which alone tell the index of the write. */
#include "backend/consul/consul.h"

#include <openssl/evp.h>
#include <string.h>

#include "util/log.h"

/* Starts the notes of a maintenance mode that is ours to end. */
#define MAINTENANCE_MARK "bowout: "

static const struct flavour CONSUL = {
    .ops = &BACKEND_CONSUL,
    .dialect = &AGENT_DIALECT,
    .token_header = "X-Consul-Token",
    .index_header = "X-Consul-Index",
    .scope_tag = "dc",
    .transfer_path = "/v1/operator/raft/transfer-leader",
    .transfer_since = "1.15",
    .force_leave_path = "/v1/agent/force-leave/",
    .snapshot_path = "/v1/snapshot",
    .key_path = "/v1/kv/" HASHICORP_PREFIX,
    .consistent = "?consistent",
    .rights =
        {
            [RIGHT_AGENT_READ] = "agent \"NODE\" { policy = \"read\" }",
            [RIGHT_AGENT_WRITE] = "agent \"NODE\" { policy = \"write\" }",
            [RIGHT_NODE_READ] = CONSUL_NODE_RULE,
            [RIGHT_NODE_WRITE] = "node \"NODE\" { policy = \"write\" }",
            [RIGHT_OPERATOR_READ] = "operator = \"read\"",
            [RIGHT_OPERATOR_WRITE] = CONSUL_OPERATOR_RULE,
            [RIGHT_SLOT] = (CONSUL_SLOT_RULE),
            [RIGHT_SNAPSHOT] = "acl = \"write\"",
        },
    .try_rights = consul_try_rights,
    .read_self = consul_read_self,
    .read_value = consul_read_value,
};

static struct backend *consul_open(const struct backend_config *config, struct error *err)
{
    return hashicorp_open(&CONSUL, sizeof(struct hashicorp), config, err);
}

/* NULL if the value is too long. */
static json_t *key_operation(const char *verb, const char *name, const char *value, uint64_t index)
{
    unsigned char base64[BACKEND_VALUE_MAX / 3 * 4 + 8];
    size_t length = strlen(value);
    if (length > BACKEND_VALUE_MAX)
        return NULL;
    EVP_EncodeBlock(base64, (const unsigned char *)value, (int)length);
    return json_pack("{s:{s:s,s:s+,s:s,s:I}}", "KV", "Verb", verb, "Key", HASHICORP_PREFIX, name,
                     "Value", base64, "Index", (json_int_t)index);
}

static bool consul_key_write(struct backend *backend, const char *name, int64_t deadline,
                             const char *value, uint64_t expected, uint64_t *revision,
                             struct error *err)
{
    json_t *write = key_operation("cas", name, value, expected);
    return consul_transact(hashicorp_of(backend), deadline, json_pack("[o]", write), RIGHT_SLOT,
                           revision, err);
}

static bool consul_key_delete(struct backend *backend, const char *name, int64_t deadline,
                              uint64_t expected, struct error *err)
{
    /* Alone, delete-cas also succeeds on a key that is gone. */
    json_t *check = key_operation("check-index", name, "", expected);
    json_t *erase = key_operation("delete-cas", name, "", expected);
    return consul_transact(hashicorp_of(backend), deadline, json_pack("[oo]", check, erase),
                           RIGHT_SLOT, NULL, err);
}

static bool consul_barrier(struct backend *backend, int64_t deadline, uint64_t *index,
                           struct error *err)
{
    /* A value that is already there keeps its old index, which a dead server has reached too. */
    char nonce[HASHICORP_NONCE_MAX];
    if (!hashicorp_nonce(nonce, err))
        return false;
    json_t *write = key_operation("set", HASHICORP_BARRIER, nonce, 0);
    json_t *erase = key_operation("delete", HASHICORP_BARRIER, "", 0);
    return consul_transact(hashicorp_of(backend), deadline, json_pack("[oo]", write, erase),
                           RIGHT_SLOT, index, err);
}

static bool consul_in_maintenance(struct backend *backend, int64_t deadline, bool *ours,
                                  struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    static const struct call READ_CHECK = {
        .path = "/v1/agent/checks?filter=CheckID%3D%3D%22_node_maintenance%22",
        .right = RIGHT_NODE_WRITE};
    struct answer answer;
    if (!call_route(api, &api->routes[0], &READ_CHECK, deadline, &answer, err))
        return false;
    const json_t *check = json_object_get(answer.json, "_node_maintenance");
    *ours = text_starts_with(reply_text(check, "Notes"), MAINTENANCE_MARK);
    if (check && !*ours)
        log_info("leaving maintenance mode on, since someone else turned it on: %.200s",
                 reply_text(check, "Notes"));
    return answer_close(
        &answer, json_is_object(answer.json) || reply_malformed(err, "it is no list of checks"),
        err);
}

/* Turning it on while it is on changes nothing, so another's reason stays. */
static bool consul_maintenance(struct backend *backend, int64_t deadline, bool on,
                               const char *reason, struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    bool ours = true;
    if (!on && !consul_in_maintenance(backend, deadline, &ours, err))
        return false;
    if (!ours)
        return true;
    char notes[512];
    struct buffer path;
    struct answer answer;
    text_format(notes, sizeof notes, MAINTENANCE_MARK "%s", reason ? reason : "");
    bool done = on ? call_path(&path, "/v1/agent/maintenance?enable=true&reason=", notes, err)
                   : call_path(&path, "/v1/agent/maintenance?enable=false", "", err);
    struct call call = {
        .method = "PUT", .path = path.data, .right = RIGHT_NODE_WRITE, .ignore_body = true};
    done = done && call_route(api, &api->routes[0], &call, deadline, &answer, err);
    buffer_free(&path);
    return done;
}

const struct backend_ops BACKEND_CONSUL = {
    .name = "consul",
    .capabilities =
        {
            .product = "Consul",
            .raft_timeout_ms = SECONDS(5),
            .call_ms = SECONDS(5),
            .probe_ms = SECONDS(6),    /* two of autopilot's rounds, each with a peer timing out */
            .transfer_ms = SECONDS(6), /* raft gives up after an election timeout */
            .election_ms = SECONDS(20),
            .relay_ms = 500, /* it tries again within a 16th of rpc_hold_timeout */
            .promotes_non_voters = true,
            .readmits_running = true,
            .states_are_hearsay = true,
            .leaves_by_call = true,
            .exits_after_leave = true,
        },
    .exits_1_on_stop = true,
    .group = &GROUP_OF_CONSUL,
    .open = consul_open,
    .close = hashicorp_close,
    .store =
        {
            .read = hashicorp_key_read,
            .write = consul_key_write,
            .delete = consul_key_delete,
            .watch = hashicorp_key_watch,
        },
    .cluster =
        {
            .identify = hashicorp_identify,
            .view = hashicorp_view,
            .leader = hashicorp_leader,
            .barrier = consul_barrier,
            .probe = hashicorp_probe,
            .serve = hashicorp_serve,
            .transfer = hashicorp_transfer,
            .leave = consul_leave,
            .remove = hashicorp_remove,
            .inspect = hashicorp_inspect,
            .watch_client = consul_watch_client,
            .maintenance = consul_maintenance,
            .in_maintenance = consul_in_maintenance,
            .snapshot = hashicorp_snapshot,
        },
};
