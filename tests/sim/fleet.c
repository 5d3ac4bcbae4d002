/* Every host restarts or reboots at once, and stays down for longer than --wait. A host has one
 * server or two, and each cluster is a world of its own. The worlds share a clock.
 *
 * A host first takes the turn for all the servers that it is about to stop. Each then has a stop
 * event of its own, and none starts again until all have stopped. */
#include "sim.h"

#include <inttypes.h>

#include "core/together.h"

#define SERVERS_MAX 2
#define WAIT_MS SECONDS(3)
#define DOWN_MOST_MS SECONDS(15)
#define LATE_MOST_MS SECONDS(8)    /* by which one server may start after its host's other */
#define OTHERS_MOST_MS SECONDS(14) /* that other services take to stop, after the turn */
/* Outlasts one turn, and not two long ones. */
#define HOLD_MS (OTHERS_MOST_MS + DOWN_MOST_MS + LATE_MOST_MS + SECONDS(10))
#define MEND_AT SECONDS(60)
#define APART_CHANGES_MOST 10 /* a step-down or two, and three tries there and back */
#define CALL_OFFS_MOST 2      /* for each host, which then asks again */
#define PASSES_AT_ONCE_MAX 20
#define SECOND_TICKS_FROM 500000 /* so that a trace tells the runs of the two clusters apart */
#define HORIZON_MS MINUTES(20)

enum snag {
    SNAG_NONE,
    SNAG_BROKEN,       /* the first host to go down stays down until it is mended */
    SNAG_CRASHED,      /* one server is down from the start, and owns no slot */
    SNAG_DRAINED,      /* one server was drained and forgotten */
    SNAG_FROZEN,       /* a freeze lasts until the operator steps in */
    SNAG_STAYS_FROZEN, /* or for longer than the holds */
    SNAG_STEP,         /* --before-stop fails until it is mended */
    SNAG_ERROR,        /* one action fails, on one member or on all, until that is mended */
    SNAG_LOSSY,        /* calls and replies are lost, and writes land late, until that is mended */
    SNAG_LOST,         /* of five, the first to go never returns, and the holds run out */
    SNAG_APART,        /* the followers reach the leader and not each other, until that is mended */
    SNAG_FULL,         /* the store takes no new value */
    SNAG_COUNT,
};

enum host_phase {
    HOST_DUE,
    HOST_TAKING_TURN,
    HOST_STOPPING,
    HOST_DONE,
};

struct host {
    enum host_phase phase;
    int64_t due;
    bool reboots;
    unsigned stops;                /* a bit for each server */
    struct job *jobs[SERVERS_MAX]; /* by server; NULL for one that stays */
    struct together together;
    size_t servers[SERVERS_MAX]; /* of its runs */
    unsigned call_offs;
};

struct fleet {
    size_t servers;
    size_t first; /* the server that every host begins with */
    struct world *worlds[SERVERS_MAX];
    struct host hosts[NODES_MAX];
    enum snag snag;
    struct node *odd_one; /* whom the snag befell, in the first world */
    int64_t mend_at;
    int64_t hold_ms;
    int64_t clock_offset_ms;
    bool resumes_lender;
    bool maintenance;
    unsigned call_off_rate;
    /* Unless NULL, it kept its slot in a pause. That is reported last, since a deadlock may follow.
     */
    const struct node *hoarder;
};

#define FOR_EACH_STOPPING(server, host)                                                            \
    for (size_t server = 0; (server) < SERVERS_MAX; (server)++)                                    \
        if ((host)->stops & 1U << (server))

static bool stops_all(const struct fleet *fleet, size_t index)
{
    return fleet->hosts[index].stops == (1U << fleet->servers) - 1;
}

static struct job *add_stop_event(struct fleet *fleet, size_t server, size_t index)
{
    struct world *w = fleet->worlds[server];
    struct request request = job_request(GOAL_STOP);
    request.wait_ms = fleet->snag == SNAG_FULL ? MINUTES(5) : WAIT_MS;
    request.hold_ms = fleet->hold_ms;
    request.clock_offset_ms = fleet->clock_offset_ms + world_between(w, 0, 1000);
    request.maintenance = fleet->maintenance && w->flavour->autopilot;
    return job_add(w, JOB_STOP_EVENT, &w->nodes[index], w->now, &request);
}

