/* Who the local server is, and who is in its cluster. */
#include <stdlib.h>
#include <string.h>

#include "backend/hashicorp/hashicorp.h"
#include "os/system.h"

#define SPLIT_ANSWER_MS 1000
#define SPLIT_SECOND_LOOK_MS 500
#define TOKEN_POLL_MS 200
#define TOKEN_LAST_LOOK_MS 1000

const struct call READ_SELF = {.path = "/v1/agent/self", .right = RIGHT_AGENT_READ};
static const struct call READ_RAFT_CONFIG = {.path = "/v1/operator/raft/configuration",
                                             .right = RIGHT_OPERATOR_READ};
static const struct call READ_OWN_RAFT_CONFIG = {.path = "/v1/operator/raft/configuration?stale",
                                                 .right = RIGHT_OPERATOR_READ};
const struct call READ_HEALTH = {
    .path = "/v1/operator/autopilot/health", .right = RIGHT_OPERATOR_READ, .also = 429};

/* Fills in the names that a list lacks and the last one had. */
static void learn(struct hashicorp *api, struct raft_config *raft_config)
{
    for (size_t i = 0; i < raft_config->count; i++) {
        struct raft_server *server = &raft_config->servers[i];
        const struct raft_server *known = raft_config_find(&api->raft_config, server->id);
        if (!server->name[0] && text_equal(server->id, api->self.identity.id))
            text_copy(server->name, sizeof server->name, api->self.identity.name);
        else if (!server->name[0] && known)
            text_copy(server->name, sizeof server->name, known->name);
    }
    routes_learn(api, raft_config);
}

bool members_read_self(struct hashicorp *api, int64_t deadline, struct error *err)
{
    struct answer answer;
    if (!call_route(api, &api->routes[0], &READ_SELF, deadline, &answer, err)) {
        /* Vault denies what it does not have, in a form of its own. */
        if (err->kind == ERR_UNSUPPORTED || strstr(err->text, "{\"errors\":["))
            error_set(err, ERR_USAGE, "%s: this is no %s agent (it has no %s): check --backend",
                      api->config.endpoint.url, api->flavour->ops->name, READ_SELF.path);
        return false;
    }
    struct agent_self self = {0};
    if (!answer_close(&answer, api->flavour->read_self(answer.json, &self, err), err))
        return false;
    api->self = self;
    if (self.scope[0])
        text_format(api->shared_name, sizeof api->shared_name, "server.%s.%s", self.scope,
                    api->flavour->ops->name);
    learn(api, api->raft_config.count > 0 ? &api->raft_config : &self.raft_config);
    return true;
}

/* A server looks a token up in its own copy of the data, which trails the leader's. After a start
 * that copy may be empty until the leader next sends entries, which it tries only every 10 s once
 * a member has been away for long. So only the leader can say that a token is unknown. */
static bool read_self_once_token_is_known(struct hashicorp *api, int64_t deadline,
                                          struct error *err)
{
    static const struct call ASK_COPY = {
        .path = "/v1/acl/token/self?stale", .right = RIGHT_AGENT_READ, .ignore_body = true};
    static const struct call ASK_LEADER = {
        .path = "/v1/acl/token/self", .right = RIGHT_AGENT_READ, .ignore_body = true};
    struct route *local = &api->routes[0];
    struct answer answer;
    while (!members_read_self(api, deadline, err)) {
        struct error cause = *err;
        if (err->kind != ERR_DENIED || !text_is_set(api->config.token))
            return false;
        /* Nomad has the same words for an unknown token and for a missing right. */
        if (!strstr(err->text, "ACL not found") &&
            call_route(api, local, &ASK_COPY, deadline, &answer, &cause))
            return members_read_self(api, deadline, err); /* it may have caught up just now */
        bool is_unknown = cause.kind == ERR_DENIED;
        if (!is_unknown || !call_route(api, local, &ASK_LEADER, deadline, &answer, &cause)) {
            if (cause.kind == ERR_INTERRUPTED)
                *err = cause;
            return is_unknown && error_is_transient(cause.kind) &&
                   error_set(err, ERR_UNAVAILABLE,
                             "%s: it does not know the token, and cannot ask a leader about it",
                             local->endpoint.url);
        }
        if (os_clock_ms() + TOKEN_LAST_LOOK_MS >= deadline)
            return error_set(err, ERR_UNAVAILABLE,
                             "%s: it has yet to catch up, and does not know the token until then",
                             local->endpoint.url);
        if (!net_sleep(api->config.net, os_clock_ms() + TOKEN_POLL_MS, err))
            return false;
    }
    return true;
}

bool hashicorp_identify(struct backend *backend, int64_t deadline, struct identity *self,
                        struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    if (!read_self_once_token_is_known(api, deadline, err))
        return false;
    const struct identity *found = &api->self.identity;
    if (!found->client && !backend_accepts(backend->ops, found->version, err))
        return false;
    *self = *found;
    return true;
}

