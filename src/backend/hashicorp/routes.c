/* Which server to call. Any of them forwards a call to the leader, but one that knows no leader
 * sits on it for seconds. So each is first greeted with calls that it answers by itself. */
#include <stdlib.h>
#include <string.h>

#include "backend/hashicorp/hashicorp.h"
#include "os/system.h"
#include "util/log.h"

#define HEAD_START_MS 700 /* for the local server, before peers are greeted too */
#define GREETING_MS 3000
#define STRAGGLER_MS 300 /* how long others are waited for once one has answered */
#define MEETING_MS 1000
#define FRESH_MS 1000 /* how long a route that has served needs no new greeting */

void routes_add(struct hashicorp *api, const struct endpoint *endpoint, enum route_origin origin)
{
    for (size_t i = 0; i < api->route_count; i++)
        if (text_equal(api->routes[i].endpoint.url, endpoint->url))
            return;
    if (api->route_count < ROUTES_MAX)
        api->routes[api->route_count++] = (struct route){.endpoint = *endpoint, .origin = origin};
}

struct backend *hashicorp_open(const struct flavour *flavour, size_t size,
                               const struct backend_config *config, struct error *err)
{
    struct hashicorp *api = calloc(1, size);
    if (!api) {
        error_set(err, ERR_SYSTEM, "out of memory");
        return NULL;
    }
    api->backend.ops = flavour->ops;
    api->backend.capabilities =
        capabilities_for(&flavour->ops->capabilities, config->raft_timeout_ms);
    api->flavour = flavour;
    api->config = *config;
    routes_add(api, &config->endpoint, ROUTE_LOCAL);
    for (size_t i = 0; i < config->peer_count; i++)
        routes_add(api, &config->peers[i],
                   i < config->named_peer_count ? ROUTE_NAMED : ROUTE_CACHED);
    return &api->backend;
}

static void end_greeting(struct route *route)
{
    http_free(route->leader_call);
    http_free(route->peers_call);
    route->leader_call = route->peers_call = NULL;
}

void hashicorp_close(struct backend *backend)
{
    struct hashicorp *api = hashicorp_of(backend);
    if (!api)
        return;
    for (size_t i = 0; i < api->route_count; i++)
        end_greeting(&api->routes[i]);
    http_free(api->leave_call);
    free(api);
}

/* An agent's API address is in no list. Servers are set up alike, so we take it to be where ours
 * is, but only if ours is open at our raft host: a port that the server does not hold is anybody's.
 */
static bool derive(const struct hashicorp *api, const struct raft_server *server,
                   struct endpoint *endpoint)
{
    const struct agent_self *self = &api->self;
    const struct endpoint *local = &api->config.endpoint;
    bool tls = local->tls || (self->https_port && (local->port == 0 || !self->http_port));
    unsigned port = tls ? self->https_port : self->http_port;
    char host[RAFT_ADDRESS_MAX];
    char own_host[RAFT_ADDRESS_MAX];
    unsigned raft_port = 0;
    unsigned own_raft_port = 0;
    if (port == 0 || !address_split(server->address, host, &raft_port) ||
        !address_split(self->address, own_host, &own_raft_port) || raft_port != own_raft_port ||
        text_equal(host, own_host))
        return false;
    return address_to_endpoint(host, port, tls, endpoint);
}

void routes_learn(struct hashicorp *api, const struct raft_config *raft_config)
{
    memmove(&api->raft_config, raft_config, sizeof *raft_config);
    for (size_t i = 0; i < raft_config->count; i++) {
        const struct raft_server *server = &raft_config->servers[i];
        struct endpoint endpoint;
        struct error ignored;
        if (server->api[0] ? !text_equal(server->id, api->self.identity.id) &&
                                 endpoint_parse(server->api, &endpoint, &ignored)
                           : derive(api, server, &endpoint))
            routes_add(api, &endpoint, ROUTE_DERIVED);
    }
}

bool routes_know_a_peer(const struct hashicorp *api)
{
    for (size_t i = 1; i < api->route_count; i++)
        if (api->routes[i].proven)
            return true;
    return false;
}

static const struct raft_server *server_at(const struct hashicorp *api, const struct route *route)
{
    const struct raft_server *server = raft_config_find_api(&api->raft_config, route->endpoint.url);
    return server ? server : raft_config_find_host(&api->raft_config, route->endpoint.host);
}

