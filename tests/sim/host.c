/* The life of a server's process and of its host, and what can go wrong with them. */
#include "sim.h"

/* A signalled server serves for less than the shortest --kill-after. It may take longer to exit. */
#define SERVES_ON_MS 900
#define STUBBORN_MS SECONDS(12)

static void set_timer(struct world *w, struct node *node, enum node_timer timer, int64_t least,
                      int64_t most)
{
    node->timers[timer] = w->now + world_between(w, least, most);
}

static int64_t outage_ms(struct world *w)
{
    return world_between(w, 20, !w->gentle && world_chance(w, 300) ? SECONDS(12) : SECONDS(1));
}

static void lag(struct world *w, struct node *node, int64_t most)
{
    node->lagging = true;
    set_timer(w, node, TIMER_CATCH_UP, 1, most);
}

static void end_process(struct world *w, struct node *node)
{
    if (node->pid)
        world_say(w, node, "pid %ld is gone", node->pid);
    node->pid = 0;
    node->listening = node->signalled = node->frozen = node->busy = false;
    for (int timer = TIMER_LISTEN; timer <= TIMER_THAW; timer++)
        node->timers[timer] = NEVER;
    node->timers[TIMER_START] = w->now + outage_ms(w);
    FOR_EACH_JOB (job, w)
        if (job->node == node && job->run.active && job->run.phase == CALL_AT_SERVER &&
            job->run.seq.action.type == ACTION_AWAIT_EXIT)
            job->wake = w->now;
}

static bool is_being_stopped(struct world *w, const struct node *node)
{
    FOR_EACH_JOB (job, w)
        if (job->node == node && job->run.active && job->run.signalled)
            return true;
    return false;
}

static void start_process(struct world *w, struct node *node)
{
    if (w->now < node->starts_at) {
        node->timers[TIMER_START] = node->starts_at;
        return;
    }
    node->host_down = false;
    if (node->retired || node->pid)
        return;
    if (is_being_stopped(w, node)) {
        set_timer(w, node, TIMER_START, 200, 400);
        return;
    }
    if (!node->member && !w->flavour->autopilot) {
        set_timer(w, node, TIMER_REPLACE, 100, 3000);
        return;
    }
    node->pid = ++w->last_pid;
    node->has_left = node->resume_crashed = false;
    node->running = node->installed;
    node->started_tick = w->tick;
    node->lagging = true;
    world_say(w, node, "starts as pid %ld", node->pid);
    /* A person may have to unseal it. */
    set_timer(w, node, TIMER_LISTEN, 1, w->flavour->seals ? outage_ms(w) : 200);

    FOR_EACH_JOB (job, w)
        if (job->node == node && job->kind == JOB_AUTOMATIC_RESUME)
            job_abandon(job);
    struct request resume = job_request(GOAL_RESUME);
    resume.kind = RUN_START;
    resume.wait_ms = SECONDS(3);
    job_add(w, JOB_AUTOMATIC_RESUME, node, w->now + world_between(w, 0, 300), &resume);
}

/* An operator evicts it if need be, and brings up a new server with a new id in its place. */
static void replace(struct world *w, struct node *node)
{
    if (!w->leader || node->pid) {
        set_timer(w, node, TIMER_REPLACE, 1000, 2000);
        return;
    }
    if (node->member) {
        cluster_remove(w, node);
        set_timer(w, node, TIMER_REPLACE, 100, 5000);
        return;
    }
    FOR_EACH_JOB (job, w)
        if (job->node == node && job->phase != JOB_DUE)
            job_abandon(job);
    text_format(node->id, sizeof node->id, "%s.%u", node->name, ++node->generation);
    world_say(w, node, "is replaced by %s", node->id);
    node->boot++;
    node->retired = node->maintenance = false;
    node->member = true;
    node->index = 0;
    node->copy = (struct slot){0};
    cluster_commit(w, NULL);
    start_process(w, node);
}

bool host_signal_leaves(const struct world *w, enum stop_signal signal)
{
    return signal == SIGNAL_TERMINATE ? w->leaves_on_terminate
                                      : signal == SIGNAL_INTERRUPT && w->leaves_on_interrupt;
}

void host_signal(struct world *w, struct node *node, enum stop_signal signal)
{
    static const char *const NAMES[] = {"SIGTERM", "SIGINT", "SIGKILL"};
    bool again = node->signalled;
    world_say(w, node, "pid %ld gets %s", node->pid, NAMES[signal]);
    node->signalled = true;
    if (signal == SIGNAL_KILL) {
        node->timers[TIMER_EXIT] =
            duration_min(node->timers[TIMER_EXIT], w->now + world_between(w, 1, 50));
    } else if (!again) {
        int64_t serves = world_between(w, 2, world_chance(w, 500) ? SERVES_ON_MS : 50);
        bool stubborn = node->frozen || (!w->gentle && world_chance(w, 100));
        if (host_signal_leaves(w, signal))
            set_timer(w, node, TIMER_LEAVE, 1, serves - 1);
        node->timers[TIMER_CLOSE] = w->now + serves;
        node->timers[TIMER_EXIT] = w->now + serves + (stubborn ? STUBBORN_MS : 20);
    }
    cluster_update(w);
}

void host_reboot(struct world *w, struct node *node)
{
    world_say(w, node, "the host goes down");
    FOR_EACH_JOB (job, w)
        if (job->node == node && (job->run.active || job->locked))
            job_abandon(job);
    end_process(w, node);
    node->host_down = true;
    node->boot++;
    node->drain_voided_tick = w->tick; /* the automatic resume ends a drain after a reboot */
    cluster_update(w);
}

