/* Leadership and membership. Each change is judged by reading the cluster, not by its reply. */
#include "backend/hashicorp/hashicorp.h"
#include "os/system.h"
#include "util/log.h"

#define LEADER_POLL_MS 20
#define MEMBER_POLL_MS 100
#define RELAY_POLL_MS 200
#define STATUS_NO_RELAY 503
#define LOOK_MS 2000
#define STEP_DOWN_MS 500 /* from a reply that says "done" until the server has to show it */
#define DELIVERY_MS 500  /* by then a server has a call that it takes seconds to answer */

/* `awaited` is NULL if the local server leads, and any other will do. `status` is left alone unless
 * the call is answered. */
static bool watch_transfer(struct hashicorp *api, const struct call *call,
                           const struct http_call *http, const char *awaited, int64_t deadline,
                           char leader[MEMBER_ID_MAX], int *status, struct error *err)
{
    const char *self = api->self.identity.id;
    struct error refusal = {0};
    int64_t give_up = deadline;
    bool replied = false;
    for (;;) {
        if (!net_wait(api->config.net, duration_min(deadline, os_clock_ms() + LEADER_POLL_MS), err))
            return false;
        /* A lost reply says nothing either way. */
        struct error lost;
        if (!replied && http_done(http) && http_result(http, &lost)) {
            replied = true;
            struct answer answer;
            bool accepted = call_finish(api, &api->routes[0], call, http, &answer, &refusal);
            *status = answer.status;
            give_up = os_clock_ms() + (accepted ? STEP_DOWN_MS : 0);
        }
        if (refusal.kind == ERR_UNSUPPORTED)
            return error_set(err, ERR_UNSUPPORTED, "%s %s has no transfer call (it came with %s)",
                             api->flavour->ops->capabilities.product, api->self.identity.version,
                             api->flavour->transfer_since);
        bool heard = hashicorp_leader(&api->backend, deadline, leader, err);
        if (!heard && (!error_is_transient(err->kind) || err->kind == ERR_DOWN))
            return false;
        bool leading = text_equal(leader, self);
        if (awaited ? text_equal(leader, awaited) : leader[0] && !leading)
            return true;
        if (os_clock_ms() >=
            (leading || refusal.kind == ERR_DENIED ? duration_min(give_up, deadline) : deadline))
            break;
    }
    if (refusal.kind == ERR_NONE)
        return true;
    *err = refusal;
    if (err->kind == ERR_REPLY)
        err->kind = ERR_UNAVAILABLE; /* such as a successor that has just been removed */
    return false;
}

/* Even a leading Consul relays the call through a server of its own choice. If that one has just
 * died or restarted, every call fails at once until gossip or a new connection says so. True if
 * there is time for another call, and leadership is where it was. */
static bool await_relay(struct hashicorp *api, const char *awaited, int64_t deadline)
{
    int64_t next = os_clock_ms() + RELAY_POLL_MS;
    char leader[MEMBER_ID_MAX];
    struct error err;
    return next + STEP_DOWN_MS < deadline && net_sleep(api->config.net, next, &err) &&
           hashicorp_leader(&api->backend, deadline, leader, &err) &&
           (awaited ? !text_equal(leader, awaited) : text_equal(leader, api->self.identity.id));
}

bool hashicorp_transfer(struct backend *backend, int64_t deadline, const char *to, bool leads,
                        char leader[MEMBER_ID_MAX], struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    char prefix[128];
    struct buffer path;
    text_format(prefix, sizeof prefix, "%s?id=", api->flavour->transfer_path);
    text_copy(leader, MEMBER_ID_MAX, api->self.raft_config.leader);
    api->current = NULL;
    bool ready = call_path(&path, prefix, to, err);
    struct call call = {
        .method = "POST", .path = path.data, .right = RIGHT_OPERATOR_WRITE, .ignore_body = true};
    const char *awaited = leads ? NULL : to; /* a follower forwards the call */
    bool watched = false;
    for (bool again = ready; again;) {
        int status = 0;
        struct http_call *http = call_start(api, &api->routes[0], &call, deadline, err);
        watched = http && watch_transfer(api, &call, http, awaited, deadline, leader, &status, err);
        http_free(http);
        again = !watched && status == STATUS_NO_RELAY && await_relay(api, awaited, deadline);
    }
    buffer_free(&path);
    return watched;
}

/* False, with ERR_UNAVAILABLE, while it is still listed. */
static bool is_out(struct hashicorp *api, int64_t deadline, const char *id, struct error *err)
{
    bool from_leader = false;
    api->current = NULL;
    if (!api->flavour->dialect->read_members(api, duration_min(deadline, os_clock_ms() + LOOK_MS),
                                             &from_leader, err))
        return false;
    if (api->raft_config.count == 0 || raft_config_find(&api->raft_config, id))
        return error_set(err, ERR_UNAVAILABLE, "it is still in the member list%s",
                         from_leader ? "" : ", and the cluster has no leader");
    /* A leader lists a change before it is committed, and steps down only once it is. */
    if (text_equal(api->raft_config.leader, id))
        return error_set(err, ERR_UNAVAILABLE, "its removal has not been committed");
    return true;
}

/* The leader adds back any server that gossip still takes for alive, which in Nomad a dead one is
 * for half a minute. One that does run refutes this. */