static void begin_turn(struct fleet *fleet, size_t index)
{
    struct host *host = &fleet->hosts[index];
    host->phase = HOST_TAKING_TURN;
    host->due = NEVER;
    host->together = (struct together){0};
    for (size_t i = 0; i < fleet->servers; i++) {
        size_t server = (fleet->first + i) % fleet->servers;
        if (!(host->stops & 1U << server))
            continue;
        struct job *job = host->jobs[server] = add_stop_event(fleet, server, index);
        job->request.together = true;
        job->request.policy = POLICY_KEEP;
        job->request.extent = host->reboots ? EXTENT_GATE : EXTENT_TURN;
        job->request.kill_after_ms += host->reboots ? 0 : OTHERS_MOST_MS;
        fleet->worlds[server]->tick++;
        job_wake(fleet->worlds[server], job);
        job->run.called_off = host->call_offs == CALL_OFFS_MOST; /* so that it is not again */
        host->servers[host->together.count] = server;
        host->together.runs[host->together.count++] = &job->run.seq;
    }
}

static bool is_working(const struct host *host)
{
    FOR_EACH_STOPPING (server, host) {
        const struct job *job = host->jobs[server];
        if (job->phase != JOB_OVER && !(job->run.active && job->run.phase == CALL_YIELDED))
            return true;
    }
    return false;
}

static void note_permit(const struct fleet *fleet, const struct host *host)
{
    bool is_let_go = false;
    FOR_EACH_STOPPING (server, host)
        is_let_go |= host->jobs[server]->run.seq.outcome.out_of_time &&
                     excuses_person_said_so(fleet->worlds[server], &host->jobs[server]->run);
    FOR_EACH_STOPPING (server, host)
        host->jobs[server]->run.host_is_let_go |= is_let_go;
}

static void note_pause(struct fleet *fleet, const struct host *host)
{
    FOR_EACH_STOPPING (server, host)
        if (!fleet->hoarder && check_keeps_slot(fleet->worlds[server], host->jobs[server])) {
            fleet->hoarder = host->jobs[server]->node;
            world_say(fleet->worlds[server], fleet->hoarder, "keeps its slot in a pause");
        }
}

/* Sets the host's next run to work. False if all have finished. */
static bool pass_on(struct fleet *fleet, struct host *host)
{
    struct world *first = fleet->worlds[0];
    if (host->call_offs < CALL_OFFS_MOST && world_chance(first, fleet->call_off_rate))
        host->together.called_off = true;
    note_permit(fleet, host);
    size_t next = together_next(&host->together, first->now);
    if (next == host->together.count)
        return false;
    struct world *w = fleet->worlds[host->servers[next]];
    struct job *job = host->jobs[host->servers[next]];
    const struct action *action = &job->run.seq.action;
    if (action->between_attempts && !action->yields && action->not_before > w->now)
        note_pause(fleet, host);
    job->run.called_off |= host->together.called_off;
    w->tick++;
    run_go_on(w, job);
    return true;
}

/* Once the last wait is over, each run has the time for one attempt. */
static void check_budget(const struct fleet *fleet, const struct host *host)
{
    struct world *first = fleet->worlds[0];
    int64_t end = 0;
    FOR_EACH_STOPPING (server, host)
        end = duration_max(end, check_wait_end(&host->jobs[server]->run));
    FOR_EACH_STOPPING (server, host)
        end += request_allowance_ms(&host->jobs[server]->run.request);
    if (first->now > end)
        check_fail(first, "budget", "a host takes %" PRId64 " ms too long", first->now - end);
}

static void ask_again(struct fleet *fleet, struct host *host)
{
    struct world *first = fleet->worlds[0];
    FOR_EACH_STOPPING (server, host)
        check_called_off(fleet->worlds[server], host->jobs[server]);
    first->tally->call_offs++;
    host->call_offs++;
    host->phase = HOST_DUE;
    host->due = first->now + world_between(first, 1, SECONDS(15));
    /* A first attempt does take the slot, which mend() is not to find. */
    if (host->due > MEND_AT - SECONDS(5) && host->due < MEND_AT)
        host->due = MEND_AT + 1;
}

