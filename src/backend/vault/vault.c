/* Vault and OpenBao with raft storage. */
#include "backend/vault/vault.h"

static const struct dialect DIALECT = {
    .ask_leader = {.path = VAULT_ASK_LEADER},
    .ask_peers = {.path = VAULT_ASK_SEAL},
    .calls_leader = true,
    .take_greeting = vault_take_greeting,
    .read_failure = vault_read_failure,
    .log_in = vault_log_in,
    .read_members = vault_read_members,
    .ask_removal = vault_ask_removal,
};

static const struct flavour VAULT = {
    .ops = &BACKEND_VAULT,
    .dialect = &DIALECT,
    .token_header = "X-Vault-Token",
    .snapshot_path = "/v1/sys/storage/raft/snapshot",
    .rights =
        {
            [RIGHT_SLOT] = (VAULT_RULE_FOR_KEYS("")),
            [RIGHT_OPERATOR_READ] = (VAULT_RULE_FOR_RAFT),
            [RIGHT_NODE_READ] = (VAULT_RULE_FOR_NODES),
            [RIGHT_AUTOPILOT_READ] = (VAULT_RULE("sys/storage/raft/autopilot/state", "\"read\"")),
            [RIGHT_OPERATOR_WRITE] = (VAULT_RULE("sys/storage/raft/remove-peer", "\"update\"")),
            [RIGHT_STEP_DOWN] = (VAULT_RULE("sys/step-down", "\"update\", \"sudo\"")),
            [RIGHT_SNAPSHOT] = (VAULT_RULE("sys/storage/raft/snapshot", "\"read\"")),
        },
};

static struct backend *vault_open(const struct backend_config *config, struct error *err)
{
    struct backend *backend = hashicorp_open(&VAULT, sizeof(struct vault), config, err);
    if (!backend)
        return NULL;
    struct hashicorp *api = hashicorp_of(backend);
    struct vault *vault = vault_of(api);
    vault->has_given_token = text_is_set(config->token);
    if (!config->session)
        api->config.session = &vault->own_session;
    if (!text_is_set(config->program))
        api->config.program = "vault";
    if (text_equal(config->program, "bao")) {
        backend->capabilities.product = "OpenBao";
        api->hides_expiry = vault->has_given_token;
    }
    /* Until the node answers. */
    text_copy(api->self.identity.id, sizeof api->self.identity.id, config->known_id);
    text_copy(api->self.identity.cluster, sizeof api->self.identity.cluster, config->known_cluster);
    text_copy(api->shared_name, sizeof api->shared_name, config->tls.server_name);
    return backend;
}

static void vault_close(struct backend *backend)
{
    struct session *session = &vault_of(hashicorp_of(backend))->own_session;
    text_wipe(session->token, sizeof session->token);
    hashicorp_close(backend);
}

const struct backend_ops BACKEND_VAULT = {
    .name = "vault",
    .capabilities =
        {
            .product = "Vault",
            .raft_timeout_ms = SECONDS(5),
            .call_ms = SECONDS(5),
            .probe_ms = SECONDS(3),
            .transfer_ms = SECONDS(12), /* a node that has just stepped down sleeps for 10 s */
            .election_ms = SECONDS(20),
            .promotes_non_voters = true,
            .hands_over_on_signal = true,
            .client_refusal =
                "this server does not keep its data in raft, so it has no quorum of its own "
                "that a write could prove: "
                "protect the servers of its store, such as Consul's, and let its own hosts take "
                "turns with --group NAME (see groups.md in the manual)",
        },
    .group = &GROUP_OF_VAULT,
    .open = vault_open,
    .close = vault_close,
    .store =
        {
            .read = vault_key_read,
            .write = vault_key_write,
            .delete = vault_key_delete,
        },
    .cluster =
        {
            .identify = vault_identify,
            .view = vault_view,
            .leader = vault_leader,
            .barrier = vault_barrier,
            .probe = vault_probe,
            .serve = vault_serve,
            .transfer = vault_transfer,
            .leave = vault_leave,
            .remove = hashicorp_remove,
            .inspect = vault_inspect,
            .snapshot = hashicorp_snapshot,
        },
};
