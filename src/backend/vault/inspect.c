/* What `check` and `status` report: the login, the mount, the rights, and what a start rests on. */
#include <inttypes.h>
#include <string.h>

#include "backend/vault/vault.h"
#include "os/system.h"

#define SCRIPT_MAX 4096
#define SEAL_ANSWER_MS SECONDS(2)

/* False if the rights cannot be tried until that is mended. */
static bool try_login_and_mount(struct hashicorp *api, int64_t deadline, const struct grant *whole,
                                const struct finding_sink *sink)
{
    struct error err;
    if (!vault_log_in(api, &api->routes[0], false, backend_one_call(&api->backend, deadline),
                      &err) &&
        err.kind == ERR_DENIED) {
        sink->add_denial(sink->context, "login", FINDING_FAIL, err.text, whole);
        return false;
    }
    if (vault_check_mount(api, backend_one_call(&api->backend, deadline), &err) ||
        err.kind != ERR_USAGE)
        return true;
    struct buffer script = {.limit = SCRIPT_MAX};
    vault_write_mount(api->config.program, &script);
    sink->add_denial(sink->context, "mount", FINDING_FAIL, err.text,
                     &(struct grant){.commands = buffer_text(&script)});
    buffer_free(&script);
    return false;
}

/* The right is checked before the node finds that the call names nobody. */
static void try_removal(struct hashicorp *api, struct rights_trial *trial, int64_t deadline)
{
    struct error err;
    if (!vault_ask_removal(api, backend_one_call(&api->backend, deadline), "", &err) &&
        err.kind != ERR_REPLY)
        trial_note(trial, RIGHT_OPERATOR_WRITE, &err);
}

static void try_rights(struct hashicorp *api, int64_t deadline, const struct inspection *inspection,
                       const struct grant *grant, const struct finding_sink *sink)
{
    static const struct call READS[] = {
        {.path = "/v1/sys/storage/raft/configuration", .right = RIGHT_OPERATOR_READ},
        {.path = "/v1/sys/ha-status", .right = RIGHT_NODE_READ},
    };
    struct rights_trial trial = {0};
    trial_store(api, &trial, deadline);
    for (size_t i = 0; !inspection->view && i < COUNT_OF(READS); i++)
        trial_call(api, &trial, &READS[i], deadline);
    if (inspection->may_leave)
        try_removal(api, &trial, deadline);
    trial_report(api, &trial, "", FINDING_FAIL, grant, sink);
}

static void inspect_access(struct hashicorp *api, int64_t deadline,
                           const struct inspection *inspection, const struct finding_sink *sink)
{
    struct buffer script = {.limit = SCRIPT_MAX};
    vault_write_grant(api, inspection->name, &script);
    struct grant grant = {
        .commands = buffer_text(&script), .makes_secret = true, .makes_user = true};
    if (try_login_and_mount(api, deadline, &grant, sink))
        try_rights(api, deadline, inspection, &grant, sink);
    buffer_free(&script);
}

/* Asks the server that holds the seal's key, with no token. `cause` is why it cannot unseal. */
static bool is_own_cluster(struct hashicorp *api, const struct endpoint *endpoint, int64_t deadline,
                           struct error *cause)
{
    static const struct call ASK_SEAL = {.path = VAULT_ASK_SEAL};
    struct route route = {.endpoint = *endpoint, .origin = ROUTE_DERIVED};
    struct answer answer;
    struct vault_seal seal = {0};
    if (!call_route(api, &route, &ASK_SEAL, duration_min(deadline, os_clock_ms() + SEAL_ANSWER_MS),
                    &answer, cause) ||
        !answer_close(&answer, vault_read_seal(answer.json, &seal, cause), cause))
        return raft_config_find_api(&api->raft_config, endpoint->url) != NULL;
    error_clear(cause);
    if (seal.sealed)
        error_set(cause, ERR_SEALED, "%s: it is sealed", endpoint->url);
    return seal.cluster_id[0] && text_equal(seal.cluster_id, api->self.identity.cluster);
}

static bool is_on_member_host(const struct hashicorp *api, const struct endpoint *endpoint)
{
    for (size_t i = 0; i < api->route_count; i++)
        if (text_equal_nocase(api->routes[i].endpoint.host, endpoint->host))
            return true;
    return address_is_loopback(endpoint->host) ||
           raft_config_find_host(&api->raft_config, endpoint->host);
}

/* NULL if nothing is wrong with it. A failure of TLS says only that it has another CA than ours. */
static const char *judge_seal_server(struct hashicorp *api, int64_t deadline, struct error *cause)
{
    struct endpoint endpoint;
    if (!endpoint_parse(api->config.seal_url, &endpoint, cause))
        return NULL;
    if (is_own_cluster(api, &endpoint, deadline, cause))
        return "is this very cluster, so a node starts only while the others serve, and none "
               "starts after an outage";
    if (is_on_member_host(api, &endpoint))
        return "runs on a host of this cluster, so no node starts while that host is down";
    if (text_ends_with(endpoint.host, ".consul"))
        return "is found through Consul, so no node starts while Consul, or its agent here, is "
               "down";
    return error_is_transient(cause->kind) ? "does not serve, so this node would not start again"
                                           : NULL;
}

static void inspect_seal(struct hashicorp *api, int64_t deadline, const struct finding_sink *sink)
{
    const struct vault_seal *seal = &vault_of(api)->nodes[0].seal;
    char detail[2 * ERROR_TEXT_MAX];
    struct error cause = {0};
    if (vault_needs_keys(seal)) {
        text_format(detail, sizeof detail,
                    "a person will be needed: each restart leaves this node sealed, and the roll "
                    "waits until it is unsealed (keys needed: %" PRIu64 ")",
                    seal->keys_needed);
        sink->add(sink->context, "unseal", FINDING_WARN, detail,
                  "have the key holders at hand for each roll, or move to auto-unseal");
        return;
    }
    const char *fault = text_equal(seal->type, "transit") && text_is_set(api->config.seal_url)
                            ? judge_seal_server(api, deadline, &cause)
                            : NULL;
    if (fault)
        text_format(detail, sizeof detail, "auto-unseal rests on %s, which %s",
                    api->config.seal_url, fault);
    else
        text_format(detail, sizeof detail, "the %s seal unseals this node at each start",
                    seal->type);
    sink->add(sink->context, "unseal", fault ? FINDING_WARN : FINDING_OK, detail,
              fault ? "keep the seal's key in a cluster that is up, and is not rolled with this one"
                    : NULL);
}

void vault_inspect(struct backend *backend, int64_t deadline, const struct inspection *inspection,
                   const struct finding_sink *sink)
{
    struct hashicorp *api = hashicorp_of(backend);
    if (inspection->advice_only || (inspection->self && inspection->self->client))
        return;
    inspect_access(api, deadline, inspection, sink);
    if (!inspection->rights_only && vault_of(api)->nodes[0].seal.type[0])
        inspect_seal(api, deadline, sink);
}