/* Only a wait that is over carries on to the stop event. Any other reason to skip a step, such as a
 * time slice or the lack of a leader, may have passed by then. */
static void stop_servers(struct fleet *fleet, size_t index)
{
    struct host *host = &fleet->hosts[index];
    struct world *first = fleet->worlds[0];
    int64_t others_ms = world_chance(first, 700) ? OTHERS_MOST_MS : 0;
    host->phase = HOST_STOPPING;
    FOR_EACH_STOPPING (server, host) {
        const struct outcome *ahead = &host->jobs[server]->run.seq.outcome;
        if (ahead->called_off)
            check_fail(first, "call-off", "a run is called off, and its host goes on");
        struct job *job = host->jobs[server] = add_stop_event(fleet, server, index);
        if (ahead->out_of_time)
            text_copy(job->request.waived, sizeof job->request.waived, WAIVED_ALWAYS);
        job->wake += world_between(first, 0, others_ms);
        job->node->starts_at = NEVER;
    }
}

static void stay_down(struct fleet *fleet, size_t index)
{
    struct host *host = &fleet->hosts[index];
    struct world *first = fleet->worlds[0];
    int64_t back = first->now + world_between(first, WAIT_MS, DOWN_MOST_MS);
    if (fleet->snag == SNAG_BROKEN && !fleet->odd_one && stops_all(fleet, index)) {
        fleet->odd_one = &first->nodes[index];
        back = duration_max(back, MEND_AT + 1);
    }
    if (fleet->snag == SNAG_LOST && !fleet->odd_one) {
        fleet->odd_one = &first->nodes[index];
        back = NEVER;
    }
    FOR_EACH_STOPPING (server, host) {
        struct world *w = fleet->worlds[server];
        struct node *node = &w->nodes[index];
        if (host->reboots)
            host_reboot(w, node);
        host_start_at(node, back + world_between(w, 0, LATE_MOST_MS));
    }
    host->phase = HOST_DONE;
}

static void advance(struct fleet *fleet, size_t index)
{
    struct host *host = &fleet->hosts[index];
    struct world *first = fleet->worlds[0];
    if (host->phase == HOST_DUE && first->now >= host->due)
        begin_turn(fleet, index);
    for (unsigned passes = 0; host->phase == HOST_TAKING_TURN && !is_working(host); passes++) {
        if (passes == PASSES_AT_ONCE_MAX) {
            check_fail(first, "termination", "the runs of %s spin", first->nodes[index].name);
            return;
        }
        if (pass_on(fleet, host))
            continue;
        check_budget(fleet, host);
        if (host->together.called_off)
            ask_again(fleet, host);
        else
            stop_servers(fleet, index);
    }
    if (host->phase == HOST_STOPPING && !is_working(host))
        stay_down(fleet, index);
}

/* Has the host of the first cluster's leader been waiting for the broken one, for all this time? */
static bool leader_is_held(const struct fleet *fleet)
{
    const struct world *w = fleet->worlds[0];
    if (!w->leader || !fleet->odd_one)
        return false;
    const struct host *host = &fleet->hosts[w->leader - w->nodes];
    return (host->stops & 1U) && (host->call_offs == 0 || (host->phase == HOST_TAKING_TURN &&
                                                           host->jobs[0]->run.began < MEND_AT / 2));
}