bool hashicorp_leader(struct backend *backend, int64_t deadline, char id[MEMBER_ID_MAX],
                      struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    bool from_leader = false;
    if (!members_read_self(api, deadline, err))
        return false;
    /* A client agent has no raft of its own to ask. */
    bool client = api->self.identity.client;
    if (client && !members_read(api, deadline, &from_leader, err))
        return false;
    text_copy(id, MEMBER_ID_MAX, client ? api->raft_config.leader : api->self.raft_config.leader);
    return true;
}

/* Nomad shows raft's configuration to management tokens only. Others find the same list in
 * autopilot's report, up to a round late, and each server's own copy among its statistics. */
static const struct call *raft_config_call(const struct hashicorp *api, bool from_leader)
{
    if (from_leader)
        return api->raft_config_denied ? &READ_HEALTH : &READ_RAFT_CONFIG;
    return api->raft_config_denied ? &READ_SELF : &READ_OWN_RAFT_CONFIG;
}

static bool take_raft_config(const struct hashicorp *api, const struct call *call,
                             struct answer *answer, struct raft_config *raft_config,
                             struct error *err)
{
    if (call != &READ_SELF)
        return answer_close(answer, reply_read_raft_config(answer->json, raft_config, err), err);
    struct agent_self other = {0};
    bool understood = api->flavour->read_self(answer->json, &other, err);
    *raft_config = other.raft_config;
    return answer_close(answer, understood, err);
}

static bool read_raft_config(struct hashicorp *api, bool from_leader, int64_t deadline,
                             struct raft_config *raft_config, struct error *err)
{
    for (;;) {
        const struct call *call = raft_config_call(api, from_leader);
        struct answer answer;
        if (from_leader ? routes_call(api, call, deadline, &answer, err)
                        : routes_call_any(api, call, deadline, &answer, err)) {
            api->listed_by = answer.route;
            return take_raft_config(api, call, &answer, raft_config, err);
        }
        if (err->kind != ERR_DENIED || api->raft_config_denied ||
            !api->flavour->raft_config_needs_management)
            return false;
        api->raft_config_denied = true;
    }
}

bool members_read(struct hashicorp *api, int64_t deadline, bool *from_leader, struct error *err)
{
    /* A follower goes on naming a dead leader for seconds, and sits on what it cannot forward. */
    int64_t now = os_clock_ms();
    struct raft_config raft_config;
    bool answered = read_raft_config(api, true, now + (deadline - now) * 3 / 5, &raft_config, err);
    if (!answered && !error_is_transient(err->kind))
        return false;
    *from_leader = answered && raft_config.count > 0;
    if (!*from_leader && !read_raft_config(api, false, deadline, &raft_config, err))
        return false;
    if (!answered)
        raft_config.leader[0] = '\0';
    learn(api, &raft_config);
    return true;
}

bool members_read_gossip(struct hashicorp *api, int64_t deadline, struct gossip *gossip,
                         struct error *err)
{
    static const struct call READ_GOSSIP = {.path = "/v1/agent/members", .right = RIGHT_NODE_READ};
    struct answer answer;
    gossip->count = 0;
    if (!routes_call_any(api, &READ_GOSSIP, deadline, &answer, err))
        return false;
    const json_t *members =
        json_is_object(answer.json) ? json_object_get(answer.json, "Members") : answer.json;
    return answer_close(
        &answer, reply_read_gossip(members, api->flavour->scope_tag, api->self.scope, gossip, err),
        err);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct member *)a)->name, ((const struct member *)b)->name);
}

void members_sort(struct cluster_view *view)
{
    qsort(view->members, view->count, sizeof view->members[0], by_name);
}

bool members_to_view(const struct hashicorp *api, struct cluster_view *view, struct error *err)
{
    const struct raft_config *raft_config = &api->raft_config;
    const struct raft_server *local = raft_config_find_host(raft_config, api->config.endpoint.host);
    const struct route *home = &api->routes[0];
    /* A list that did not come from the leader shows only that a call failed. Whether there is a
     * leader is for its server to say, and for the local one if that only turns calls away. */
    const struct raft_server *named =
        api->listed_by ? raft_config_find_address(raft_config, api->listed_by->leader) : NULL;
    const char *leader = raft_config->leader[0] || !named ? raft_config->leader : named->id;
    if (!leader[0] && !home->answered && home->error.kind == ERR_UNAVAILABLE)
        return error_set(err, ERR_UNAVAILABLE, "%s", home->error.text);
    view_clear(view);
    text_copy(view->leader, sizeof view->leader, leader);
    text_copy(view->split, sizeof view->split, api->split);
    view->term = api->self.term;
    view->founding_voters = api->self.expect;
    for (size_t i = 0; i < raft_config->count; i++) {
        const struct raft_server *server = &raft_config->servers[i];
        struct member *member = view_add(view, server->id, server->name, err);
        if (!member)
            return false;
        member->voter = server->voter;
        member->at_endpoint = server == local && !api->self.identity.client;
        const struct route *route = routes_find(api, server);
        if (route && route->proven)
            text_copy(member->url, sizeof member->url, route->endpoint.url);
        if (text_equal(server->id, api->self.identity.id))
            text_copy(member->version, sizeof member->version, api->self.identity.version);
    }
    members_sort(view);
    return true;
}