const struct route *routes_find(const struct hashicorp *api, const struct raft_server *server)
{
    const struct route *found = NULL;
    for (size_t i = 1; i < api->route_count; i++) {
        const struct route *route = &api->routes[i];
        if (server_at(api, route) == server && (!found || (route->answered && !found->answered)))
            found = route;
    }
    return found;
}

static void start_greeting(struct hashicorp *api, struct route *route)
{
    const struct dialect *dialect = api->flavour->dialect;
    end_greeting(route);
    route->greeted = os_clock_ms();
    int64_t deadline = route->greeted + GREETING_MS;
    route->leader_call = call_start(api, route, &dialect->ask_leader, deadline, &route->error);
    if (route->leader_call && route->origin != ROUTE_LOCAL &&
        !(route->peers_call = call_start(api, route, &dialect->ask_peers, deadline, &route->error)))
        end_greeting(route);
    if (!route->leader_call) {
        route->answered = false;
        route->heard = route->greeted;
    }
}

static void collect_greeting(struct hashicorp *api, struct route *route)
{
    if (!route->leader_call || !http_done(route->leader_call) ||
        (route->peers_call && !http_done(route->peers_call)))
        return;
    error_clear(&route->error);
    route->accord = ACCORD_SAME;
    route->answered = api->flavour->dialect->take_greeting(api, route, &route->error);
    end_greeting(route);
    /* Certificates made by the servers' own tools name the role, and not the address. */
    if (route->error.kind == ERR_TLS && route->origin != ROUTE_LOCAL && !route->by_role &&
        api->shared_name[0]) {
        route->by_role = true;
        start_greeting(api, route);
    } else {
        route->heard = route->greeted;
    }
}

/* An address that was derived for a server that has since been removed may be anybody's by now. */
static bool is_current(const struct hashicorp *api, const struct route *route)
{
    return route->origin != ROUTE_DERIVED || server_at(api, route) ||
           (api->raft_config.count == 0 && api->flavour->dialect->calls_leader);
}

void routes_greet_one(struct hashicorp *api, struct route *route, int64_t age_ms)
{
    collect_greeting(api, route);
    if (!route->leader_call && is_current(api, route) &&
        (route->greeted == 0 || os_clock_ms() - route->greeted >= age_ms))
        start_greeting(api, route);
}

void routes_greet(struct hashicorp *api, int64_t age_ms)
{
    for (size_t i = 1; i < api->route_count; i++)
        routes_greet_one(api, &api->routes[i], age_ms);
}

bool routes_meet(struct hashicorp *api, int64_t age_ms, int64_t deadline, struct error *err)
{
    int64_t began = os_clock_ms();
    deadline = duration_min(deadline, began + MEETING_MS);
    for (;;) {
        routes_greet(api, age_ms);
        bool waiting = false;
        for (size_t i = 1; i < api->route_count; i++) {
            const struct route *route = &api->routes[i];
            waiting |= route->leader_call && route->greeted >= began;
            if (route->answered)
                deadline = duration_min(deadline, os_clock_ms() + STRAGGLER_MS);
        }
        if (!waiting || os_clock_ms() >= deadline)
            return true;
        if (!net_wait(api->config.net, deadline, err))
            return false;
    }
}

struct search {
    bool need_leader;
    bool peers_asked;
    int64_t began;
    struct route *found;
    struct route *second; /* it would pass the call on, should the leader itself not be found */
    bool waiting;         /* a greeting is under way */
    bool any_answered;    /* be it without a leader */
};

static void survey(struct hashicorp *api, struct search *search)
{
    search->waiting = false;
    for (size_t i = 0; i < (search->peers_asked ? api->route_count : 1); i++) {
        struct route *route = &api->routes[i];
        collect_greeting(api, route);
        if (route->tried || route->greeted < search->began)
            continue;
        search->waiting |= route->leader_call != NULL;
        if (route->leader_call || !route->answered)
            continue;
        search->any_answered = true;
        bool will_do = route->leader[0] || !search->need_leader;
        bool is_best = (route->leads && call_may_have_token(api, route)) ||
                       !api->flavour->dialect->calls_leader;
        struct route **place = is_best ? &search->found : &search->second;
        if (will_do && !*place)
            *place = route;
    }
}

static void ask_peers(struct hashicorp *api, struct search *search)
{
    search->peers_asked = true;
    for (size_t i = 1; i < api->route_count; i++)
        if (!api->routes[i].tried && is_current(api, &api->routes[i]))
            start_greeting(api, &api->routes[i]);
}

