/* How each member is. The leader's autopilot asks every server for its last index each 2 s. Its
 * verdict on health can be most of a minute old, but an index past a new barrier cannot. */
#include <inttypes.h>

#include "backend/hashicorp/hashicorp.h"
#include "core/quorum.h"
#include "os/system.h"

#define POLL_MS 100
#define ROUND_MS 2500 /* autopilot's interval, and some */
#define GREET_EVERY_MS 1000
#define GOSSIP_MS 1000
#define ACQUAINTANCE_MS SECONDS(30)
#define SELF_MS 500

/* One probe or view. */
struct look {
    struct hashicorp *api;
    int64_t began;
    enum accord own_accord; /* of the local server's list */
    bool hearsay_only;      /* some server cannot be asked for its index */
    bool undecided;         /* some raft port has yet to answer or stay silent */
    struct error no_report; /* unless ERR_NONE, why the last look got none from autopilot */
    struct raft_ports ports;
};

static enum port try_raft_port(struct look *look, const char *id)
{
    const struct raft_server *server = raft_config_find(&look->api->raft_config, id);
    enum port port =
        server ? raft_ports_try(&look->ports, look->api->config.net, server->address) : PORT_SILENT;
    look->undecided |= port == PORT_UNTRIED;
    return port;
}

static void mark_absent(struct look *look, struct member *member, bool refuses, const char *why)
{
    struct liveness liveness = {.refuses = refuses, .raft = try_raft_port(look, member->id)};
    view_set_state(member, MEMBER_UNKNOWN, why);
    liveness_apply(&liveness, member);
}

/* Gossip has a port of its own, which a firewall can close while raft goes on. */
static void mark_failed(struct look *look, struct member *member)
{
    mark_absent(look, member, false, "its peers have marked it failed");
    enum port raft = try_raft_port(look, member->id);
    if (member->alive || raft == PORT_UNTRIED || raft == PORT_ANSWERS)
        return;
    view_set_state(member, MEMBER_DOWN, "its peers have marked it failed");
    member->silent = raft == PORT_SILENT;
}

static bool mark_by_gossip(struct look *look, struct member *member, enum gossip_status status)
{
    if (status == GOSSIP_FAILED)
        mark_failed(look, member);
    else if (status == GOSSIP_LEFT)
        view_set_state(member, MEMBER_DOWN, "it has left");
    else if (status == GOSSIP_LEAVING)
        view_set_state(member, MEMBER_DOWN, "it is leaving");
    else
        return false;
    return true;
}

/* Does it refuse connections at an address where it is known to take them when it runs? */
static bool refuses(const struct hashicorp *api, const char *id)
{
    const struct raft_server *server = raft_config_find(&api->raft_config, id);
    const struct route *route = server ? routes_find(api, server) : NULL;
    if (!route || route->answered || route->error.kind != ERR_DOWN)
        return false;
    if (route->origin != ROUTE_DERIVED || route->proven)
        return true;
    for (size_t i = 1; i < api->route_count && api->flavour->listens_everywhere; i++)
        if (api->routes[i].answered)
            return true;
    return false;
}

static void mark_all_by_gossip(struct look *look, const struct gossip *gossip,
                               struct cluster_view *view)
{
    look->undecided = false;
    for (size_t i = 0; i < view->count; i++) {
        struct member *member = &view->members[i];
        const struct gossip_entry *heard = gossip_find(gossip, member->id);
        member->alive = member->silent = false;
        if (heard) {
            text_copy(member->name, sizeof member->name, heard->name);
            text_copy(member->version, sizeof member->version, heard->version);
        }
        if (heard && mark_by_gossip(look, member, heard->status))
            continue;
        if (refuses(look->api, member->id))
            mark_absent(look, member, true, "connection refused");
        else
            view_set_state(member, heard ? MEMBER_UNSETTLED : MEMBER_UNKNOWN, "there is no leader");
    }
}

