#include "backend/etcd/route.h"

#include <stdlib.h>

#include "os/system.h"
#include "util/duration.h"
#include "util/log.h"

#define SILENCE_MS 700 /* then we look for another route, while the call goes on */
#define WATCH_MS 200
#define SEARCH_MS 1000
#define ROUTES_MAX ((size_t)3 * VIEW_MEMBERS_MAX)
#define MOVES_MAX 2

/* Asks every other known address for its status. The first that is fit becomes the route. */
struct search {
    uint64_t avoid;
    bool needs_leader;
    size_t count;
    struct candidate {
        struct endpoint endpoint;
        struct etcd_call call;
    } candidates[ROUTES_MAX];
};

static void search_add(struct etcd *etcd, struct search *search, const struct endpoint *endpoint,
                       int64_t deadline)
{
    if (search->count == ROUTES_MAX || text_equal(endpoint->url, etcd->route.url) ||
        !etcd_may_trust(etcd, endpoint))
        return;
    for (size_t i = 0; i < search->count; i++)
        if (text_equal(search->candidates[i].endpoint.url, endpoint->url))
            return;
    struct error ignored;
    struct candidate *candidate = &search->candidates[search->count];
    *candidate = (struct candidate){*endpoint, ETCD_STATUS_CALL};
    search->count += etcd_call_start(etcd, endpoint, &candidate->call, deadline, &ignored);
}

static struct search *search_start(struct etcd *etcd, uint64_t avoid, bool needs_leader,
                                   int64_t deadline)
{
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return NULL;
    search->avoid = avoid;
    search->needs_leader = needs_leader;
    if (avoid == 0 || avoid != etcd->self_id)
        search_add(etcd, search, &etcd->config.endpoint, deadline);
    for (size_t i = 0; i < etcd->config.peer_count; i++)
        search_add(etcd, search, &etcd->config.peers[i], deadline);
    for (size_t i = 0; i < etcd->raft_config.count; i++) {
        const struct etcd_member *member = &etcd->raft_config.members[i];
        if (member->id == etcd->self_id || member->id == avoid || member->local_only)
            continue;
        struct endpoint endpoint;
        struct error ignored;
        for (size_t u = 0; u < member->url_count; u++)
            if (endpoint_parse(member->urls[u], &endpoint, &ignored))
                search_add(etcd, search, &endpoint, deadline);
    }
    return search;
}

static bool is_fit(const struct etcd *etcd, const struct search *search, struct etcd_call *call)
{
    struct etcd_status status;
    struct error err;
    /* One that wants a login first is alive, and the login has to go somewhere. */
    if (!etcd_call_result(call, &err))
        return call->fault == ETCD_FAULT_NO_LOGIN || call->fault == ETCD_FAULT_STALE_LOGIN ||
               call->fault == ETCD_FAULT_NO_RIGHT;
    return etcd_read_status(call->reply, call->reply_size, &status, &err) && !status.learner &&
           status.member_id != search->avoid && (status.leader != 0 || !search->needs_leader) &&
           (etcd->cluster_id == 0 || status.cluster_id == etcd->cluster_id);
}

/* True once it has moved the route. `open` says whether any address has yet to answer. */
static bool search_step(struct etcd *etcd, struct search *search, bool *open)
{
    *open = false;
    for (size_t i = 0; search && i < search->count; i++) {
        struct candidate *candidate = &search->candidates[i];
        if (!candidate->call.http)
            continue;
        if (!http_done(candidate->call.http)) {
            *open = true;
        } else if (is_fit(etcd, search, &candidate->call)) {
            log_debug("going through %s instead of %s", candidate->endpoint.url, etcd->route.url);
            etcd->route = candidate->endpoint;
            return true;
        } else {
            etcd_call_end(&candidate->call);
        }
    }
    return false;
}

static void search_free(struct search *search)
{
    for (size_t i = 0; search && i < search->count; i++)
        etcd_call_end(&search->candidates[i].call);
    free(search);
}

