/* Every member is restarted at once, with a new program or configuration. One that is flawed
 * catches up like any other, and must not reach a second member. */
#include "sim.h"

#include <inttypes.h>

#define OWN_SETTLE_MS SECONDS(12)
#define FLAW_LASTS_MS MINUTES(2)
#define ROLL_MS MINUTES(10)
/* A lapse that is shorter than this can fall between two looks of a resume. */
#define STALL_MS SECONDS(6)
/* The others see nothing wrong with a stalled server that autopilot vouches for. One that stalls
 * before its resume can pin the slot is among the races in docs/internals/slot.md. */
#define PIN_MS SECONDS(2)
/* Longer than the allowance, after which a `stop` whose owner is caught up could be taken over. */
#define SLOW_START_MS SECONDS(9)

enum flaw {
    FLAW_NONE,
    FLAW_CRASHES,    /* late, and is started again so soon that no look may find it down */
    FLAW_STAYS_DOWN, /* after a late crash */
    FLAW_STALLS,     /* now and then, as one process */
    FLAW_UNSERVING,  /* it follows the log, and serves nobody or cannot be dialled */
    FLAW_COUNT,
};

struct upgrade {
    enum flaw flaw;
    bool changes; /* the program or the configuration */
    int64_t settle_ms;
    struct node *first;
    long pid;         /* of its process that has last been seen to serve */
    int64_t fails_at; /* NEVER unless that one is to */
};

static int64_t settles_for(const struct upgrade *upgrade)
{
    if (upgrade->settle_ms != SETTLE_IF_CHANGED)
        return upgrade->settle_ms;
    return upgrade->changes ? SETTLE_CHANGED_MS : 0;
}

static void strike(struct world *w, struct upgrade *upgrade)
{
    struct node *node = upgrade->first;
    upgrade->fails_at = NEVER;
    if (upgrade->flaw == FLAW_STALLS) {
        host_fault(w, node, FAULT_BUSY);
        node->timers[TIMER_UNBUSY] = w->now + STALL_MS;
        upgrade->pid = 0;
        return;
    }
    host_fault(w, node, FAULT_KILL);
    host_start_at(node, upgrade->flaw == FLAW_CRASHES ? w->now + 1 : NEVER);
}

/* Follows the first member to go down, and has each of its processes fail in its time. */
static void follow_first(struct world *w, struct upgrade *upgrade)
{
    FOR_EACH_NODE (node, w) {
        if (node->out && !upgrade->first) {
            upgrade->first = node;
            upgrade->pid = node->out_pid;
            node->unserving = upgrade->flaw == FLAW_UNSERVING;
            node->starts_at = world_chance(w, 500) ? w->now + SLOW_START_MS : 0;
        }
        if (upgrade->first && node != upgrade->first && node->signalled)
            check_fail(w, "settling", "%s goes down, and %s has not proved healthy", node->name,
                       upgrade->first->name);
    }
    struct node *first = upgrade->first;
    if (!first || first->pid == upgrade->pid || !first->available || first->busy ||
        upgrade->flaw == FLAW_UNSERVING)
        return;
    upgrade->pid = first->pid;
    upgrade->fails_at = w->now + world_between(w, upgrade->flaw == FLAW_STALLS ? PIN_MS : 0,
                                               settles_for(upgrade) - STALL_MS);
}

static void play_flawed(struct world *w, struct upgrade *upgrade)
{
    while (!w->broken && w->now < FLAW_LASTS_MS) {
        if (!world_step(w, duration_min(upgrade->fails_at, FLAW_LASTS_MS))) {
            w->now = duration_min(upgrade->fails_at, FLAW_LASTS_MS);
            if (w->now == upgrade->fails_at)
                strike(w, upgrade);
        }
        follow_first(w, upgrade);
    }
    world_say(w, NULL, "the flaw is mended");
    if (!upgrade->first)
        return;
    upgrade->first->unserving = false;
    if (!upgrade->first->pid)
        host_start_at(upgrade->first, w->now);
}

static void restart_all(struct world *w, const struct upgrade *upgrade)
{
    bool guards = world_chance(w, 400);
    w->settle_ms = upgrade->settle_ms;
    FOR_EACH_NODE (node, w) {
        struct request request = job_request(guards ? GOAL_DRAIN : GOAL_STOP);
        request.kind = guards ? RUN_GUARD : RUN_STOP_EVENT;
        request.wait_ms = guards ? ROLL_MS : SECONDS(3);
        request.hold_ms = guards ? 0 : NEVER;
        node->installed += upgrade->changes;
        struct job *job = job_add(w, guards ? JOB_DRAIN : JOB_STOP_EVENT, node,
                                  world_between(w, 0, 300), &request);
        job->restarts = 1;
        job->resume_wait_ms = ROLL_MS;
    }
}

void schedule_upgrade(struct world *w, uint64_t seed, FILE *trace, struct tally *tally)
{
    schedule_draw_world(w, seed, trace, tally);
    w->leaves_on_terminate = w->leaves_on_interrupt = w->removes_dead = false;
    struct upgrade upgrade = {.flaw = (enum flaw)world_between(w, 0, FLAW_COUNT - 1),
                              .settle_ms = world_chance(w, 300) ? OWN_SETTLE_MS : SETTLE_IF_CHANGED,
                              .fails_at = NEVER};
    upgrade.changes =
        (upgrade.flaw != FLAW_NONE && upgrade.flaw != FLAW_UNSERVING) || world_chance(w, 500);
    world_say(w, NULL, "an upgrade with flaw %d, which is to settle for %" PRId64 " ms",
              upgrade.flaw, settles_for(&upgrade));
    restart_all(w, &upgrade);
    if (upgrade.flaw != FLAW_NONE)
        play_flawed(w, &upgrade);
    while (world_step(w, ROLL_MS))
        continue;
    FOR_EACH_NODE (node, w)
        if (!node->started_tick || !node->available)
            check_fail(w, "roll", "%s has not been restarted", node->name);
    if (w->slot.state != SLOT_FREE)
        check_fail(w, "slot freed", "the roll leaves the slot held");
    if (upgrade.flaw == FLAW_NONE && settles_for(&upgrade) == 0 && w->now >= SETTLE_CHANGED_MS)
        check_fail(w, "roll", "nothing has changed, and the roll takes %" PRId64 " ms", w->now);
}