/* Without a leader there is no autopilot, and gossip is all that anybody knows. */
static bool mark_leaderless(struct look *look, int64_t deadline, struct cluster_view *view,
                            struct error *err)
{
    struct hashicorp *api = look->api;
    struct gossip gossip;
    if (!members_read_gossip(api, duration_min(deadline, os_clock_ms() + GOSSIP_MS), &gossip,
                             err) &&
        err->kind == ERR_INTERRUPTED)
        return false;
    routes_greet(api, GREET_EVERY_MS);
    for (;;) {
        mark_all_by_gossip(look, &gossip, view);
        if (!look->undecided || os_clock_ms() >= deadline)
            return true;
        if (!net_wait(api->config.net, duration_min(deadline, os_clock_ms() + POLL_MS), err))
            return false;
    }
}

bool hashicorp_view(struct backend *backend, int64_t deadline, struct cluster_view *view,
                    struct error *err)
{
    struct hashicorp *api = hashicorp_of(backend);
    struct look look = {.api = api};
    bool from_leader = false;
    bool done = members_read(api, deadline, &from_leader, err) &&
                routes_meet(api, ACQUAINTANCE_MS, deadline, err) &&
                members_find_split(api, deadline, err) && members_to_view(api, view, err) &&
                (view->leader[0] || mark_leaderless(&look, deadline, view, err));
    raft_ports_end(&look.ports);
    return done;
}

/* Then only its API is closed to us, and the leader's report on it stands. */
static bool is_at_work(struct look *look, struct member *member)
{
    member->alive = try_raft_port(look, member->id) == PORT_ANSWERS;
    return member->alive;
}

/* Raft replicates to a server whatever that takes the membership to be. Its own list can be read
 * only where its API is open to us. */
static void mark_discord(const struct look *look, struct member *member)
{
    const struct hashicorp *api = look->api;
    const struct route *route = routes_find(api, raft_config_find(&api->raft_config, member->id));
    bool local = text_equal(member->id, api->self.identity.id);
    enum accord accord = local ? look->own_accord : route ? route->accord : ACCORD_SAME;
    if (accord == ACCORD_SAME || text_equal(member->id, api->raft_config.leader))
        return;
    /* A server that has just joined lists the first of the others, for a moment. */
    if (accord == ACCORD_ALONE && member->voter &&
        (local || route->greeted >= look->began - GREET_EVERY_MS))
        view_set_state(member, MEMBER_UNSOUND, "takes itself for the only server");
    else
        view_set_state(member, MEMBER_UNSETTLED, "lists other members than the leader does");
}

/* The local server's list is as old as our first call, so a difference is read again. */
static void compare_own_list(struct look *look, int64_t deadline)
{
    struct hashicorp *api = look->api;
    struct error ignored;
    look->own_accord = ACCORD_SAME;
    if (raft_config_find(&api->raft_config, api->self.identity.id) &&
        raft_config_accord(&api->raft_config, &api->self.raft_config) != ACCORD_SAME &&
        members_read_self(api, duration_min(deadline, os_clock_ms() + SELF_MS), &ignored))
        look->own_accord = raft_config_accord(&api->raft_config, &api->self.raft_config);
}

static void mark(struct look *look, struct member *member, const struct health_entry *report,
                 const struct health_entry *leader, const struct probe_goal *goal)
{
    uint64_t barrier = goal->barrier;
    if (!report || !leader) {
        view_set_state(member, MEMBER_UNKNOWN,
                       look->no_report.kind ? look->no_report.text
                                            : "autopilot has no report on it yet");
        return;
    }
    text_copy(member->version, sizeof member->version, report->version);
    member->index = report->last_index;
    member->answer_ms = report->last_contact_ms;
    /* Only a round that began after the barrier says anything against a member. */
    bool behind = barrier == 0 || (leader->last_index >= barrier && report->last_index < barrier);
    if (mark_by_gossip(look, member, report->gossip))
        return;
    if (behind && report != leader && refuses(look->api, member->id) && !is_at_work(look, member))
        mark_absent(look, member, true, "connection refused");
    else if (report->last_index == 0 && behind && goal->seeks_dead)
        mark_absent(look, member, false, "it has not answered the leader");
    else if (report->last_index == 0)
        view_set_state(member, MEMBER_UNKNOWN, "it has not answered the leader");
    else if (report->last_term != leader->last_term)
        view_set_state(member, MEMBER_UNSETTLED, "it is in another term than the leader");
    else if (barrier == 0 && !report->healthy)
        view_set_state(member, MEMBER_UNSETTLED, "autopilot reports it as unhealthy");
    else
        member->state = MEMBER_UP;
    if (member->state == MEMBER_UP && member->index < barrier)
        text_format(member->why, sizeof member->why,
                    "last seen at index %" PRIu64 ", short of %" PRIu64, member->index, barrier);
}

