#include "core/step_leave.h"

#include "core/steps.h"

#define FREE_ATTEMPTS_MAX 3
#define FREE_MS SECONDS(2)

void leave_decide(struct sequence *seq)
{
    seq->leave.on = seq->capabilities && request_leaves(&seq->request, &seq->self);
}

void leave_call_off(struct sequence *seq)
{
    seq->leave.on = false;
}

bool leave_is_on(const struct sequence *seq)
{
    return seq->leave.on;
}

bool leave_is_pending(const struct sequence *seq)
{
    return seq->leave.pending;
}

static bool has_leaving_signal(const struct sequence *seq)
{
    return seq->self.leaves_on_terminate || seq->self.leaves_on_interrupt;
}

static bool has_peer_address(const struct sequence *seq)
{
    for (size_t i = 0; i < seq->view.count; i++)
        if (seq->view.members[i].url[0] && !text_equal(seq->view.members[i].id, seq->self.id))
            return true;
    return identify_has_named_peers(seq);
}

/* A server with no leave call would only be let back in if it were removed while it runs. */
static bool has_way_out(const struct sequence *seq)
{
    if (seq->capabilities->leaves_by_call || seq->silence.kind != ERR_NONE)
        return true;
    if (seq->request.no_signal)
        return request_signal_leaves(seq->request.stop_signal, &seq->self);
    return seq->process.state == PROCESS_SERVER &&
           (has_leaving_signal(seq) || has_peer_address(seq));
}

bool leave_is_below_floor(const struct sequence *seq)
{
    const struct member *self = view_find(&seq->view, seq->self.id);
    size_t voters = view_voters(&seq->view);
    return seq->leave.on && self && self->voter &&
           (voters - 1 < seq->request.min_voters || voters == 1);
}

static struct verdict judge_leave(const struct sequence *seq)
{
    struct verdict verdict = {0};
    if (leave_is_below_floor(seq)) {
        verdict.code = "min-voters";
        text_format(verdict.why, sizeof verdict.why,
                    "leaving would bring the voters down to %zu, and --min-voters is %zu",
                    view_voters(&seq->view) - 1, seq->request.min_voters);
        text_copy(verdict.fix, sizeof verdict.fix,
                  "add its replacement first and let it become a voter, or lower --min-voters");
    } else if (!proof_has_passed(seq) || !(turn_is_held(seq) || seq->request.dry_run) ||
               (seq->outcome.skipped & STEP_SLOT)) {
        verdict.code = "no-quorum";
        text_copy(verdict.why, sizeof verdict.why, "a leave needs the slot and proof of quorum");
        text_copy(verdict.fix, sizeof verdict.fix, "see `bowout status` for what is in the way");
    } else if (!has_way_out(seq)) {
        verdict.code = "cannot-leave";
        text_format(verdict.why, sizeof verdict.why,
                    "%s has no leave call: it must be stopped, then removed through a peer",
                    seq->capabilities->product);
        text_copy(verdict.fix, sizeof verdict.fix, "give --pid and --peers");
    } else {
        verdict.safe = true;
    }
    return verdict;
}

/* The proof for a leave asks for fewer voters than that for a stop, in the smallest clusters. */
static void stay(struct sequence *seq)
{
    seq->leave.on = false;
    if (proof_has_passed(seq) &&
        quorum_count(&seq->view, seq->barrier, seq->self.id) < step_voters_needed(seq))
        step_skip(seq, STEP_PROOF, "the others have no quorum while %s is down and a member",
                  step_name(seq));
}

bool leave_check(struct sequence *seq)
{
    if (!seq->leave.on)
        return true;
    struct verdict verdict = judge_leave(seq);
    if (verdict.safe)
        return true;
    if (!step_fails_open(seq)) {
        step_refuse(seq, verdict.code, verdict.why, verdict.fix);
        return false;
    }
    step_skip(seq, STEP_LEAVE, "keeping membership: %s", verdict.why);
    stay(seq);
    return true;
}

void leave_call(struct sequence *seq)
{
    seq->leave.pending = false;
    text_copy(seq->action.member, sizeof seq->action.member, seq->self.id);
    bool down = seq->silence.kind != ERR_NONE && view_find(&seq->view, seq->self.id);
    if (seq->self.client && stop_has_signalled(seq))
        step_go(seq, STATE_WATCH_CLIENT);
    else
        step_go(seq, down ? STATE_REMOVE : STATE_LEAVE);
    step_waiting(seq, seq->action.deadline, "%s to be out of the cluster", step_name(seq));
}

void leave_begin(struct sequence *seq)
{
    bool signals = seq->process.state == PROCESS_SERVER && !seq->request.no_signal;
    if (seq->self.client) {
        bool by_signal = seq->request.no_signal
                             ? request_signal_leaves(seq->request.stop_signal, &seq->self)
                             : signals && has_leaving_signal(seq);
        if (by_signal && signals && seq->capabilities->leaves_by_call) {
            seq->leave.pending = seq->silence.kind == ERR_NONE;
            seq->leave.doubt = seq->silence;
        }
        if (by_signal || !seq->capabilities->leaves_by_call)
            stop_begin(seq);
        else
            leave_call(seq);
    } else if (seq->capabilities->leaves_by_call || (!signals && !seq->request.no_signal)) {
        leave_call(seq);
    } else {
        seq->leave.pending = signals;
        stop_begin(seq);
    }
}