static void mend(struct fleet *fleet)
{
    struct world *w = fleet->worlds[0];
    fleet->mend_at = NEVER;
    world_say(w, NULL, "the operator steps in");
    if (fleet->snag == SNAG_BROKEN && w->flavour->transfers && w->leader_changes == 0 &&
        leader_is_held(fleet))
        check_fail(w, "hand-over", "the leader is held, and has not handed over");
    if (fleet->snag == SNAG_APART && w->leader_changes > APART_CHANGES_MOST)
        check_fail(w, "hand-over", "leadership has changed %u times in a hold", w->leader_changes);
    if (fleet->snag == SNAG_APART)
        FOR_EACH_NODE (node, w)
            node->timers[TIMER_MEND_LINKS] = w->now;
    w->before_stop_fails = false;
    w->error_count = 0;
    for (size_t server = 0; server < fleet->servers; server++)
        fleet->worlds[server]->loss_rate = 0;
    struct request thaw = job_request(GOAL_THAW);
    if (fleet->snag == SNAG_FROZEN)
        job_add(w, JOB_COMMAND, w->nodes, w->now, &thaw);
    FOR_EACH_NODE (node, w)
        if ((fleet->snag == SNAG_FROZEN || fleet->snag == SNAG_STEP) && node->lost_tick)
            check_fail(w, fleet->snag == SNAG_STEP ? "site step" : "freeze", "%s was not held",
                       node->name);
    if (fleet->snag != SNAG_CRASHED)
        return;
    if (w->size == 3 && w->slot.state != SLOT_FREE)
        check_fail(w, "mend", "%s cannot stop, and keeps the slot from whoever mends the cluster",
                   w->slot.record.owner_name);
    host_start_at(fleet->odd_one, w->now);
}

static void resume_lender(struct fleet *fleet)
{
    struct world *w = fleet->worlds[0];
    struct request request = job_request(GOAL_RESUME);
    request.wait_ms = SECONDS(5);
    job_add(w, JOB_COMMAND, fleet->odd_one, w->now + world_between(w, 0, 2000), &request);
    fleet->resumes_lender = false;
    fleet->odd_one = NULL;
}

static bool is_lost(const struct fleet *fleet, const struct node *node)
{
    return fleet->snag == SNAG_LOST && fleet->odd_one &&
           text_equal(node->name, fleet->odd_one->name);
}

static bool is_written_off(const struct fleet *fleet, const struct node *node)
{
    return is_lost(fleet, node) || (fleet->snag == SNAG_CRASHED && node == fleet->odd_one);
}

/* A member that returns as a non-voter is not missed if the one that was written off is back. */
static bool is_stood_in_for(const struct fleet *fleet, const struct node *node)
{
    return fleet->snag == SNAG_CRASHED && fleet->odd_one->available && cluster_serving(node);
}

/* A host that stops only one server may go beside one whose other server is down. */
static void check_fleet(struct fleet *fleet)
{
    struct world *first = fleet->worlds[0];
    unsigned hosts_down = 0;
    for (size_t server = 0; server < fleet->servers; server++) {
        struct world *w = fleet->worlds[server];
        unsigned down = 0;
        FOR_EACH_NODE (node, w) {
            if (node->available || is_written_off(fleet, node) || is_stood_in_for(fleet, node))
                continue;
            down |= node_bit(w, node);
            hosts_down |= stops_all(fleet, (size_t)(node - w->nodes)) ? node_bit(w, node) : 0;
        }
        if (!cluster_has_quorum(w))
            check_fail(first, "hold", "cluster %zu has lost its quorum", server + 1);
        if (w->broken)
            check_fail(first, w->broken, "cluster %zu: %s", server + 1, w->detail);
        if ((down & (down - 1)) || (hosts_down & (hosts_down - 1)))
            check_fail(first, "one at a time", "two hosts are down");
    }
}

/* The host that owns that cluster's slot and has yet to get its turn; NULL if there is none. */
static const struct host *find_waiting_owner(struct fleet *fleet, size_t server)
{
    struct world *w = fleet->worlds[server];
    FOR_EACH_NODE (node, w)
        if (slot_owned_by(&w->slot, node->id) &&
            fleet->hosts[node - w->nodes].phase == HOST_TAKING_TURN)
            return &fleet->hosts[node - w->nodes];
    return NULL;
}

static void check_deadlock(struct fleet *fleet)
{
    const struct host *one = fleet->servers > 1 ? find_waiting_owner(fleet, 0) : NULL;
    const struct host *other = one ? find_waiting_owner(fleet, 1) : NULL;
    if (other && other != one)
        check_fail(fleet->worlds[0], "deadlock",
                   "n%td and n%td each own a slot, and wait for the other", one - fleet->hosts + 1,
                   other - fleet->hosts + 1);
}

