/* Draws a schedule from a seed, plays it, and then sees that the cluster comes to rest. */
#include "sim.h"

#include <inttypes.h>

#define HORIZON_MS MINUTES(5)

#define ONE_OF(w, ...)                                                                             \
    ((const int[]){__VA_ARGS__})[world_between(                                                    \
        w, 0, (int64_t)(sizeof((const int[]){__VA_ARGS__}) / sizeof(int)) - 1)]

static struct node *any_node(struct world *w)
{
    return &w->nodes[world_between(w, 0, (int64_t)w->size - 1)];
}

static struct request draw_request(struct world *w, enum goal goal)
{
    struct request request = job_request(goal);
    request.wait_ms = ONE_OF(w, 0, 2000, 8000, 20000);
    request.timeout_ms = ONE_OF(w, 2000, 3000, 5000);
    request.kill_after_ms = ONE_OF(w, 1000, 2000);
    request.policy = (enum policy)ONE_OF(w, POLICY_AUTO, POLICY_AUTO, POLICY_AUTO, POLICY_KEEP,
                                         POLICY_KEEP, POLICY_LEAVE, POLICY_LEAVE_ON_POWEROFF);
    request.stop_signal = (enum stop_signal)ONE_OF(w, SIGNAL_TERMINATE, SIGNAL_INTERRUPT);
    request.min_voters = (size_t)ONE_OF(w, 1, 2, 2, 2, 3);
    request.force = world_chance(w, 30);
    request.ignore_freeze = world_chance(w, 100);
    request.maintenance = w->flavour->autopilot && world_chance(w, 150);
    text_format(request.reason, sizeof request.reason, "job %zu", w->job_count);
    return request;
}

static void plan_stop_event(struct world *w, struct node *node, int64_t at)
{
    struct request request = draw_request(w, GOAL_STOP);
    bool reboots = world_chance(w, 300);
    request.kind = reboots && world_chance(w, 500) ? RUN_POWEROFF : RUN_STOP_EVENT;
    request.ignore_freeze = false;
    request.extent = world_chance(w, 150) ? EXTENT_NO_SIGNAL : EXTENT_ALL;
    request.hold_ms = request.kind == RUN_POWEROFF ? 0 : ONE_OF(w, 0, 0, 4000, 20000);
    job_add(w, JOB_STOP_EVENT, node, at, &request)->reboots = reboots;
}

static void plan_drain(struct world *w, struct node *node, int64_t at)
{
    struct request request = draw_request(w, GOAL_DRAIN);
    request.kind = world_chance(w, 500) ? RUN_GUARD : RUN_COMMAND;
    request.dry_run = world_chance(w, 20);
    struct job *job = job_add(w, JOB_DRAIN, node, at, &request);
    job->repeats = request.kind != RUN_GUARD && world_chance(w, 300);
    job->restarts = (unsigned)ONE_OF(w, 0, 1, 1, 1, 2, 2);
    job->reboots = world_chance(w, 200);
}

static void plan_command(struct world *w, struct node *node, int64_t at)
{
    enum goal goal =
        (enum goal)ONE_OF(w, GOAL_STOP, GOAL_STOP, GOAL_STOP, GOAL_STOP, GOAL_STOP, GOAL_STOP,
                          GOAL_LEAVE, GOAL_LEAVE, GOAL_LEAVE, GOAL_RESUME, GOAL_RESUME, GOAL_RESUME,
                          GOAL_STEP_DOWN, GOAL_SHUTDOWN, GOAL_UNLOCK, GOAL_HANDOVER);
    struct request request = draw_request(w, goal);
    request.dry_run = goal != GOAL_STEP_DOWN && world_chance(w, 40);
    request.snapshot = goal == GOAL_LEAVE && world_chance(w, 200);
    request.expect_voters = world_chance(w, 50) && !request.force ? w->size : 0;
    if (world_chance(w, 100))
        text_copy(request.to, sizeof request.to, any_node(w)->name);
    struct job *job = job_add(w, JOB_COMMAND, node, at, &request);
    job->names_no_process = goal == GOAL_LEAVE && world_chance(w, 300);
    job->repeats = world_chance(w, 300);
}

/* `suspect` is the member that is likeliest to be down. */
static void plan_evict(struct world *w, const struct node *suspect, int64_t at)
{
    struct request request = draw_request(w, GOAL_EVICT);
    request.dry_run = world_chance(w, 40);
    request.evicted_before = true;
    if (world_chance(w, 600))
        text_copy(request.evictee, sizeof request.evictee,
                  (world_chance(w, 700) ? suspect : any_node(w))->name);
    struct job *job = job_add(w, JOB_COMMAND, any_node(w), at, &request);
    job->names_no_process = true;
    job->repeats = (unsigned)ONE_OF(w, 0, 1, 3);
}

