/* Autopilot learns each server's index only every 2 s. Where every server's API is open to us, they
 * can say at once what it will hear from them. That takes a token that may read their agents. */
#include "backend/hashicorp/hashicorp.h"
#include "os/system.h"

#define ANSWER_MS 300

/* NULL if that server cannot be asked. */
static struct route *route_to(struct hashicorp *api, const struct raft_server *server)
{
    if (text_equal(server->id, api->self.identity.id))
        return &api->routes[0];
    const struct route *found = routes_find(api, server);
    return found && found->answered && found->proven ? &api->routes[found - api->routes] : NULL;
}

/* Waits for the answer. False if there is none, or if another server gave it. */
static bool read_self(struct hashicorp *api, const struct raft_server *server,
                      struct http_call *http, struct agent_self *theirs)
{
    struct answer answer;
    struct error ignored;
    return http_wait(http, &ignored) &&
           call_finish(api, route_to(api, server), &READ_SELF, http, &answer, &ignored) &&
           answer_close(&answer, api->flavour->read_self(answer.json, theirs, &ignored),
                        &ignored) &&
           text_equal(theirs->identity.id, server->id);
}

static bool take_answer(struct hashicorp *api, const struct raft_server *server,
                        struct http_call *http, struct health_entry *report)
{
    struct agent_self theirs = {0};
    if (!read_self(api, server, http, &theirs))
        return false;
    bool follows = theirs.term == theirs.last_term &&
                   text_equal(theirs.raft_config.leader, api->raft_config.leader);
    report->last_index = follows ? theirs.applied_index : 0;
    report->last_term = theirs.last_term;
    return true;
}

bool firsthand_ask(struct hashicorp *api, int64_t deadline, uint64_t barrier, struct health *health)
{
    const struct raft_config *raft_config = &api->raft_config;
    struct http_call *calls[VIEW_MEMBERS_MAX] = {NULL};
    struct health fresh = {.count = raft_config->count};
    struct error ignored;
    bool open = true;
    bool reached = true;
    deadline = duration_min(deadline, os_clock_ms() + ANSWER_MS);
    for (size_t i = 0; open && i < raft_config->count; i++) {
        const struct route *route = route_to(api, &raft_config->servers[i]);
        calls[i] = route ? call_start(api, route, &READ_SELF, deadline, &ignored) : NULL;
        open = calls[i] != NULL;
    }
    for (size_t i = 0; i < raft_config->count; i++) {
        const struct raft_server *server = &raft_config->servers[i];
        const struct health_entry *known = health_find(health, server->id);
        if (known)
            fresh.servers[i] = *known;
        open = open && take_answer(api, server, calls[i], &fresh.servers[i]);
        reached &= known && fresh.servers[i].last_index >= barrier;
        /* A new leader says so of a server that it has yet to meet: its next round will tell. */
        if (fresh.servers[i].gossip == GOSSIP_LEFT) {
            fresh.servers[i].gossip = GOSSIP_UNKNOWN;
            fresh.servers[i].last_index = 0;
        }
        http_free(calls[i]);
    }
    if (open && reached)
        *health = fresh;
    return open;
}

/* A recovery by peers.json keeps the whole log, committed or not. */
void firsthand_ask_log_ends(struct hashicorp *api, int64_t deadline, struct cluster_view *view)
{
    struct http_call *calls[VIEW_MEMBERS_MAX] = {NULL};
    const struct raft_server *servers[VIEW_MEMBERS_MAX] = {NULL};
    struct error ignored;
    if (api->raft_config.count == 0)
        return;
    for (size_t i = 0; i < view->count; i++) {
        servers[i] = raft_config_find(&api->raft_config, view->members[i].id);
        const struct route *route = servers[i] ? route_to(api, servers[i]) : NULL;
        calls[i] = route ? call_start(api, route, &READ_SELF, deadline, &ignored) : NULL;
    }
    for (size_t i = 0; i < view->count; i++) {
        struct agent_self theirs = {0};
        if (calls[i] && read_self(api, servers[i], calls[i], &theirs)) {
            view->members[i].index = theirs.last_index;
            view->members[i].index_term = theirs.last_term;
        }
        http_free(calls[i]);
    }
}