void host_start_at(struct node *node, int64_t at)
{
    node->starts_at = node->timers[TIMER_START] = at;
}

static bool can_lose_for_good(struct world *w)
{
    size_t sound = 0;
    FOR_EACH_NODE (node, w)
        sound += node->voter && !node->retired;
    return sound == w->size && w->slot.state == SLOT_OWNED;
}

void host_cut(struct world *w, struct node *from, struct node *to)
{
    world_say(w, from, "cannot call %s", to->name);
    if (!from->cannot_call[to - w->nodes])
        from->cannot_call[to - w->nodes] = w->tick;
}

static void cut_some_links(struct world *w, struct node *node, bool both_ways)
{
    FOR_EACH_NODE (other, w) {
        if (other == node || !world_chance(w, other == w->leader ? 250 : 750))
            continue;
        host_cut(w, node, other);
        if (both_ways)
            host_cut(w, other, node);
    }
    set_timer(w, node, TIMER_MEND_LINKS, SECONDS(1), SECONDS(20));
}

static void mend_links(struct world *w, struct node *node)
{
    world_say(w, node, "its links are mended");
    FOR_EACH_NODE (other, w)
        node->cannot_call[other - w->nodes] = other->cannot_call[node - w->nodes] = 0;
}

void host_fault(struct world *w, struct node *node, enum fault_kind kind)
{
    static const char *const NAMES[] = {
        [FAULT_KILL] = "the server crashes",
        [FAULT_FREEZE] = "the server freezes",
        [FAULT_CUT_OFF] = "the host is cut off",
        [FAULT_LAG] = "the server falls behind",
        [FAULT_REBOOT] = "the power fails",
        [FAULT_ELECTION] = "an election breaks out",
        [FAULT_DESTROY] = "the slot's holder is destroyed",
        [FAULT_BUSY] = "the server is too busy for its clients",
        [FAULT_CLOSED_PORT] = "a firewall closes the client port",
        [FAULT_PARTIAL] = "a partial partition",
        [FAULT_ONE_WAY] = "a one-way partition",
    };
    if (kind == FAULT_DESTROY)
        node = can_lose_for_good(w) ? cluster_find(w, w->slot.record.owner_id) : NULL;
    if (!node || (!node->listening && kind <= FAULT_LAG))
        return;
    w->tally->faults++;
    world_say(w, node, "FAULT: %s", NAMES[kind]);
    switch (kind) {
    case FAULT_KILL:
        end_process(w, node);
        break;
    case FAULT_FREEZE:
        node->frozen = true;
        node->timers[TIMER_THAW] = w->now + outage_ms(w);
        break;
    case FAULT_CUT_OFF:
        node->cut_off = true;
        node->timers[TIMER_RECONNECT] = w->now + outage_ms(w);
        break;
    case FAULT_LAG:
        lag(w, node, outage_ms(w));
        break;
    case FAULT_DESTROY:
        node->retired = true;
        set_timer(w, node, TIMER_REPLACE, 500, 5000);
        host_reboot(w, node);
        break;
    case FAULT_BUSY:
        node->busy = true;
        set_timer(w, node, TIMER_UNBUSY, 500, SECONDS(12));
        break;
    case FAULT_CLOSED_PORT:
        node->port_closed = true;
        set_timer(w, node, TIMER_OPEN_PORT, 500, SECONDS(12));
        break;
    case FAULT_PARTIAL:
    case FAULT_ONE_WAY:
        cut_some_links(w, node, kind == FAULT_PARTIAL);
        break;
    case FAULT_REBOOT:
        host_reboot(w, node);
        break;
    case FAULT_ELECTION:
    case FAULT_COUNT:
        w->leader = NULL;
        break;
    }
    cluster_update(w);
}

void host_timer(struct world *w, struct node *node, enum node_timer timer)
{
    switch (timer) {
    case TIMER_START:
        start_process(w, node);
        break;
    case TIMER_LISTEN:
        node->listening = true;
        lag(w, node, w->gentle ? 300 : 1500);
        break;
    case TIMER_CATCH_UP:
        world_say(w, node, "has caught up");
        node->lagging = false;
        break;
    case TIMER_LEAVE:
        node->has_left = true;
        if (node->in_contact && cluster_voters(w) > 1)
            cluster_remove(w, node);
        break;
    case TIMER_CLOSE:
        if (w->leader == node && w->flavour->capabilities.hands_over_on_signal)
            cluster_step_down(w);
        node->listening = false;
        node->timers[TIMER_LISTEN] = NEVER;
        break;
    case TIMER_EXIT:
        end_process(w, node);
        break;
    case TIMER_THAW:
        node->frozen = false;
        lag(w, node, 300);
        break;
    case TIMER_RECONNECT:
        node->cut_off = false;
        lag(w, node, 300);
        break;
    case TIMER_MEND_LINKS:
        mend_links(w, node);
        break;
    case TIMER_OPEN_PORT:
        node->port_closed = false;
        break;
    case TIMER_UNBUSY:
        node->busy = false;
        break;
    case TIMER_AUTOPILOT:
        cluster_autopilot(w, node);
        break;
    case TIMER_REPLACE:
    case TIMER_COUNT:
        replace(w, node);
        break;
    }
    cluster_update(w);
}
