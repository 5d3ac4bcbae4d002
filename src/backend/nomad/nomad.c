/* Nomad. Each key is a variable in the default namespace. */
#include "backend/nomad/nomad.h"

#include <inttypes.h>

#include "util/log.h"

#define VARIABLES "/v1/var/" HASHICORP_PREFIX
#define MANAGEMENT "the type \"management\", which Nomad demands for a hand-over or a removal"
#define SNAPSHOT_RULE "operator { capabilities = [\"snapshot-save\"] }"
#define SLOT_RULE                                                                                  \
    "path \"" HASHICORP_SLOT_KEY "*\" { capabilities = [\"read\", \"write\", \"destroy\"] }"

static void try_rights(struct hashicorp *api, struct rights_trial *trial, int64_t deadline,
                       const struct inspection *inspection, const struct finding_sink *sink)
{
    static const char FIX[] =
        "# This token has EVERY right in Nomad, which lets no lesser one list the raft peers.\n"
        "secret=$(nomad acl token create -name \"bowout-$(uname -n)\" -type management |\n"
        "    sed -n 's/^Secret ID *= *//p')";
    /* Of the calls that need a management token, this one changes nothing and logs no error. */
    static const struct call LIST_PEERS = {.path = "/v1/operator/raft/configuration",
                                           .right = RIGHT_OPERATOR_WRITE};
    if (inspection->self && inspection->self->client)
        return;
    trial_store(api, trial, deadline);
    if (trial->undecided.kind == ERR_NONE) {
        trial_call(api, trial, &READ_HEALTH, deadline);
        trial_call(api, trial, &LIST_PEERS, deadline);
    }
    trial_report(api, trial, "", FINDING_FAIL,
                 &(struct grant){.commands = FIX, .makes_secret = true}, sink);
}

static const struct flavour NOMAD = {
    .ops = &BACKEND_NOMAD,
    .dialect = &AGENT_DIALECT,
    .token_header = "X-Nomad-Token",
    .index_header = "X-Nomad-Index",
    .scope_tag = "region",
    .transfer_path = "/v1/operator/raft/transfer-leadership",
    .transfer_since = "1.7",
    .force_leave_path = "/v1/agent/force-leave?node=",
    .snapshot_path = "/v1/operator/snapshot",
    .key_path = VARIABLES,
    .consistent = "",
    .rights =
        {
            [RIGHT_AGENT_READ] = "agent { policy = \"read\" }",
            [RIGHT_NODE_READ] = "node { policy = \"read\" }",
            [RIGHT_NODE_WRITE] = "node { policy = \"write\" }",
            [RIGHT_OPERATOR_READ] = "operator { policy = \"read\" }",
            [RIGHT_OPERATOR_WRITE] = MANAGEMENT,
            [RIGHT_SLOT] = "namespace \"default\" { variables { " SLOT_RULE " } }",
            [RIGHT_SNAPSHOT] = (SNAPSHOT_RULE " or, before Nomad 1.11.3, a management token"),
        },
    .listens_everywhere = true,
    .raft_config_needs_management = true,
    .try_rights = try_rights,
    .read_self = nomad_read_self,
    .read_value = nomad_read_value,
};

static struct backend *nomad_open(const struct backend_config *config, struct error *err)
{
    return hashicorp_open(&NOMAD, sizeof(struct hashicorp), config, err);
}

/* Writes `value`, or deletes the variable if that is NULL. `expected` is NULL for no condition. */
static bool change_variable(struct backend *backend, int64_t deadline, const char *key,
                            const char *value, const uint64_t *expected, uint64_t *revision,
                            struct error *err)
{
    char path[128];
    text_format(path, sizeof path, VARIABLES "%s", key);
    if (expected)
        text_append(path, sizeof path, "?cas=%" PRIu64, *expected);
    json_t *body = value ? json_pack("{s:{s:s}}", "Items", NOMAD_SLOT_ITEM, value) : NULL;
    if (value && !body)
        return error_set(err, ERR_SYSTEM, "the value cannot be put into JSON");
    struct call call = {.method = value ? "PUT" : "DELETE",
                        .path = path,
                        .body = body,
                        .right = RIGHT_SLOT,
                        .also = 409,
                        .ignore_body = !value};
    struct answer answer;
    bool answered = routes_call(hashicorp_of(backend), &call, deadline, &answer, err);
    json_decref(body);
    if (!answered)
        return false;
    bool done = answer.status != 409 || error_set(err, ERR_CONFLICT, "the slot has changed");
    if (done && value && (*revision = reply_number(answer.json, "ModifyIndex")) == 0)
        done = reply_malformed(err, "it has no index");
    return answer_close(&answer, done, err);
}

static bool nomad_key_write(struct backend *backend, const char *name, int64_t deadline,
                            const char *value, uint64_t expected, uint64_t *revision,
                            struct error *err)
{
    return change_variable(backend, deadline, name, value, &expected, revision, err);
}

static bool nomad_key_delete(struct backend *backend, const char *name, int64_t deadline,
                             uint64_t expected, struct error *err)
{
    return change_variable(backend, deadline, name, NULL, &expected, NULL, err);
}

/* Nomad has no transactions. Should we die between the two calls, the next barrier tidies up. */
static bool nomad_barrier(struct backend *backend, int64_t deadline, uint64_t *index,
                          struct error *err)
{
    char nonce[HASHICORP_NONCE_MAX];
    struct error untidy;
    if (!hashicorp_nonce(nonce, err) ||
        !change_variable(backend, deadline, HASHICORP_BARRIER, nonce, NULL, index, err))
        return false;
    if (!change_variable(backend, deadline, HASHICORP_BARRIER, NULL, NULL, NULL, &untidy))
        log_debug("could not delete " HASHICORP_PREFIX HASHICORP_BARRIER ": %s", untidy.text);
    return true;
}

const struct backend_ops BACKEND_NOMAD = {
    .name = "nomad",
    .capabilities =
        {
            .product = "Nomad",
            .raft_timeout_ms = SECONDS(1),
            .call_ms = SECONDS(5),
            .probe_ms = SECONDS(6), /* two of autopilot's rounds, each with a peer timing out */
            .transfer_ms = SECONDS(4),
            .election_ms = SECONDS(8),
            .relay_ms = 500, /* it tries again within a 16th of its 5 s hold */
            .promotes_non_voters = true,
            .readmits_running = true,
            .states_are_hearsay = true,
            .client_refusal =
                "this is a Nomad client, which has no part in the quorum: move its "
                "work away with `nomad node drain -self -enable`, or give it a --group",
        },
    .exits_1_on_stop = true,
    .oldest_release = "1.4",
    .older_ones_lack = "the variable that stores the slot",
    .group = &GROUP_OF_NOMAD,
    .open = nomad_open,
    .close = hashicorp_close,
    .store =
        {
            .read = hashicorp_key_read,
            .write = nomad_key_write,
            .delete = nomad_key_delete,
            .watch = hashicorp_key_watch,
        },
    .cluster =
        {
            .identify = hashicorp_identify,
            .view = hashicorp_view,
            .leader = hashicorp_leader,
            .barrier = nomad_barrier,
            .probe = hashicorp_probe,
            .serve = hashicorp_serve,
            .transfer = hashicorp_transfer,
            .leave = hashicorp_leave,
            .remove = hashicorp_remove,
            .inspect = hashicorp_inspect,
            .snapshot = hashicorp_snapshot,
        },
};