static bool move_route(struct etcd *etcd, uint64_t avoid, bool needs_leader, int64_t deadline,
                       struct error *err)
{
    deadline = duration_min(deadline, os_clock_ms() + etcd_pace(etcd, SEARCH_MS));
    struct search *search = search_start(etcd, avoid, needs_leader, deadline);
    bool open = false;
    bool moved = false;
    while (!(moved = search_step(etcd, search, &open)) && open &&
           net_wait(etcd->config.net, deadline, err))
        ;
    search_free(search);
    return moved;
}

bool etcd_route_around(struct etcd *etcd, uint64_t avoid, int64_t deadline)
{
    struct error ignored; /* the next wait reports an interruption */
    return move_route(etcd, avoid, true, deadline, &ignored);
}

static bool says_no_leader(struct etcd_call *call)
{
    struct etcd_status status;
    struct error ignored;
    return call->http && http_done(call->http) && etcd_call_result(call, &ignored) &&
           etcd_read_status(call->reply, call->reply_size, &status, &ignored) && status.leader == 0;
}

/* Waits for the call. While it is silent, looks for another route, and sets `moved` on finding one.
 * A member that had a leader when the call came, and loses it, sits on the call for 7 s or for
 * ever, so it is watched for that too. */
static bool wait_or_move(struct etcd *etcd, struct etcd_call *call, int64_t deadline, bool *moved,
                         struct error *err)
{
    int64_t look_at = os_clock_ms() + etcd_pace(etcd, SILENCE_MS);
    struct search *search = NULL;
    struct etcd_call watch = ETCD_STATUS_CALL;
    bool going = true;
    bool open = false;
    while (going && !http_done(call->http) && !(*moved = search_step(etcd, search, &open))) {
        if (says_no_leader(&watch)) {
            call->fault = ETCD_FAULT_NO_LEADER;
            call->repeated = true;
            going = error_set(err, ERR_UNAVAILABLE, "no leader");
            break;
        }
        if (os_clock_ms() >= look_at) {
            if (!search)
                search = search_start(etcd, call->avoid, call->needs_leader, deadline);
            if (call->needs_leader && (!watch.http || http_done(watch.http)))
                etcd_call_start(etcd, &etcd->route, &watch, deadline, err);
            look_at = os_clock_ms() + WATCH_MS;
        }
        going = net_wait(etcd->config.net, look_at, err);
    }
    etcd_call_end(&watch);
    search_free(search);
    return going && !*moved && etcd_call_result(call, err);
}

static bool is_fault_of_route(const struct etcd_call *call, const struct error *err)
{
    return err->kind == ERR_DOWN || err->kind == ERR_NETWORK ||
           call->fault == ETCD_FAULT_NO_LEADER || call->fault == ETCD_FAULT_LEARNER ||
           call->fault == ETCD_FAULT_STOPPING;
}

static bool send_to(struct etcd *etcd, const struct endpoint *endpoint, struct etcd_call *call,
                    int64_t deadline, struct error *err)
{
    return (etcd_call_start(etcd, endpoint, call, deadline, err) && http_wait(call->http, err) &&
            etcd_call_result(call, err)) ||
           etcd_call_failed(call, endpoint, err);
}

static bool send_routed(struct etcd *etcd, struct etcd_call *call, int64_t deadline,
                        struct error *err)
{
    for (int moves = 0;; moves++) {
        bool moved = false;
        if (etcd_call_start(etcd, &etcd->route, call, deadline, err) &&
            wait_or_move(etcd, call, deadline, &moved, err))
            return true;
        call->repeated |= moved || err->kind == ERR_NETWORK || call->fault == ETCD_FAULT_STOPPING;
        if (moved && moves < MOVES_MAX)
            continue;
        if (moved) /* all are slow, so this try gets the rest of the time */
            return send_to(etcd, &etcd->route, call, deadline, err);
        etcd_call_failed(call, &etcd->route, err);
        if (call->fault == ETCD_FAULT_LEARNER &&
            etcd->config.peer_count + etcd->raft_config.count == 0)
            err->kind = ERR_USAGE; /* it cannot even list its peers, so waiting will not help */
        if (moves >= MOVES_MAX || !is_fault_of_route(call, err) ||
            !move_route(etcd, call->avoid, call->needs_leader, deadline, err))
            return false;
    }
}

