#include "core/step_stop.h"

#include "core/steps.h"

#define OWN_EXIT_MS SECONDS(20)
#define AFTER_KILL_MS SECONDS(30)

static enum stop_signal choose_signal(const struct sequence *seq)
{
    enum stop_signal usual = seq->request.stop_signal;
    enum stop_signal other = usual == SIGNAL_TERMINATE ? SIGNAL_INTERRUPT : SIGNAL_TERMINATE;
    if (seq->request.stop_event && seq->process.prepared)
        return seq->process.prepared_signal;
    if (seq->outcome.left || request_signal_leaves(usual, &seq->self) == leave_is_on(seq))
        return usual;
    if (request_signal_leaves(other, &seq->self) == leave_is_on(seq))
        return other;
    if (leave_is_on(seq))
        return usual;
    step_say(seq, LOG_LEVEL_WARNING, "every stop signal would make %s leave: killing it to stay",
             step_name(seq));
    return SIGNAL_KILL;
}

static bool was_a_drain(const struct sequence *seq)
{
    return turn_entered(seq)->kind == SLOT_DRAIN && turn_covers(seq, turn_entered(seq));
}

static void finish_drain(struct sequence *seq)
{
    seq->outcome.drained = true;
    seq->outcome.changed |= turn_is_held(seq) ? !was_a_drain(seq) : transfer_sent_maintenance(seq);
    if (seq->request.no_signal && !seq->request.ahead && !leave_is_on(seq) &&
        request_signal_leaves(seq->request.stop_signal, &seq->self))
        step_say(seq, LOG_LEVEL_WARNING,
                 "the stop signal will make %s leave, and is not ours to "
                 "choose",
                 step_name(seq));
    if (seq->request.hold_only || seq->request.ahead)
        step_done(seq, "drained", "%s has its turn", step_name(seq));
    else
        step_done(seq, "drained", "%s is drained: stop it now%s", step_name(seq),
                  seq->request.goal == GOAL_DRAIN && !seq->request.rolling
                      ? ", and run `bowout resume` when it is back"
                      : "");
}

static void finish_stop(struct sequence *seq)
{
    struct outcome *outcome = &seq->outcome;
    const char *membership = "";
    /* With no leave call there is no pool to be seen leaving, so the signal is all that it takes.
     */
    if (seq->self.client && leave_is_on(seq) && !outcome->killed &&
        !seq->capabilities->leaves_by_call)
        outcome->left |= request_signal_leaves(seq->stop.signal, &seq->self);
    if (seq->capabilities && !seq->process.prepared)
        membership = outcome->left ? ", left the cluster" : ", membership kept";
    outcome->drained = true;
    outcome->stopped = true;
    outcome->changed = true;
    if (leave_ends_in_doubt(seq))
        return;
    step_done(seq, outcome->left ? "left" : "stopped", "%s pid %ld in %s%s",
              outcome->killed ? "killed" : "stopped", seq->process.mark.pid,
              duration_show(seq->now - seq->stop.began).text, membership);
}

/* Waits on the process are not work with the cluster, and --timeout does not bound them. */
static void await_exit(struct sequence *seq, enum state state, int64_t deadline)
{
    step_go(seq, state);
    seq->action.deadline = deadline;
    step_waiting(seq, deadline, "pid %ld to exit", seq->process.mark.pid);
}

static int64_t kill_time(const struct sequence *seq)
{
    return seq->stop.began + seq->request.kill_after_ms +
           (seq->process.managed ? seq->process.manager_limit_ms : 0);
}

static void send_signal(struct sequence *seq)
{
    seq->stop.signal = choose_signal(seq);
    seq->action.signal = seq->stop.signal;
    step_go(seq, STATE_SIGNAL);
    seq->action.deadline = duration_min(seq->phase_end, seq->now + seq->request.timeout_ms);
}

void stop_begin(struct sequence *seq)
{
    step_not_waiting(seq);
    if (site_begin(seq, stop_begin))
        return;
    if (seq->request.dry_run)
        step_done(seq, "dry-run", "dry run: would go on to stop %s", step_name(seq));
    else if (!step_stops_process(seq) || seq->request.no_signal)
        finish_drain(seq);
    else
        send_signal(seq);
}