static void list_names(const struct raft_config *raft_config, char *out, size_t size)
{
    out[0] = '\0';
    for (size_t i = 0; i < raft_config->count; i++) {
        const struct raft_server *server = &raft_config->servers[i];
        text_append(out, size, "%s%s", i ? ", " : "",
                    server->name[0] ? server->name : server->address);
    }
}

/* With one member list, raft itself soon settles who leads; with one leader, who is a member. */
static bool disagree(const struct raft_config *ours, const struct raft_config *theirs)
{
    size_t shared = 0;
    for (size_t i = 0; i < theirs->count; i++)
        shared += raft_config_find(ours, theirs->servers[i].id) != NULL;
    if (ours->count == 0 || theirs->count == 0)
        return false;
    return shared == 0 || ((shared < ours->count || shared < theirs->count) && ours->leader[0] &&
                           theirs->leader[0] && !text_equal(ours->leader, theirs->leader));
}

/* A peer that the operator named, or a member that has named another leader than ours. */
static bool is_suspect(const struct hashicorp *api, const struct route *route)
{
    const struct raft_server *leader = raft_config_find(&api->raft_config, api->raft_config.leader);
    if (!route->answered && route->error.kind != ERR_REFUSED)
        return false;
    return route->origin == ROUTE_NAMED ||
           (leader && route->leader[0] && !text_equal(route->leader, leader->address) &&
            raft_config_find_host(&api->raft_config, route->endpoint.host));
}

static void compare_with(struct hashicorp *api, struct route *route, const struct http_call *http,
                         char split[ERROR_TEXT_MAX])
{
    const struct call *call = raft_config_call(api, false);
    struct answer answer;
    struct raft_config theirs;
    struct error ignored;
    char who[MEMBER_NAME_MAX + ENDPOINT_URL_MAX + 8];
    const struct raft_server *server =
        raft_config_find_host(&api->raft_config, route->endpoint.host);
    bool named = server && server->name[0] && route->origin != ROUTE_NAMED;
    text_format(who, sizeof who, "%s%s%s", named ? server->name : "", named ? " at " : "",
                route->endpoint.url);
    if (route->error.kind == ERR_REFUSED)
        text_format(split, ERROR_TEXT_MAX,
                    "%s is of a separate cluster: it does not list the members that %s does", who,
                    api->config.endpoint.url);
    if (!http || !http_done(http) || !call_finish(api, route, call, http, &answer, &ignored) ||
        !take_raft_config(api, call, &answer, &theirs, &ignored) ||
        !disagree(&api->raft_config, &theirs))
        return;
    char our_names[ERROR_TEXT_MAX / 4];
    char their_names[ERROR_TEXT_MAX / 4];
    list_names(&api->raft_config, our_names, sizeof our_names);
    list_names(&theirs, their_names, sizeof their_names);
    text_format(split, ERROR_TEXT_MAX, "%s is of a separate cluster: it lists %s, but %s lists %s",
                who, their_names, api->config.endpoint.url, our_names);
}

static bool look_for_split(struct hashicorp *api, int64_t deadline, char split[ERROR_TEXT_MAX],
                           struct error *err)
{
    struct http_call *calls[ROUTES_MAX] = {NULL};
    struct error ignored;
    deadline = duration_min(deadline, os_clock_ms() + SPLIT_ANSWER_MS);
    for (size_t i = 1; i < api->route_count; i++) {
        const struct route *route = &api->routes[i];
        if (is_suspect(api, route))
            calls[i] = call_start(api, route, raft_config_call(api, false), deadline, &ignored);
    }
    bool going = true;
    split[0] = '\0';
    for (size_t i = 1; i < api->route_count; i++) {
        going = going && (!calls[i] || http_wait(calls[i], err));
        if (!split[0] && is_suspect(api, &api->routes[i]))
            compare_with(api, &api->routes[i], calls[i], split);
        http_free(calls[i]);
    }
    return going;
}

bool members_find_split(struct hashicorp *api, int64_t deadline, struct error *err)
{
    if (!look_for_split(api, deadline, api->split, err))
        return false;
    /* Two lists that were read on either side of a change look just like a split. */
    int64_t again = os_clock_ms() + SPLIT_SECOND_LOOK_MS;
    if (!api->split[0] || again + SPLIT_ANSWER_MS > deadline)
        return true;
    bool from_leader = false;
    return net_sleep(api->config.net, again, err) &&
           members_read(api, deadline, &from_leader, err) &&
           look_for_split(api, deadline, api->split, err);
}