static void explain_no_route(const struct hashicorp *api, const struct search *search,
                             struct error *err)
{
    const struct route *local = &api->routes[0];
    if (search->any_answered && (local->answered || local->error.kind != ERR_UNAVAILABLE))
        error_set(err, ERR_UNAVAILABLE, "%s: the cluster has no leader", local->endpoint.url);
    else if (local->leader_call || local->error.kind == ERR_NONE)
        error_set(err, ERR_TIMEOUT, "%s: no answer in %s", local->endpoint.url,
                  duration_show(os_clock_ms() - search->began).text);
    else
        *err = local->error;
}

/* The local server if it can serve, else the first peer that can, and the leader before either
 * where the dialect asks for that. None that was tried. */
static struct route *pick(struct hashicorp *api, bool need_leader, int64_t deadline,
                          struct error *err)
{
    struct search search = {.need_leader = need_leader, .began = os_clock_ms()};
    struct route *local = &api->routes[0];
    int64_t peers_at = search.began + duration_min(HEAD_START_MS, (deadline - search.began) / 3);
    if (!local->tried)
        start_greeting(api, local);
    for (;;) {
        survey(api, &search);
        if (search.found)
            return search.found;
        /* Wrong credentials or a garbled reply are for the operator to hear of, not to dodge. */
        if (!local->tried && !local->leader_call && !local->answered &&
            !error_is_transient(local->error.kind))
            break;
        int64_t now = os_clock_ms();
        if (!search.peers_asked && (!search.waiting || now >= peers_at)) {
            ask_peers(api, &search);
            continue;
        }
        if (search.any_answered)
            deadline = duration_min(deadline, now + (search.second ? MEETING_MS : STRAGGLER_MS));
        if (!search.waiting || now >= deadline)
            break;
        if (!net_wait(api->config.net, search.peers_asked ? deadline : peers_at, err))
            return NULL;
    }
    if (!search.second)
        explain_no_route(api, &search, err);
    return search.second;
}

static bool has_untried_peer(const struct hashicorp *api)
{
    for (size_t i = 1; i < api->route_count; i++)
        if (!api->routes[i].tried && (api->routes[i].answered || !api->routes[i].greeted))
            return true;
    return false;
}

static bool call_some_route(struct hashicorp *api, const struct call *call, bool need_leader,
                            int64_t deadline, struct answer *answer, struct error *err)
{
    for (size_t i = 0; i < api->route_count; i++)
        api->routes[i].tried = false;
    /* A server that has left names the old leader for a while yet, but forwards nothing. */
    api->routes[0].tried = api->left && need_leader && has_untried_peer(api);
    bool fresh = need_leader && api->current && !api->current->tried &&
                 os_clock_ms() - api->current_since < FRESH_MS;
    struct route *route = fresh ? api->current : pick(api, need_leader, deadline, err);
    struct error later;
    struct error *outcome = err;
    for (; route; route = pick(api, need_leader, deadline, outcome)) {
        route->tried = true;
        int64_t now = os_clock_ms();
        /* A third of the time is kept for another route. A stream cannot start over. */
        bool spare = !call->stream && has_untried_peer(api);
        int64_t limit = call->stream ? NEVER : now + (deadline - now) * (spare ? 2 : 3) / 3;
        if (route->origin != ROUTE_LOCAL && route != api->current)
            log_debug("asking the cluster through %s", route->endpoint.url);
        if (call_route(api, route, call, limit, answer, outcome)) {
            if (need_leader && (route->leads || !api->flavour->dialect->calls_leader)) {
                api->current = route;
                api->current_since = os_clock_ms();
            }
            return true;
        }
        api->current = NULL;
        if (!spare || !error_is_transient(outcome->kind))
            break;
        outcome = &later;
    }
    /* The first failure is the one to report, unless a later one says more than "not now". */
    if (outcome == &later && !error_is_transient(later.kind) && later.kind != ERR_DENIED)
        *err = later;
    return false;
}

bool routes_call(struct hashicorp *api, const struct call *call, int64_t deadline,
                 struct answer *answer, struct error *err)
{
    return call_some_route(api, call, true, deadline, answer, err);
}

bool routes_call_any(struct hashicorp *api, const struct call *call, int64_t deadline,
                     struct answer *answer, struct error *err)
{
    return call_some_route(api, call, false, deadline, answer, err);
}