static void leave_failed(struct sequence *seq, const struct error *cause)
{
    struct error error = *cause;
    bool untouched =
        !stop_has_signalled(seq) &&
        (error.kind == ERR_DENIED || error.kind == ERR_REFUSED || error.kind == ERR_UNSUPPORTED);
    if (seq->self.client && !untouched && seq->process.state == PROCESS_SERVER &&
        !seq->request.no_signal) {
        seq->leave.doubt = error; /* it is on its way out all the same */
        stop_after_leave(seq);
        return;
    }
    if (!untouched) /* it may yet go, so the slot stays: nobody else may count on it */
        undo_waive(seq);
    if (step_fails_open(seq)) {
        step_skip(seq, STEP_LEAVE, "%s has not been seen to leave: %s", step_name(seq), error.text);
        stay(seq);
        if (stop_has_signalled(seq))
            stop_after_leave(seq);
        else
            renew_begin(seq);
        return;
    }
    seq->leave.on = false;
    if (!untouched) {
        seq->outcome.changed = true;
        error.kind = ERR_UNAVAILABLE;
        text_copy(seq->outcome.fix, sizeof seq->outcome.fix,
                  "see `bowout status`, then repeat this command, or `bowout resume` to stay");
    }
    error_wrap(&error, "%s has not been seen to leave", step_name(seq));
    step_fail(seq, &error);
    if (!untouched)
        seq->outcome.code = "leave-failed";
}

bool leave_ends_in_doubt(struct sequence *seq)
{
    struct error error = seq->leave.doubt;
    if (error.kind == ERR_NONE)
        return false;
    error.kind = ERR_UNAVAILABLE;
    error_wrap(&error, "%s has stopped, but its leave is unconfirmed", step_name(seq));
    if (seq->request.goal != GOAL_LEAVE) {
        step_skip(seq, STEP_LEAVE, "%s", error.text);
        step_done(seq, "stopped", "%s pid %ld, leave unconfirmed",
                  seq->outcome.killed ? "killed" : "stopped", seq->process.mark.pid);
        return true;
    }
    undo_waive(seq);
    text_copy(seq->outcome.fix, sizeof seq->outcome.fix,
              "look at the member list on a server, and force-leave it there unless it has left");
    step_fail(seq, &error);
    seq->outcome.code = "leave-failed";
    return true;
}

static void free_slot(struct sequence *seq)
{
    seq->leave.free_attempts++;
    step_release(seq, STATE_FREE);
    seq->action.deadline = duration_min(seq->action.deadline, seq->now + FREE_MS);
}

static void read_slot(struct sequence *seq)
{
    step_go(seq, STATE_FREE_READ);
    seq->action.deadline = duration_min(seq->action.deadline, seq->now + FREE_MS);
}

/* A member that is gone for good will never resume, so its `leave` frees whatever it still holds.
 */
void leave_found_done(struct sequence *seq)
{
    seq->outcome.left = true;
    if (seq->request.goal == GOAL_LEAVE && !seq->request.dry_run)
        read_slot(seq);
    else
        stop_after_leave(seq);
}

void leave_on_result(struct sequence *seq, const struct event *event)
{
    step_not_waiting(seq);
    if (step_failed(event)) {
        leave_failed(seq, &event->error);
        return;
    }
    seq->outcome.left = true;
    seq->outcome.changed = true;
    stop_note_removed(seq);
    step_say(seq, LOG_LEVEL_INFO, "%s is out of the cluster", step_name(seq));
    /* A member that leaves by policy is expected back, so its `stop` stays until its resume. */
    if (turn_is_held(seq) && slot_is_kind(&seq->slot.seen, SLOT_LEAVE))
        free_slot(seq);
    else
        stop_after_leave(seq);
}

static void leave_slot_behind(struct sequence *seq, const char *why)
{
    if (turn_is_held(seq))
        step_say(seq, LOG_LEVEL_INFO, "could not free the slot (%s): the next member takes it over",
                 why);
    stop_after_leave(seq);
}

void leave_on_free(struct sequence *seq, const struct event *event)
{
    if (!step_failed(event)) {
        seq->outcome.changed = true;
        step_say(seq, LOG_LEVEL_INFO, "freed the slot");
        stop_after_leave(seq);
    } else if (seq->leave.free_attempts < FREE_ATTEMPTS_MAX) {
        read_slot(seq);
    } else {
        leave_slot_behind(seq, event->error.text);
    }
}

void leave_on_free_read(struct sequence *seq, const struct event *event)
{
    struct error error;
    if (step_read_failed(event, &error)) {
        leave_slot_behind(seq, error.text);
        return;
    }
    turn_see(seq, event->slot);
    if (slot_owned_by(event->slot, seq->self.id) && !slot_is_kind(event->slot, SLOT_SHUTDOWN))
        free_slot(seq);
    else
        stop_after_leave(seq);
}
