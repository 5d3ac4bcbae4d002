/* Consul's ACLs: which rights the token lacks, and the least policy that has them. */
#include <inttypes.h>
#include <string.h>

#include "backend/consul/consul.h"

#define POLICY_MAX 4096

/* No call needs agent write and does nothing, but this one checks the right before it finds that
 * it has no body. With ACLs off it is turned down as 401. */
static void try_agent_write(struct hashicorp *api, struct rights_trial *trial, int64_t deadline)
{
    static const struct call SET_NO_TOKEN = {.method = "PUT",
                                             .path = "/v1/agent/token/bowout-check",
                                             .right = RIGHT_AGENT_WRITE,
                                             .also = 401,
                                             .ignore_body = true};
    struct answer answer;
    struct error err;
    if (!call_route(api, &api->routes[0], &SET_NO_TOKEN, deadline, &answer, &err) &&
        answer.status != 400 && answer.status != 404)
        trial_note(trial, RIGHT_AGENT_WRITE, &err);
}

/* Rights are checked before anything is applied, and then the stale index undoes it all. */
bool consul_may_write_node(struct hashicorp *api, const char *node, int64_t deadline,
                           struct error *err)
{
    json_t *operations = json_pack("[{s:{s:s,s:{s:s,s:I}}}]", "Node", "Verb", "cas", "Node", "Node",
                                   node, "ModifyIndex", (json_int_t)BACKEND_NO_REVISION);
    return consul_transact(api, deadline, operations, RIGHT_NODE_WRITE, NULL, err) ||
           err->kind == ERR_CONFLICT;
}

/* The settings are written back as they are, on a condition that never holds. A call that fails
 * instead, such as the removal of nobody, would be logged as an error at each proof. */
static void try_operator(struct hashicorp *api, struct rights_trial *trial, int64_t deadline)
{
    char path[128] = "/v1/operator/autopilot/configuration";
    struct call read = {.path = path, .right = RIGHT_OPERATOR_READ};
    struct answer settings;
    struct error err;
    if (!call_route(api, &api->routes[0], &read, backend_one_call(&api->backend, deadline),
                    &settings, &err)) {
        trial_note(trial, RIGHT_OPERATOR_READ, &err);
        trial_note(trial, RIGHT_OPERATOR_WRITE, &err);
        return;
    }
    text_append(path, sizeof path, "?cas=%" PRIu64, BACKEND_NO_REVISION);
    struct call write = {
        .method = "PUT", .path = path, .body = settings.json, .right = RIGHT_OPERATOR_WRITE};
    trial_call(api, trial, &write, deadline);
    json_decref(settings.json);
}

/* Without the right, Consul answers with an empty list. */
static void try_node_read(struct hashicorp *api, struct rights_trial *trial,
                          const struct cluster_view *view, int64_t deadline)
{
    struct gossip gossip;
    struct error err;
    if (members_read_gossip(api, deadline, &gossip, &err))
        trial->missing[RIGHT_NODE_READ] = gossip.count < (view && view->count > 1 ? 2U : 1U);
}

static void add_rule(struct buffer *policy, const char *resource, const char *node,
                     const char *access)
{
    if (trial_name_is_plain(node))
        buffer_format(policy, "%s \"%s\" { policy = \"%s\" }\n", resource, node, access);
    else
        buffer_format(policy, "%s_prefix \"\" { policy = \"%s\" }\n", resource, access);
}

/* For a host that is in no group, `grantee` names none. */
static void write_policy(const struct group_grantee *grantee, bool maintenance,
                         struct buffer *policy)
{
    const char *node = grantee->host;
    bool has_agent = grantee->is_client || grantee->is_voter;
    char name[128] = "bowout";
    if (grantee->group)
        text_append(name, sizeof name, "-group-%s", grantee->group);
    if (has_agent && trial_name_is_plain(node))
        text_append(name, sizeof name, "-%s", node);
    for (char *dot = name; (dot = strchr(dot, '.'));)
        *dot = '-';
    buffer_format(policy,
                  "consul acl policy read -name %s >/dev/null 2>&1 && verb=update || verb=create\n"
                  "consul acl policy $verb -name %s -rules - <<'EOF'\n",
                  name, name);
    if (has_agent)
        add_rule(policy, "agent", node, grantee->may_leave ? "write" : "read");
    /* For firsthand_ask(). The other servers cannot be named before there is a token. */
    if (grantee->is_voter && trial_name_is_plain(node))
        add_rule(policy, "agent", "", "read");
    if (maintenance)
        add_rule(policy, "node", node, "write");
    if (grantee->group && grantee->is_client)
        buffer_append_text(policy, CONSUL_SERVICE_RULE "\n");
    if (grantee->is_voter)
        buffer_append_text(policy,
                           CONSUL_NODE_RULE "\n" CONSUL_OPERATOR_RULE "\n" CONSUL_SLOT_RULE "\n");
    if (grantee->group)
        buffer_format(policy, "key_prefix \"" HASHICORP_PREFIX "%s\" { policy = \"write\" }\n",
                      grantee->keys);
    buffer_format(policy,
                  "EOF\nsecret=$(consul acl token create -description %s -policy-name %s |\n"
                  "    sed -n 's/^SecretID: *//p')",
                  name, name);
}

bool consul_write_group_grant(const struct group_grantee *grantee, struct buffer *commands,
                              struct grant *grant, char user[MEMBER_NAME_MAX])
{
    (void)user;
    write_policy(grantee, grantee->is_client, commands);
    grant->makes_secret = true;
    return true;
}

void consul_try_rights(struct hashicorp *api, struct rights_trial *trial, int64_t deadline,
                       const struct inspection *inspection, const struct finding_sink *sink)
{
    const char *node = inspection->self ? inspection->self->name : inspection->name;
    bool client = inspection->self && inspection->self->client;
    if (inspection->may_leave)
        try_agent_write(api, trial, backend_one_call(&api->backend, deadline));
    struct error err;
    if (inspection->maintenance && node[0] &&
        !consul_may_write_node(api, node, backend_one_call(&api->backend, deadline), &err))
        trial_note(trial, RIGHT_NODE_WRITE, &err);
    if (!client)
        trial_store(api, trial, deadline);
    if (!client && trial->undecided.kind == ERR_NONE)
        try_operator(api, trial, deadline);

    /* A stop works without node read, but then sees no dead peers while there is no leader. */
    enum finding_level level = FINDING_WARN;
    for (size_t right = 0; right < RIGHT_COUNT; right++)
        level = trial->missing[right] ? FINDING_FAIL : level;
    if (!client && trial->undecided.kind == ERR_NONE)
        try_node_read(api, trial, inspection->view, backend_one_call(&api->backend, deadline));

    struct buffer policy = {.limit = POLICY_MAX};
    struct group_grantee grantee = {
        .host = node, .is_client = client, .is_voter = !client, .may_leave = inspection->may_leave};
    write_policy(&grantee, inspection->maintenance, &policy);
    trial_report(api, trial, node, level,
                 &(struct grant){.commands = buffer_text(&policy), .makes_secret = true}, sink);
    buffer_free(&policy);
}