bool etcd_login(struct etcd *etcd, int64_t deadline, struct error *err)
{
    if (!text_is_set(etcd->config.user) || etcd->auth_off || *etcd->token)
        return true;
    Pb__Login login = PB__LOGIN__INIT;
    login.name = (char *)etcd->config.user;
    login.password = (char *)etcd->config.password;
    struct etcd_call call = {
        .method = "Auth/Authenticate", .request = &login, .secret = true, .needs_leader = true};
    bool done = send_routed(etcd, &call, deadline, err) &&
                (etcd_read_token(call.reply, call.reply_size, etcd->token, err) ||
                 etcd_call_failed(&call, &etcd->route, err));
    etcd->auth_off = call.fault == ETCD_FAULT_AUTH_OFF;
    etcd_call_end(&call);
    return done || etcd->auth_off || error_wrap(err, "logging in as %s", etcd->config.user);
}

bool etcd_should_login(struct etcd *etcd, const struct etcd_call *failed)
{
    /* With no token, a client certificate's CommonName stands in for our user. */
    bool anonymous = failed->fault == ETCD_FAULT_NO_RIGHT && !*etcd->token;
    if (!text_is_set(etcd->config.user) || (failed->fault != ETCD_FAULT_NO_LOGIN &&
                                            failed->fault != ETCD_FAULT_STALE_LOGIN && !anonymous))
        return false;
    text_wipe(etcd->token, sizeof etcd->token);
    etcd->auth_off = false;
    return true;
}

/* With no endpoint, the call goes by the route. */
static bool ask(struct etcd *etcd, const struct endpoint *endpoint, struct etcd_call *call,
                int64_t deadline, struct error *err)
{
    for (int tries = 0; tries < 2; tries++) {
        call->fault = ETCD_FAULT_OTHER;
        if ((tries > 0 || !call->open_to_all) && !etcd_login(etcd, deadline, err))
            break;
        if (endpoint ? send_to(etcd, endpoint, call, deadline, err)
                     : send_routed(etcd, call, deadline, err))
            return true;
        if ((endpoint && !etcd_may_trust(etcd, endpoint)) || !etcd_should_login(etcd, call))
            break;
    }
    const char *right =
        call->open_to_all && call->fault != ETCD_FAULT_NO_RIGHT ? "a login" : "the role root";
    if (err->kind == ERR_DENIED && (!call->http || http_status(call->http)))
        error_set(err, err->kind, "%s: %s needs %s (`bowout check` prints the fix)", err->text,
                  call->method,
                  text_starts_with(call->method, "KV/") ? "readwrite on the prefix " ETCD_PREFIX
                                                        : right);
    return false;
}

bool etcd_ask(struct etcd *etcd, struct etcd_call *call, int64_t deadline, struct error *err)
{
    return ask(etcd, NULL, call, deadline, err);
}

bool etcd_ask_at(struct etcd *etcd, const struct endpoint *endpoint, struct etcd_call *call,
                 int64_t deadline, struct error *err)
{
    return ask(etcd, endpoint, call, deadline, err);
}

bool etcd_status_at(struct etcd *etcd, const struct endpoint *endpoint, int64_t deadline,
                    struct etcd_status *status, struct error *err)
{
    struct etcd_call call = ETCD_STATUS_CALL;
    bool done = ask(etcd, endpoint, &call, deadline, err) &&
                (etcd_read_status(call.reply, call.reply_size, status, err) ||
                 etcd_call_failed(&call, endpoint ? endpoint : &etcd->route, err));
    etcd_call_end(&call);
    return done;
}

bool etcd_raft_config_at(struct etcd *etcd, const struct endpoint *endpoint, int64_t deadline,
                         struct etcd_raft_config *raft_config, struct error *err)
{
    struct etcd_call call = ETCD_LIST_CALL;
    bool done = ask(etcd, endpoint, &call, deadline, err) &&
                (etcd_read_raft_config(call.reply, call.reply_size, etcd->config.endpoint.tls,
                                       raft_config, err) ||
                 etcd_call_failed(&call, endpoint ? endpoint : &etcd->route, err));
    etcd_call_end(&call);
    return done;
}