static bool read_health(struct hashicorp *api, int64_t deadline, struct health *health,
                        struct error *err)
{
    struct answer answer;
    return routes_call(api, &READ_HEALTH, deadline, &answer, err) &&
           answer_close(&answer, reply_read_health(answer.json, health, err), err);
}

/* Does the probe ask whether some member is back, or down? A member is back once the leader knows
 * so, or the next turn could begin before gossip has heard of it. */
static bool needs_leaders_word(const struct probe_goal *goal)
{
    return goal->settled != quorum_settled_stop && (goal->member[0] || goal->seeks_dead);
}

/* `view` changes only if this succeeds. */
static bool look_once(struct look *look, int64_t deadline, const struct probe_goal *goal,
                      struct cluster_view *view, struct error *err)
{
    struct hashicorp *api = look->api;
    uint64_t barrier = goal->barrier;
    struct health health = {0};
    bool from_leader = false;
    int64_t halfway = deadline - (deadline - os_clock_ms()) / 2;
    bool reported = read_health(api, halfway, &health, err);
    if (!reported && !error_is_transient(err->kind))
        return false;
    look->no_report = reported ? (struct error){0} : *err;
    if (!members_read(api, deadline, &from_leader, err))
        return false;
    /* A look that the deadline cut short must not replace a good one. */
    if ((!from_leader || health.count == 0) && view->count > 0 &&
        os_clock_ms() + GOSSIP_MS > deadline)
        return error_set(err, ERR_TIMEOUT, "no time is left for another look");
    routes_greet(api, GREET_EVERY_MS);
    if (!members_to_view(api, view, err))
        return false;
    if (barrier > 0 && from_leader && !look->hearsay_only && !needs_leaders_word(goal))
        look->hearsay_only = !firsthand_ask(api, deadline, barrier, &health);
    const struct health_entry *leader = from_leader ? health_find(&health, view->leader) : NULL;
    view->unsettled = !leader || leader->last_index == 0 || leader->last_index < barrier;
    if (!view->leader[0] && barrier == 0)
        firsthand_ask_log_ends(api, deadline - (deadline - os_clock_ms()) / 2, view);
    if (!view->leader[0])
        return mark_leaderless(look, deadline, view, err);
    if (leader && leader->last_term > 0)
        view->term = leader->last_term;
    compare_own_list(look, deadline);
    for (size_t i = 0; i < view->count; i++) {
        struct member *member = &view->members[i];
        mark(look, member, health_find(&health, member->id), leader, goal);
        if (member->state == MEMBER_UP || member->state == MEMBER_UNSETTLED)
            mark_discord(look, member);
    }
    return true;
}

static bool look_until_settled(struct look *look, int64_t deadline, const struct probe_goal *goal,
                               struct cluster_view *view, struct error *err)
{
    struct hashicorp *api = look->api;
    int64_t round_ends = os_clock_ms() + ROUND_MS;
    view_clear(view);
    if (!routes_meet(api, ACQUAINTANCE_MS, deadline, err) ||
        !members_find_split(api, deadline, err))
        return false;
    bool seen = false;
    for (;;) {
        bool looked = look_once(look, deadline, goal, view, err);
        if (!looked && !error_is_transient(err->kind))
            return false;
        seen |= looked;
        if (looked && !(view->unsettled && view->leader[0]) && goal->settled(view, goal))
            return true;
        /* With no barrier to wait for, one more round is all that could change the picture. */
        if (goal->barrier == 0 && (!looked || !view->leader[0] || os_clock_ms() >= round_ends))
            return seen;
        int64_t next = os_clock_ms() + POLL_MS;
        if (next + POLL_MS >= deadline)
            return seen;
        if (!net_sleep(api->config.net, next, err))
            return false;
    }
}

bool hashicorp_probe(struct backend *backend, int64_t deadline, const struct probe_goal *goal,
                     struct cluster_view *view, struct error *err)
{
    struct look look = {.api = hashicorp_of(backend), .began = os_clock_ms()};
    bool done = look_until_settled(&look, deadline, goal, view, err);
    raft_ports_end(&look.ports);
    return done;
}