static void plan_freeze(struct world *w, int64_t at)
{
    struct request freeze = draw_request(w, GOAL_FREEZE);
    struct request thaw = draw_request(w, GOAL_THAW);
    freeze.freeze_ms = ONE_OF(w, 0, 0, 3000, 15000);
    freeze.dry_run = world_chance(w, 40);
    job_add(w, JOB_COMMAND, any_node(w), at, &freeze);
    if (world_chance(w, 600))
        job_add(w, JOB_COMMAND, any_node(w), at + world_between(w, 0, 12000), &thaw);
}

/* Jobs come in bursts and favour one member, since that is where the races are. */
static void plan(struct world *w)
{
    struct node *favourite = any_node(w);
    int64_t spread = ONE_OF(w, 30, 500, 2000, 6000);
    int64_t at = 0;
    for (int64_t count = world_between(w, 2, 6); count > 0; count--) {
        struct node *node = world_chance(w, 400) ? favourite : any_node(w);
        int64_t kind = world_between(w, 0, 9);
        at += world_between(w, 0, spread);
        if (kind < 3)
            plan_stop_event(w, node, at);
        else if (kind < 6)
            plan_drain(w, node, at);
        else
            plan_command(w, node, at);
    }

    w->fault_count = (size_t)ONE_OF(w, 0, 0, 1, 1, 2, 2, 3, 4, FAULTS_MAX);
    for (size_t i = 0; i < w->fault_count; i++) {
        w->faults[i].at = world_between(w, 0, at + 3000);
        w->faults[i].kind = (enum fault_kind)world_between(w, 0, FAULT_COUNT - 1);
        if (w->faults[i].kind >= FAULT_CLOSED_PORT && world_chance(w, 500))
            w->faults[i].at = 0; /* such faults go unnoticed for long */
        w->faults[i].node = world_chance(w, 300) ? favourite : any_node(w);
        if (world_chance(w, 150))
            plan_evict(w, w->faults[i].node, w->faults[i].at + world_between(w, 0, 300));
    }
    while (world_chance(w, 130) && w->job_count < JOBS_MAX / 2)
        plan_freeze(w, world_between(w, 0, at + 2000));
    if (world_chance(w, 200))
        plan_evict(w, favourite, world_between(w, 0, at + 4000));
}

void schedule_draw_world(struct world *w, uint64_t seed, FILE *trace, struct tally *tally)
{
    world_init(w, seed, (enum flavour_name)(seed / 2 % FLAVOUR_COUNT), seed % 2 ? 5 : 3, tally);
    w->trace = trace;
    w->leader = any_node(w);
    if (w->flavour->autopilot) {
        w->leaves_on_terminate = world_chance(w, 250);
        w->leaves_on_interrupt = world_chance(w, 250);
        w->removes_dead = world_chance(w, 600);
        w->has_peers = world_chance(w, 600);
        w->stale_ms = ONE_OF(w, 300, 1000, 6000);
    }
    cluster_update(w);
    world_say(w, NULL, "seed %" PRIu64 ": %zu members of %s, %s leads%s%s%s%s", seed, w->size,
              w->flavour->capabilities.product, w->leader->name,
              w->leaves_on_terminate ? ", SIGTERM leaves" : "",
              w->leaves_on_interrupt ? ", SIGINT leaves" : "",
              w->removes_dead ? ", dead servers are removed" : "",
              w->has_peers ? "" : ", no peers are known");
}

/* Runs until all is still. Only the automatic resume may go on for ever. */
static void run_out(struct world *w)
{
    int64_t end = w->now + HORIZON_MS;
    while (world_step(w, end))
        continue;
    FOR_EACH_JOB (job, w) {
        if (job->phase != JOB_OVER && job->kind != JOB_AUTOMATIC_RESUME)
            check_fail(w, "termination", "%s on %s never ends", job->run.request.run_id,
                       job->node->name);
    }
}

static const struct outcome *command(struct world *w, struct node *node, struct request request)
{
    struct job *job = job_add(w, JOB_COMMAND, node, w->now, &request);
    job->names_no_process = true;
    run_out(w);
    return &job->run.seq.outcome;
}

/* With no help from an operator, a member that has been restarted gives its `stop` back. */
static void check_automatic_resume(struct world *w)
{
    struct node *owner = cluster_find(w, w->slot.record.owner_id);
    if (slot_is_kind(&w->slot, SLOT_STOP) && owner && owner->available &&
        owner->started_tick > w->slot_tick && !owner->resume_crashed)
        check_fail(w, "slot freed", "%s is back, and still owns the slot", owner->name);
}