static void play_out(struct fleet *fleet)
{
    struct world *first = fleet->worlds[0];
    while (!first->broken) {
        int64_t at = fleet->mend_at;
        struct world *due = NULL;
        for (size_t i = 0; i < first->size; i++)
            at = duration_min(at, fleet->hosts[i].due);
        for (size_t server = 0; server < fleet->servers; server++) {
            int64_t next = world_next(fleet->worlds[server]);
            due = next < at ? fleet->worlds[server] : due;
            at = duration_min(at, next);
        }
        if (at >= HORIZON_MS)
            return;
        for (size_t server = 0; server < fleet->servers; server++)
            fleet->worlds[server]->now = duration_max(fleet->worlds[server]->now, at);
        if (due)
            world_step(due, NEVER);
        else if (at == fleet->mend_at)
            mend(fleet);
        if (fleet->resumes_lender && slot_is_lent(&first->slot))
            resume_lender(fleet);
        for (size_t i = 0; i < first->size; i++)
            advance(fleet, i);
        check_fleet(fleet);
    }
}

static void check_roll_ended(struct fleet *fleet)
{
    struct world *first = fleet->worlds[0];
    for (size_t server = 0; server < fleet->servers; server++) {
        struct world *w = fleet->worlds[server];
        FOR_EACH_NODE (node, w)
            if (fleet->hosts[node - w->nodes].phase != HOST_DONE ||
                (!node->available && !is_lost(fleet, node)))
                check_fail(first, "roll", "%s has not been restarted", node->name);
        if (fleet->snag == SNAG_LOST) {
            if (w->slot.state != SLOT_FREE &&
                !(fleet->odd_one && slot_owned_by(&w->slot, fleet->odd_one->id)))
                check_fail(first, "loan", "a borrower has kept the slot");
        } else if (fleet->snag == SNAG_DRAINED && fleet->odd_one && w == first) {
            if (!slot_owned_by(&w->slot, fleet->odd_one->id) || !slot_is_kind(&w->slot, SLOT_DRAIN))
                check_fail(first, "loan", "%s has lost its drain", fleet->odd_one->name);
        } else if (fleet->snag == SNAG_STAYS_FROZEN && w == first) {
            if (!slot_is_kind(&w->slot, SLOT_FREEZE))
                check_fail(first, "freeze", "the roll does not leave the slot to the freeze");
        } else if (w->slot.state != SLOT_FREE) {
            check_fail(first, "slot freed", "the roll leaves the slot held");
        }
    }
}

static void cut_followers_apart(struct world *w)
{
    FOR_EACH_NODE (from, w)
        FOR_EACH_NODE (to, w)
            if (from != to && from != w->leader && to != w->leader)
                host_cut(w, from, to);
}

static void lay_snag(struct fleet *fleet)
{
    struct world *w = fleet->worlds[0];
    size_t index = (size_t)world_between(w, 0, (int64_t)w->size - 1);
    for (size_t server = 0; server < fleet->servers && fleet->snag == SNAG_LOSSY; server++)
        fleet->worlds[server]->loss_rate = world_chance(w, 500) ? 20 : 100;
    w->full = fleet->snag == SNAG_FULL;
    w->before_stop_fails = fleet->snag == SNAG_STEP;
    if (fleet->snag == SNAG_STEP)
        w->site.before_stop_ms = w->site.after_start_ms = SECONDS(1);
    struct request freeze = job_request(GOAL_FREEZE);
    if (fleet->snag == SNAG_FROZEN || fleet->snag == SNAG_STAYS_FROZEN)
        job_add(w, JOB_COMMAND, &w->nodes[index], 0, &freeze);
    if (fleet->snag == SNAG_ERROR)
        errors_begin(w, world_chance(w, 700) ? NULL : &w->nodes[index],
                     (enum action_type)world_between(w, ACTION_IDENTIFY, ACTION_TRANSFER_CANCEL),
                     NEVER);
    /* A store is full for all members at once, which is SNAG_FULL. One that gets room again in the
     * middle of a roll is among the races in docs/internals/slot.md. */
    if (fleet->snag == SNAG_ERROR && w->errors[0].kind == ERR_NO_SPACE &&
        (w->errors[0].action == ACTION_SLOT_WRITE || w->errors[0].spreads))
        w->errors[0].kind = ERR_UNAVAILABLE;
    if (fleet->snag == SNAG_APART)
        cut_followers_apart(w);
    if (fleet->snag != SNAG_CRASHED && fleet->snag != SNAG_DRAINED)
        return;
    fleet->odd_one = &w->nodes[index];
    fleet->hosts[index] = (struct host){.due = NEVER, .phase = HOST_DONE};
    if (fleet->snag == SNAG_CRASHED) {
        fleet->odd_one->starts_at = NEVER;
        host_fault(w, fleet->odd_one, FAULT_KILL);
    } else {
        struct request request = job_request(GOAL_DRAIN);
        job_add(w, JOB_COMMAND, fleet->odd_one, 0, &request);
        fleet->resumes_lender = world_chance(w, 400);
    }
}

