/* Every host restarts or reboots at once, and stays down for longer than --wait. A host has one
 * server or two, and each cluster is a world of its own. The worlds share a clock. */
#include "sim.h"

#define SERVERS_MAX 2
#define WAIT_MS SECONDS(3)
#define DOWN_MOST_MS SECONDS(15)
#define LATE_MOST_MS SECONDS(8)   /* by which one server may start after its host's other */
#define OTHERS_MOST_MS SECONDS(8) /* that its other services take to stop, after the gate */
/* Outlasts one turn, and not two long ones. */
#define HOLD_MS (OTHERS_MOST_MS + DOWN_MOST_MS + LATE_MOST_MS + SECONDS(10))
#define MEND_AT SECONDS(60)
#define APART_CHANGES_MOST 10 /* a step-down or two, and three tries there and back */
#define HORIZON_MS MINUTES(10)

enum snag {
    SNAG_NONE,
    SNAG_BROKEN,       /* the first host to go down stays down until it is mended */
    SNAG_CRASHED,      /* one server is down from the start, and owns no slot */
    SNAG_DRAINED,      /* one server was drained and forgotten */
    SNAG_FROZEN,       /* a freeze lasts until the operator steps in */
    SNAG_STAYS_FROZEN, /* or for longer than the holds */
    SNAG_STEP,         /* --before-stop fails until it is mended */
    SNAG_ERROR,        /* one action fails, on one member or on all, until that is mended */
    SNAG_LOST,         /* of five, the first to go never returns, and the holds run out */
    SNAG_APART,        /* the followers reach the leader and not each other, until that is mended */
    SNAG_FULL,         /* the store takes no new value */
    SNAG_COUNT,
};

struct host {
    int64_t due;
    bool reboots;
    size_t first;  /* the server whose turn it takes first */
    size_t stages; /* that it has begun: each run of its gate, and then its stop events */
    struct job *jobs[SERVERS_MAX];
    bool going;
    bool done;
};

struct fleet {
    size_t servers;
    struct world *worlds[SERVERS_MAX];
    struct host hosts[NODES_MAX];
    enum snag snag;
    struct node *odd_one; /* whom the snag befell, in the first world */
    int64_t mend_at;
    int64_t hold_ms;
    int64_t clock_offset_ms;
    bool resumes_lender;
};

static struct job *add_stop_event(struct fleet *fleet, size_t server, size_t index)
{
    struct world *w = fleet->worlds[server];
    struct request request = job_request(GOAL_STOP);
    request.wait_ms = fleet->snag == SNAG_FULL ? MINUTES(5) : WAIT_MS;
    request.hold_ms = fleet->hold_ms;
    request.clock_offset_ms = fleet->clock_offset_ms + world_between(w, 0, 1000);
    return job_add(w, JOB_STOP_EVENT, &w->nodes[index], w->now, &request);
}

/* As src/run/gate.c does: each server in order, and then all but the last again. */
static void run_gate(struct fleet *fleet, size_t index)
{
    struct host *host = &fleet->hosts[index];
    struct job *job = add_stop_event(fleet, (host->first + host->stages) % fleet->servers, index);
    job->request.policy = POLICY_KEEP;
    job->request.extent = host->stages + 1 < fleet->servers ? EXTENT_SLOT : EXTENT_GATE;
    host->jobs[0] = job;
}

static void stop_servers(struct fleet *fleet, size_t index)
{
    struct host *host = &fleet->hosts[index];
    int64_t pause_ms = world_between(fleet->worlds[0], 0, host->reboots ? OTHERS_MOST_MS : 0);
    host->going = true;
    for (size_t server = 0; server < fleet->servers; server++) {
        host->jobs[server] = add_stop_event(fleet, server, index);
        host->jobs[server]->wake += pause_ms;
        fleet->worlds[server]->nodes[index].starts_at = NEVER;
    }
}

static void stay_down(struct fleet *fleet, size_t index)
{
    struct world *first = fleet->worlds[0];
    int64_t back = first->now + world_between(first, WAIT_MS, DOWN_MOST_MS);
    if (fleet->snag == SNAG_BROKEN && !fleet->odd_one) {
        fleet->odd_one = &first->nodes[index];
        back = MEND_AT + 1;
    }
    if (fleet->snag == SNAG_LOST && !fleet->odd_one) {
        fleet->odd_one = &first->nodes[index];
        back = NEVER;
    }
    for (size_t server = 0; server < fleet->servers; server++) {
        struct world *w = fleet->worlds[server];
        struct node *node = &w->nodes[index];
        if (fleet->hosts[index].reboots)
            host_reboot(w, node);
        host_start_at(node, back + world_between(w, 0, LATE_MOST_MS));
    }
    fleet->hosts[index].done = true;
}

static void advance(struct fleet *fleet, size_t index)
{
    struct host *host = &fleet->hosts[index];
    if (host->done || (host->due != NEVER && fleet->worlds[0]->now < host->due))
        return;
    host->due = NEVER;
    for (size_t server = 0; server < SERVERS_MAX; server++)
        if (host->jobs[server] && host->jobs[server]->phase != JOB_OVER)
            return;
    if (host->going)
        stay_down(fleet, index);
    else if (host->reboots && host->stages < 2 * fleet->servers - 1)
        run_gate(fleet, index);
    else
        stop_servers(fleet, index);
    host->stages++;
}

