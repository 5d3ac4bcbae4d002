/* The dialect of Consul and Nomad. */
#include "backend/hashicorp/hashicorp.h"

/* With the local server down, all that we know of the cluster is where its members were. */
static bool matches_cache(const struct hashicorp *api, const struct raft_config *theirs)
{
    size_t listed = 0;
    for (size_t i = 0; i < api->config.peer_count; i++)
        listed += raft_config_find_host(theirs, api->config.peers[i].host) != NULL;
    return listed >= (api->config.peer_count > 1 ? 2U : 1U);
}

/* Neither server has a cluster id: two are of one cluster if they list the same raft addresses. */
static bool is_of_our_cluster(const struct hashicorp *api, const struct route *route,
                              const struct raft_config *theirs)
{
    const struct raft_config *ours = &api->raft_config;
    size_t shared = 0;
    for (size_t i = 0; i < theirs->count; i++)
        shared += raft_config_find_address(ours, theirs->servers[i].address) != NULL;
    if (route->origin == ROUTE_NAMED)
        return shared > 0 || ours->count == 0;
    if (ours->count == 0)
        return route->proven || matches_cache(api, theirs);
    return shared >= (route->proven || ours->count == 1 ? 1 : 2);
}

static bool read_greeting(struct hashicorp *api, struct route *route, struct error *err)
{
    const struct dialect *dialect = api->flavour->dialect;
    struct answer answer;
    if (!call_finish(api, route, &dialect->ask_leader, route->leader_call, &answer, err))
        return false;
    text_copy(route->leader, sizeof route->leader, json_string_value(answer.json));
    bool understood = json_is_string(answer.json) || reply_malformed(err, "it names no leader");
    if (!answer_close(&answer, understood, err))
        return false;
    if (route->origin == ROUTE_LOCAL)
        return true;

    struct raft_config theirs;
    if (!call_finish(api, route, &dialect->ask_peers, route->peers_call, &answer, err) ||
        !answer_close(&answer, reply_read_addresses(answer.json, &theirs, err), err))
        return false;
    route->accord = raft_config_accord(&api->raft_config, &theirs);
    route->proven = theirs.count > 0 && is_of_our_cluster(api, route, &theirs);
    if (theirs.count == 0)
        return error_set(err, ERR_UNAVAILABLE, "%s: it has yet to join", route->endpoint.url);
    return route->proven ||
           error_set(err, ERR_REFUSED, "%s: not a member of this cluster", route->endpoint.url);
}

static bool ask_removal(struct hashicorp *api, int64_t deadline, const char *id, struct error *err)
{
    struct buffer path;
    struct answer answer;
    bool asked = call_path(&path, "/v1/operator/raft/peer?id=", id, err);
    struct call call = {
        .method = "DELETE", .path = path.data, .right = RIGHT_OPERATOR_WRITE, .ignore_body = true};
    asked = asked && routes_call(api, &call, deadline, &answer, err);
    buffer_free(&path);
    return asked;
}

const struct dialect AGENT_DIALECT = {
    .ask_leader = {.path = "/v1/status/leader?stale"},
    .ask_peers = {.path = "/v1/status/peers?stale"},
    .take_greeting = read_greeting,
    .read_failure = reply_failure,
    .read_members = members_read,
    .ask_removal = ask_removal,
};