/* The site's steps and the call-offs make a turn longer than a hold that ends. And a host whose
 * hold has run out waits for none of its clusters, where another host may be in its turn. */
static void draw_hosts(struct fleet *fleet)
{
    struct world *w = fleet->worlds[0];
    bool holds = fleet->hold_ms == NEVER;
    bool are_alike = !holds || fleet->servers == 1 || world_chance(w, 500);
    fleet->first = (size_t)world_between(w, 0, (int64_t)fleet->servers - 1);
    fleet->maintenance = world_chance(w, 300);
    fleet->call_off_rate = holds && world_chance(w, 400) ? 40 : 0;
    for (size_t server = 0; server < fleet->servers && holds; server++) {
        fleet->worlds[server]->call_off_rate = fleet->call_off_rate;
        site_draw(fleet->worlds[server]);
    }
    for (size_t i = 0; i < w->size; i++) {
        struct host *host = &fleet->hosts[i];
        host->due = SECONDS(2) + world_between(w, 0, 300);
        host->reboots = world_chance(w, 400);
        host->stops = (1U << fleet->servers) - 1;
        if (!are_alike && !host->reboots && world_chance(w, 600))
            host->stops = 1U << world_between(w, 0, 1);
    }
}

void schedule_fleet(struct world *w, uint64_t seed, FILE *trace, struct tally *tally)
{
    static struct world second;
    struct fleet fleet = {.servers = 1, .worlds = {w, &second}, .mend_at = MEND_AT};
    schedule_draw_world(w, seed, trace, tally);
    fleet.snag =
        (enum snag)world_between(w, 0, w->flavour->autopilot ? SNAG_APART : SNAG_COUNT - 1);
    if (fleet.snag == SNAG_APART && !w->flavour->transfers) /* it cannot be known */
        fleet.snag = SNAG_NONE;
    if (fleet.snag == SNAG_LOST && w->size < 5)
        fleet.snag = SNAG_ERROR;
    fleet.hold_ms = fleet.snag == SNAG_ERROR || fleet.snag == SNAG_BROKEN ||
                            fleet.snag == SNAG_CRASHED || fleet.snag == SNAG_APART ||
                            fleet.snag == SNAG_FROZEN || fleet.snag == SNAG_STEP ||
                            fleet.snag == SNAG_LOSSY
                        ? NEVER
                        : HOLD_MS;
    fleet.clock_offset_ms = world_between(w, 0, MINUTES(1));
    if (world_chance(w, fleet.snag <= SNAG_BROKEN || fleet.snag == SNAG_LOSSY ? 700 : 300)) {
        fleet.servers = 2;
        if (fleet.snag == SNAG_NONE && world_chance(w, 700))
            fleet.hold_ms = NEVER;
        schedule_draw_world(&second, seed + 2, trace, tally); /* as large, and of another kind */
        second.tick += SECOND_TICKS_FROM;
    }
    world_say(w, NULL, "a fleet with %zu servers to a host, and snag %d", fleet.servers,
              fleet.snag);
    draw_hosts(&fleet);
    lay_snag(&fleet);
    play_out(&fleet);
    check_deadlock(&fleet);
    check_roll_ended(&fleet);
    if (fleet.hoarder)
        check_fail(w, "all or none", "%s pauses while it owns a slot", fleet.hoarder->name);
}