static void mend(struct fleet *fleet)
{
    struct world *w = fleet->worlds[0];
    fleet->mend_at = NEVER;
    world_say(w, NULL, "the operator steps in");
    if (fleet->snag == SNAG_BROKEN && w->flavour->transfers && w->leader_changes == 0)
        check_fail(w, "hand-over", "the leader is held, and has not handed over");
    if (fleet->snag == SNAG_APART && w->leader_changes > APART_CHANGES_MOST)
        check_fail(w, "hand-over", "leadership has changed %u times in a hold", w->leader_changes);
    if (fleet->snag == SNAG_APART)
        FOR_EACH_NODE (node, w)
            node->timers[TIMER_MEND_LINKS] = w->now;
    w->before_stop_fails = false;
    w->error_count = 0;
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

static bool is_written_off(const struct fleet *fleet, const struct node *node)
{
    return (fleet->snag == SNAG_CRASHED || fleet->snag == SNAG_LOST) && node == fleet->odd_one;
}

/* A member that returns as a non-voter is not missed if the one that was written off is back. */
static bool is_stood_in_for(const struct fleet *fleet, const struct node *node)
{
    return fleet->snag == SNAG_CRASHED && fleet->odd_one->available && cluster_serving(node);
}

static void check_fleet(struct fleet *fleet)
{
    struct world *first = fleet->worlds[0];
    unsigned down = 0;
    for (size_t server = 0; server < fleet->servers; server++) {
        struct world *w = fleet->worlds[server];
        FOR_EACH_NODE (node, w)
            if (!node->available && !is_written_off(fleet, node) && !is_stood_in_for(fleet, node))
                down |= node_bit(w, node);
        if (!cluster_has_quorum(w))
            check_fail(first, "hold", "cluster %zu has lost its quorum", server + 1);
        if (w->broken)
            check_fail(first, w->broken, "cluster %zu: %s", server + 1, w->detail);
    }
    if (down & (down - 1))
        check_fail(first, "one at a time", "two hosts are down");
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
            if (!fleet->hosts[node - w->nodes].done ||
                (!node->available && !(fleet->snag == SNAG_LOST && node == fleet->odd_one)))
                check_fail(first, "roll", "%s has not been restarted", node->name);
        if (fleet->snag == SNAG_LOST) {
            if (w->slot.state != SLOT_FREE && !slot_owned_by(&w->slot, fleet->odd_one->id))
                check_fail(first, "loan", "a borrower has kept the slot");
        } else if (fleet->snag == SNAG_DRAINED && fleet->odd_one) {
            if (!slot_owned_by(&w->slot, fleet->odd_one->id) || !slot_is_kind(&w->slot, SLOT_DRAIN))
                check_fail(first, "loan", "%s has lost its drain", fleet->odd_one->name);
        } else if (fleet->snag == SNAG_STAYS_FROZEN) {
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
     * middle of a roll is among the limits in docs/guarantees.md. */
    if (fleet->snag == SNAG_ERROR && w->errors[0].kind == ERR_NO_SPACE &&
        (w->errors[0].action == ACTION_SLOT_WRITE || w->errors[0].spreads))
        w->errors[0].kind = ERR_UNAVAILABLE;
    if (fleet->snag == SNAG_APART)
        cut_followers_apart(w);
    if (fleet->snag != SNAG_CRASHED && fleet->snag != SNAG_DRAINED)
        return;
    fleet->odd_one = &w->nodes[index];
    fleet->hosts[index] = (struct host){.due = NEVER, .done = true};
    if (fleet->snag == SNAG_CRASHED) {
        fleet->odd_one->starts_at = NEVER;
        host_fault(w, fleet->odd_one, FAULT_KILL);
    } else {
        struct request request = job_request(GOAL_DRAIN);
        job_add(w, JOB_COMMAND, fleet->odd_one, 0, &request);
        fleet->resumes_lender = world_chance(w, 400);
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
                            fleet.snag == SNAG_FROZEN || fleet.snag == SNAG_STEP
                        ? NEVER
                        : HOLD_MS;
    fleet.clock_offset_ms = world_between(w, 0, MINUTES(1));
    if (fleet.snag <= SNAG_BROKEN && world_chance(w, 400)) {
        fleet.servers = 2;
        fleet.hold_ms = NEVER;
        schedule_draw_world(&second, seed + 2, trace, tally); /* as large, and of another kind */
    }
    world_say(w, NULL, "a fleet with %zu servers to a host, and snag %d", fleet.servers,
              fleet.snag);
    for (size_t i = 0; i < w->size; i++) {
        struct host *host = &fleet.hosts[i];
        host->due = SECONDS(2) + world_between(w, 0, 300);
        host->reboots = fleet.servers > 1 || world_chance(w, 500);
        host->first = RULE(GATE_KEEPS_ORDER) ? 0 : i % fleet.servers;
    }
    lay_snag(&fleet);
    play_out(&fleet);
    check_roll_ended(&fleet);
}
