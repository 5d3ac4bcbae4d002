/* What operators and init systems do before, between and after runs of bowout. */
#include "sim.h"

#include <string.h>

#define LOOK_MS 150
#define PATIENCE_MS SECONDS(20)

struct request job_request(enum goal goal)
{
    return (struct request){
        .goal = goal,
        .min_voters = 2,
        .timeout_ms = SECONDS(4),
        .kill_after_ms = SECONDS(1),
        .reason = "test",
    };
}

struct job *job_add(struct world *w, enum job_kind kind, struct node *node, int64_t at,
                    const struct request *request)
{
    struct job *job = w->jobs;
    while (job < w->jobs + w->job_count &&
           !(job->phase == JOB_OVER && job->kind == JOB_AUTOMATIC_RESUME))
        job++;
    if (job == w->jobs + JOBS_MAX) {
        check_fail(w, "simulator", "too many jobs");
        job--;
    }
    w->job_count += job == w->jobs + w->job_count;
    memset(job, 0, offsetof(struct job, run.view));
    job->kind = kind;
    job->node = node;
    job->wake = at;
    job->lock_end = at + request->wait_ms;
    job->request = *request;
    if (kind == JOB_STOP_EVENT && request->kind != RUN_POWEROFF)
        job->request.kind = RUN_STOP_EVENT;
    return job;
}

void job_abandon(struct job *job)
{
    job->phase = JOB_OVER;
    job->run.active = job->locked = false;
    job->wake = NEVER;
}

static void go(struct world *w, struct job *job, enum job_phase phase, int64_t pause_ms)
{
    job->phase = phase;
    job->wake = w->now + pause_ms;
}

static bool take_lock(struct world *w, struct job *job)
{
    FOR_EACH_JOB (other, w)
        if (other != job && other->node == job->node && other->locked && RULE(ONE_DRAIN_AT_A_TIME))
            return false;
    job->locked = true;
    return true;
}

static void begin(struct world *w, struct job *job)
{
    if (job->node->host_down || (job->kind == JOB_STOP_EVENT && !job->node->pid)) {
        job_abandon(job);
    } else if (job->kind != JOB_DRAIN || take_lock(w, job)) {
        job->phase = JOB_RUNNING;
        run_start(w, job, &job->request);
    } else if (w->now < job->lock_end) {
        go(w, job, JOB_DUE, LOOK_MS);
    } else {
        job->phase = job->drain.tick ? JOB_RESUMING : JOB_OVER;
        job->wake = job->drain.tick ? w->now : NEVER;
    }
}

/* The work that a drain was for: a bare restart, or one through the hook. */
static void restart(struct world *w, struct job *job)
{
    struct node *node = job->node;
    job->restarts--;
    job->restarted_pid = node->pid;
    job->lock_end = w->now + PATIENCE_MS;
    if (node->pid && world_chance(w, 400)) {
        struct request stop = job->request;
        stop.goal = GOAL_STOP;
        stop.force = stop.ignore_freeze = false;
        job_add(w, JOB_STOP_EVENT, node, w->now, &stop)->reboots = job->reboots;
    } else if (node->pid) {
        struct claim claim = job->drain;
        claim.guaranteed &= claim.tick > node->drain_voided_tick;
        world_say(w, node, "is restarted under the drain '%s'", job->request.reason);
        check_takedown(w, node, &claim, false);
        host_signal(w, node,
                    host_signal_leaves(w, SIGNAL_TERMINATE) ? SIGNAL_KILL : SIGNAL_TERMINATE);
    }
    go(w, job, JOB_AWAITING_SERVER, LOOK_MS);
}

static void await_server(struct world *w, struct job *job)
{
    bool back = job->node->listening && job->node->pid != job->restarted_pid;
    if (!back && w->now < job->lock_end)
        go(w, job, JOB_AWAITING_SERVER, LOOK_MS);
    else if (back && job->restarts > 0)
        go(w, job, JOB_RESTARTING, world_between(w, 0, 3000));
    else
        go(w, job, JOB_RESUMING, world_between(w, 0, 200));
}

static void resume(struct world *w, struct job *job)
{
    struct request request = job_request(GOAL_RESUME);
    request.wait_ms = duration_max(job->resume_wait_ms, SECONDS(8));
    request.maintenance = job->request.maintenance;
    if (job->node->host_down)
        job_abandon(job);
    else
        run_start(w, job, &request);
}

void job_wake(struct world *w, struct job *job)
{
    if (job->phase == JOB_DUE)
        begin(w, job);
    else if (job->phase == JOB_RESTARTING)
        restart(w, job);
    else if (job->phase == JOB_AWAITING_SERVER)
        await_server(w, job);
    else
        resume(w, job);
}

static void after_drain(struct world *w, struct job *job, const struct outcome *outcome)
{
    bool drained = outcome && outcome->exit_code == EXIT_DONE && !job->request.dry_run;
    job->locked = drained && job->request.kind == RUN_GUARD;
    if (drained) {
        job->drain = check_claim(w, job);
        text_copy(job->epoch, sizeof job->epoch, job->run.seq.slot.epoch);
    }
    if (job->repeats > 0 && (drained || !outcome)) {
        job->repeats--;
        go(w, job, JOB_DUE, world_between(w, 0, 1000));
    } else if (drained && job->restarts > 0) {
        /* A person may take longer than any allowance. */
        go(w, job, JOB_RESTARTING,
           world_between(w, 0, !w->gentle && world_chance(w, 300) ? 9000 : 50));
    } else if (job->drain.tick || !outcome) {
        go(w, job, JOB_RESUMING, world_between(w, 0, 2000));
    } else {
        job_abandon(job);
    }
}

/* Whatever became of bowout, the init system stops the server. */
static void after_stop_event(struct world *w, struct job *job, const struct outcome *outcome)
{
    struct node *node = job->node;
    bool left_to_it = outcome && job->request.extent != EXTENT_ALL;
    if (node->pid == job->run.pid && job->request.extent > EXTENT_TURN) {
        if (left_to_it && !job->run.removed) {
            struct claim claim = check_claim(w, job);
            check_takedown(w, node, &claim, false);
        }
        host_signal(w, node, job->request.stop_signal);
    }
    job_abandon(job);
    if (job->reboots)
        host_reboot(w, node);
}

void job_run_ended(struct world *w, struct job *job, const struct outcome *outcome)
{
    struct node *node = job->node;
    if (check_leaves_for_good(&job->request) && (job->run.removed || (outcome && outcome->left)) &&
        !node->member && !node->retired) {
        node->retired = node->has_left = true;
        if (node->pid && node->timers[TIMER_EXIT] == NEVER)
            host_signal(w, node, SIGNAL_KILL); /* its operator switches it off */
        if (world_chance(w, 500))
            node->timers[TIMER_REPLACE] = w->now + world_between(w, 100, 8000);
    }
    if (job->run.request.goal == GOAL_RESUME && outcome && outcome->exit_code == EXIT_DONE &&
        !outcome->drained)
        node->accepted = node->running;
    if (job->kind == JOB_AUTOMATIC_RESUME && !outcome)
        node->resume_crashed = true;
    if (job->kind == JOB_DRAIN && job->phase == JOB_RUNNING) {
        after_drain(w, job, outcome);
    } else if (job->kind == JOB_STOP_EVENT) {
        after_stop_event(w, job, outcome);
    } else if (job->kind == JOB_COMMAND && job->repeats > 0 &&
               (!outcome || outcome->exit_code != EXIT_DONE)) {
        job->repeats--;
        go(w, job, JOB_DUE, world_between(w, 0, 3000));
    } else {
        job_abandon(job);
    }
}