/* An operator finishes what was begun: each member is resumed, and each decommission repeated. */
static void tidy_up(struct world *w)
{
    FOR_EACH_NODE (node, w)
        if (slot_is_frozen(&w->slot) && node->available)
            command(w, node, job_request(GOAL_THAW));
    for (int retired = 0; retired < 2;
         retired++) { /* a resume may give a retired one its loan back */
        struct request request = job_request(retired ? GOAL_LEAVE : GOAL_RESUME);
        request.wait_ms = SECONDS(5);
        FOR_EACH_NODE (node, w)
            if (node->retired == retired && (retired ? slot_owned_by(&w->slot, node->id)
                                                     : w->slot.state != SLOT_FREE || !node->voter))
                command(w, node, request);
    }
}

/* All that a resume may leave behind is a `stop` or `leave` whose run died, which then lapses. */
static void check_slot_is_freed(struct world *w)
{
    struct node *next = NULL;
    bool shrunk = false; /* under the owner, so that its count of voters cannot be made up */
    FOR_EACH_NODE (node, w) {
        if (slot_owned_by(&w->slot, node->id))
            continue;
        next = node->available ? node : next;
        /* Or just before its turn: a count that two runs rely on is not lowered. */
        shrunk |= node->retired && (node->removed_tick > w->epoch_tick ||
                                    (w->slot_shared && w->slot.record.voters == w->size));
    }
    if (w->slot.state == SLOT_FREE || !next || cluster_voters(w) < 2)
        return;
    struct node *owner = cluster_find(w, w->slot.record.owner_id);
    if (!owner && shrunk)
        return;
    if (owner && owner->available && w->slot.record.mark.pid != owner->pid)
        check_fail(w, "slot freed", "%s is resumed, and still owns the slot", owner->name);
    command(w, next, job_request(GOAL_DRAIN));
    command(w, next, job_request(GOAL_RESUME));
    if (w->slot.state != SLOT_FREE)
        check_fail(w, "slot freed", "%s owns the slot for ever", w->slot.record.owner_name);
}

void schedule_mixed(struct world *w, uint64_t seed, FILE *trace, struct tally *tally)
{
    schedule_draw_world(w, seed, trace, tally);
    w->gentle = false;
    w->loss_rate = (unsigned)ONE_OF(w, 0, 0, 20, 100);
    w->mishap_rate = (unsigned)ONE_OF(w, 0, 15, 50);
    w->error_rate = (unsigned)ONE_OF(w, 0, 0, 15, 60);
    w->full = !w->flavour->autopilot && world_chance(w, 10);
    w->settle_ms = ONE_OF(w, 0, 0, 0, SETTLE_IF_CHANGED, 2500);
    site_draw(w);
    plan(w);
    run_out(w);

    world_say(w, NULL, "the faults cease");
    w->loss_rate = w->mishap_rate = w->error_rate = 0;
    w->error_count = 0;
    w->gentle = w->has_peers = true;
    w->full = false;
    run_out(w);
    if (!w->leader) /* members that are gone for good have taken the quorum with them */
        return;
    check_automatic_resume(w);
    tidy_up(w);
    check_slot_is_freed(w);
}

static void roll_one_by_one(struct world *w)
{
    struct request request = job_request(GOAL_DRAIN);
    unsigned done = 0;
    for (size_t i = 0; i < w->size; i++) {
        struct node *node = any_node(w);
        while (done & node_bit(w, node))
            node = any_node(w);
        done |= node_bit(w, node);
        job_add(w, JOB_DRAIN, node, w->now, &request)->restarts = 1;
        run_out(w);
    }
    if (w->flavour->transfers && w->leader_changes > 2)
        check_fail(w, "two changes of leader", "the roll costs %u", w->leader_changes);
}

static void roll_at_once(struct world *w)
{
    FOR_EACH_NODE (node, w) {
        struct request request = job_request(GOAL_DRAIN);
        request.kind = RUN_GUARD;
        request.wait_ms = MINUTES(2);
        job_add(w, JOB_DRAIN, node, world_between(w, 0, 300), &request)->restarts = 1;
    }
    run_out(w);
    if ((w->flavour->transfers || w->flavour->capabilities.hands_over_on_signal) &&
        w->leader_changes != 1)
        check_fail(w, "one change of leader", "the roll costs %u", w->leader_changes);
}

void schedule_roll(struct world *w, uint64_t seed, FILE *trace, struct tally *tally)
{
    schedule_draw_world(w, seed, trace, tally);
    w->leaves_on_terminate = w->leaves_on_interrupt = w->removes_dead = false;
    site_draw(w);
    if (world_chance(w, 500))
        roll_one_by_one(w);
    else
        roll_at_once(w);
    FOR_EACH_NODE (node, w)
        if (!node->started_tick || !node->available)
            check_fail(w, "roll", "%s has not been restarted", node->name);
    if (w->slot.state != SLOT_FREE)
        check_fail(w, "slot freed", "the roll leaves the slot held");
}