static void force_leave(struct hashicorp *api, int64_t deadline, const char *name)
{
    struct buffer path;
    struct answer answer;
    struct error err = {0};
    if (call_path(&path, api->flavour->force_leave_path, name, &err)) {
        struct call call = {
            .method = "PUT", .path = path.data, .right = RIGHT_OPERATOR_WRITE, .ignore_body = true};
        struct route *route = api->current ? api->current : &api->routes[0];
        /* The answer waits for the gossip, which goes on without us. */
        if (!call_route(api, route, &call, duration_min(deadline, os_clock_ms() + DELIVERY_MS),
                        &answer, &err) &&
            err.kind != ERR_TIMEOUT)
            log_debug("could not mark %s as left: %s", name, err.text);
    }
    buffer_free(&path);
}

static bool pause_or_give_up(struct hashicorp *api, int64_t deadline, struct error *err)
{
    int64_t next = os_clock_ms() + MEMBER_POLL_MS;
    return next + MEMBER_POLL_MS < deadline && net_sleep(api->config.net, next, err);
}

static bool remove_server(struct hashicorp *api, int64_t deadline, const char *id, const char *name,
                          struct error *err)
{
    for (bool first = true;; first = false) {
        struct error refusal = {0};
        bool asked = api->flavour->dialect->ask_removal(
            api, backend_one_call(&api->backend, deadline), id, &refusal);
        if (!asked &&
            (refusal.kind == ERR_INTERRUPTED ||
             (first && (refusal.kind == ERR_DENIED || refusal.kind == ERR_UNSUPPORTED)))) {
            *err = refusal;
            return false;
        }
        if (is_out(api, deadline, id, err)) {
            if (api->flavour->force_leave_path)
                force_leave(api, deadline, name);
            return true;
        }
        if (err->kind == ERR_INTERRUPTED)
            return false;
        if (!asked)
            *err = refusal;
        if (!error_is_transient(err->kind))
            err->kind = ERR_REPLY; /* whatever it is, something may have changed by now */
        if (!pause_or_give_up(api, deadline, err))
            return false;
    }
}

bool hashicorp_remove(struct backend *backend, int64_t deadline, const struct member *member,
                      struct error *err)
{
    return remove_server(hashicorp_of(backend), deadline, member->id, member->name, err);
}

static const struct call LEAVE = {
    .method = "PUT", .path = "/v1/agent/leave", .right = RIGHT_AGENT_WRITE, .ignore_body = true};

/* Any failure short of a reply may be the agent's exit. */
bool hashicorp_leave_was_refused(struct hashicorp *api, struct error *err)
{
    const struct http_call *http = api->leave_call;
    struct error lost;
    struct answer answer;
    return http && http_done(http) && http_result(http, &lost) &&
           !call_finish(api, &api->routes[0], &LEAVE, http, &answer, err);
}

bool hashicorp_call_leave(struct hashicorp *api, int64_t deadline, struct error *err)
{
    http_free(api->leave_call);
    api->leave_call = call_start(api, &api->routes[0], &LEAVE, deadline, err);
    return api->leave_call != NULL;
}

/* The server is gone, and has not taken itself out. */
static bool remove_self(struct hashicorp *api, int64_t deadline, const char *id, struct error *err)
{
    const struct raft_server *own = raft_config_find(&api->raft_config, id);
    char name[MEMBER_NAME_MAX];
    text_copy(name, sizeof name, own ? own->name : api->self.identity.name);
    if (api->route_count > 1)
        return remove_server(api, deadline, id, name, err);
    return error_set(err, ERR_DOWN,
                     "the server has stopped, and no peer's address is known to see it out of the "
                     "cluster: pass --peers");
}

/* A leader that cannot hand over takes itself out, and an election follows. Waiting for its end
 * lets the new leader confirm the removal, and leaves a cluster that can free the slot. */
static bool is_worth_waiting(const struct hashicorp *api, int64_t out_since, int64_t deadline)
{
    int64_t now = os_clock_ms();
    return !api->raft_config.leader[0] && routes_know_a_peer(api) && now + LOOK_MS < deadline &&
           now - out_since < api->backend.capabilities.election_ms;
}

bool hashicorp_leave(struct backend *backend, int64_t deadline, const char *id, struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    /* Consul answers only when it is about to exit, seconds after it is out of raft. */
    int64_t delivered = os_clock_ms();
    if (backend->ops->capabilities.leaves_by_call) {
        if (!hashicorp_call_leave(api, deadline, err))
            return false;
        delivered += DELIVERY_MS;
    }
    int64_t out_since = NEVER;
    do {
        bool seen_out = is_out(api, deadline, id, err);
        if ((!seen_out && err->kind == ERR_INTERRUPTED) || hashicorp_leave_was_refused(api, err))
            return false;
        /* Only a leader's word takes it back: a peer's own list may lag. */
        if (seen_out)
            out_since = duration_min(out_since, os_clock_ms());
        else if (api->raft_config.leader[0] && raft_config_find(&api->raft_config, id))
            out_since = NEVER;
        api->left = out_since != NEVER;
        if (api->left && os_clock_ms() >= delivered && !is_worth_waiting(api, out_since, deadline))
            return true;
        const struct route *local = &api->routes[0];
        if (!api->left && !local->answered && local->error.kind == ERR_DOWN)
            return remove_self(api, deadline, id, err);
        if (!seen_out && !error_is_transient(err->kind))
            err->kind = ERR_REPLY; /* the server is on its way out, whatever this was */
    } while (pause_or_give_up(api, deadline, err));
    return api->left;
}