bool stop_has_signalled(const struct sequence *seq)
{
    return seq->stop.signalled;
}

void stop_note_removed(struct sequence *seq)
{
    seq->stop.removed = true;
}

void stop_after_leave(struct sequence *seq)
{
    bool ours = seq->stop.removed;
    site_waive(seq);
    if (seq->stop.gone) {
        finish_stop(seq);
    } else if (seq->stop.signalled) {
        await_exit(seq, STATE_AWAIT_EXIT, kill_time(seq));
    } else if (seq->process.state != PROCESS_SERVER || seq->request.no_signal ||
               seq->request.dry_run) {
        seq->outcome.drained = true;
        step_done(seq, ours ? "left" : "already-removed", "%s %s", step_name(seq),
                  ours ? "has left the cluster" : "is already removed");
    } else if (seq->process.managed || seq->silence.kind != ERR_NONE ||
               !seq->capabilities->exits_after_leave) {
        send_signal(seq); /* left to exit by itself, its manager would start it again */
    } else {
        if (!ours && seq->outcome.left)
            step_say(seq, LOG_LEVEL_INFO, "%s is already removed", step_name(seq));
        seq->stop.began = seq->now;
        int64_t end = duration_min(seq->phase_end, seq->hard_end);
        int64_t grace = duration_min(OWN_EXIT_MS, seq->request.timeout_ms);
        await_exit(seq, STATE_AWAIT_OWN_EXIT, duration_min(seq->now + grace, end));
    }
}

void stop_on_own_exit(struct sequence *seq, const struct event *event)
{
    if (step_failed(event))
        send_signal(seq);
    else
        finish_stop(seq);
}

/* The server may still go down, so nothing is put back. */
static void fail_after_signal(struct sequence *seq, const struct error *error)
{
    undo_waive(seq);
    seq->outcome.changed = true;
    seq->outcome.drained = true;
    step_fail(seq, error);
}

void stop_on_signal(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        /* A request to a service manager may have arrived for all that. */
        if (seq->outcome.left || seq->process.managed)
            fail_after_signal(seq, &event->error);
        else
            step_fail(seq, &event->error);
        return;
    }
    seq->stop.signalled = true;
    seq->stop.began = seq->now;
    seq->outcome.killed = seq->stop.signal == SIGNAL_KILL;
    if (leave_is_pending(seq) && request_signal_leaves(seq->stop.signal, &seq->self)) {
        leave_call(seq);
        seq->action.deadline = duration_min(seq->action.deadline, kill_time(seq));
    } else if (seq->outcome.killed) {
        await_exit(seq, STATE_AWAIT_KILL, seq->now + AFTER_KILL_MS);
    } else {
        await_exit(seq, STATE_AWAIT_EXIT, kill_time(seq));
    }
}

static void note_gone(struct sequence *seq)
{
    step_not_waiting(seq);
    seq->stop.gone = true;
    if (!leave_is_pending(seq)) {
        finish_stop(seq);
        return;
    }
    /* What the exit left of --kill-after is still within a stop event's budget. */
    seq->phase_end = seq->now + seq->request.timeout_ms;
    seq->hard_end += seq->request.kill_after_ms;
    leave_call(seq);
}

void stop_on_exit(struct sequence *seq, const struct event *event)
{
    if (!step_failed(event)) {
        note_gone(seq);
        return;
    }
    step_say(seq, LOG_LEVEL_WARNING, "pid %ld is still there after %s: killing it",
             seq->process.mark.pid, duration_show(seq->now - seq->stop.began).text);
    seq->action.signal = SIGNAL_KILL;
    step_go(seq, STATE_KILL);
}

void stop_on_kill(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        fail_after_signal(seq, &event->error);
        return;
    }
    seq->outcome.killed = true;
    await_exit(seq, STATE_AWAIT_KILL, seq->now + AFTER_KILL_MS);
}

void stop_on_killed(struct sequence *seq, const struct event *event)
{
    if (!step_failed(event)) {
        note_gone(seq);
        return;
    }
    struct error error;
    error_set(&error, ERR_SYSTEM,
              "pid %ld is still there %s after it was killed: it is stuck in "
              "the kernel",
              seq->process.mark.pid, duration_show(AFTER_KILL_MS).text);
    fail_after_signal(seq, &error);
}
