/* Renews the slot, and then leaves or stays, signals once, waits for the exit, and kills if that
 * does not come. The renewal shows that the slot is still ours, gives it its final kind, and starts
 * our allowance afresh. The machine is DONE only if the slot has been lost. */
#include "core/budget.h"
#include "core/machines/leave.h"
#include "core/machines/prove.h"
#include "core/turn.h"

#define LOSSES_MAX 3
#define OWN_EXIT_MS SECONDS(20)
#define AFTER_KILL_MS SECONDS(30)

enum {
    RENEW = 1,
    AWAIT_HOST,
    LEAVE,
    AWAIT_OWN_EXIT,
    SIGNAL,
    AWAIT_EXIT,
    KILL,
    AWAIT_KILL
};

static bool leaves(const struct sequence *seq)
{
    return machine_is_due(seq, STEP_LEAVE);
}

static int finish_drain(struct sequence *seq)
{
    const struct request *request = seq->request;
    const struct turn *turn = &seq->slot;
    bool was_drained =
        turn->entered.kind == SLOT_DRAIN && text_equal(turn->entered.epoch, turn->epoch);
    seq->outcome.drained = true;
    seq->outcome.changed |= turn->owned ? !was_drained : seq->changes.maintenance;
    if (request->extent <= EXTENT_TURN)
        return machine_finish(seq, "drained", "%s has its turn", machine_name(seq));
    if (request->extent == EXTENT_NO_SIGNAL && !leaves(seq) &&
        request_signal_leaves(request->stop_signal, &seq->self))
        machine_say(seq, LOG_LEVEL_WARNING,
                    "the stop signal will make %s leave, and is not ours to choose",
                    machine_name(seq));
    if (request->goal != GOAL_DRAIN || request->kind == RUN_GUARD)
        return machine_finish(seq, "drained", "%s is drained: stop it now", machine_name(seq));
    return machine_finish(seq, "drained",
                          "%s is drained: stop it now, and run `bowout resume`%s when it is back",
                          machine_name(seq), request->in_group ? " with this --group" : "");
}

/* Is the member taken out before the signal? Else it is the signal that makes it leave. */
static bool leaves_first(struct sequence *seq)
{
    const struct identity *self = &seq->self;
    bool by_call = seq->capabilities->leaves_by_call;
    bool signals = seq->process.state == PROCESS_SERVER && request_signals(seq->request);
    if (!self->client) {
        seq->attempt.leave.pending = !by_call && signals;
        return by_call || (!signals && request_signals(seq->request));
    }
    bool by_signal = request_signals(seq->request)
                         ? signals && (self->leaves_on_terminate || self->leaves_on_interrupt)
                         : request_signal_leaves(seq->request->stop_signal, self);
    if (by_signal && signals && by_call) {
        seq->attempt.leave.pending = !machine_is_silent(seq);
        seq->attempt.leave.doubt = seq->silence;
    }
    return by_call && !by_signal;
}

static int go_down(struct sequence *seq)
{
    if (seq->outcome.left || (leaves(seq) && leaves_first(seq)))
        return LEAVE;
    if (seq->request->dry_run)
        return machine_finish(seq, "dry-run", "dry run: would go on to stop %s", machine_name(seq));
    if (seq->request->together)
        return AWAIT_HOST;
    return request_signals(seq->request) ? SIGNAL : finish_drain(seq);
}

static void prepare_await_host(struct sequence *seq)
{
    seq->action.stage = STAGE_READY;
}

/* The slot may have lapsed during the site's steps for another server. It is renewed only once
 * more, or two slow clusters would keep each other renewing. */
static int on_host_ready(struct sequence *seq)
{
    if (!seq->slot.owned || seq->attempt.renewed_again || !budget_has_yielded_long(seq))
        return finish_drain(seq);
    seq->attempt.renewed_again = true;
    budget_pass_stage(seq);
    return START;
}

/* The last proof, or the slot, may have been skipped since the leave was first judged. */
static int begin(struct sequence *seq)
{
    struct verdict verdict = leave_judge(seq);
    if (!verdict.safe)
        return machine_refuse_by(seq, CAUSE_OPTIONAL, verdict);
    /* The proof for a leave asks for fewer voters than that for a stop, in the smallest clusters.
     */
    if (seq->attempt.proof.passed && machine_is_due(seq, STEP_PROOF) && !leaves(seq) &&
        quorum_count(&seq->view, seq->barrier, seq->self.id) < prove_voters_needed(seq))
        machine_skip(seq, STEP_PROOF, "the others have no quorum while %s is down and a member",
                     machine_name(seq));
    bool renews = RULE(RENEW_BEFORE_SIGNAL) || seq->request->goal != GOAL_STOP;
    seq->slot.sent[0] = '\0';
    return seq->slot.owned && renews ? RENEW : go_down(seq);
}

static const struct skip AS_MEMBER = {STEP_LEAVE, "keeping membership", START, NULL};

/* Has no other run recorded a proof in this epoch? Its taker may have died before it could. */
static bool has_no_other_proof(const struct sequence *seq, const struct slot_record *record)
{
    const struct slot_record *entered = &seq->slot.entered;
    if (text_equal(entered->epoch, record->epoch))
        return text_equal(entered->nonce, entered->epoch);
    return turn_is_our_nonce(seq, record->epoch);
}

static void set_final_kind(struct sequence *seq, struct slot_record *record)
{
    const struct request *request = seq->request;
    if (request->goal == GOAL_DRAIN) {
        record->kind = SLOT_DRAIN;
        record->settle_ms = request->settle_ms;
        text_copy(record->reason, sizeof record->reason, request->reason);
        text_copy(record->boot, sizeof record->boot, request->boot);
    } else if (request->extent <= EXTENT_GATE && record->kind == SLOT_STOP &&
               RULE(GATE_NEVER_LAPSES)) {
        record->kind = SLOT_DRAIN; /* a `stop` would lapse while the host's other units stop */
        text_copy(record->boot, sizeof record->boot, request->boot);
    } else if (leave_is_for_good(seq)) {
        seq->changes.marked_leave |= record->kind != SLOT_LEAVE;
        record->kind = SLOT_LEAVE;
    } else if (record->kind == SLOT_LEAVE && seq->changes.marked_leave) {
        record->kind = SLOT_STOP; /* our leave failed, and we stop as a member */
    }
}

static struct slot_record make_renewal(struct sequence *seq)
{
    const struct request *request = seq->request;
    const struct member *self = machine_self(seq);
    struct slot_record record = seq->slot.seen.record;
    set_final_kind(seq, &record);
    if (RULE(STOP_SETS_MARK) && request->goal != GOAL_DRAIN && seq->process.mark.pid)
        record.mark = seq->process.mark;
    /* The count at the taking may include the last owner, which has left since. Too high a count
     * would never be reached again if this member were lost. */
    size_t voters = view_voters(&seq->view);
    if (seq->attempt.proof.passed && voters > record.voters)
        record.voters = voters;
    else if (seq->attempt.proof.passed && voters < record.voters &&
             has_no_other_proof(seq, &record))
        record.voters = voters + (!self && record.owner_voter); /* dropped, it still counts */
    record.pinned = record.kind == SLOT_STOP && !request->in_group &&
                    (record.pinned || request->site.after_start_ms > 0);
    record.owner_voter |= self && self->voter;
    record.allowance_ms = duration_max(record.allowance_ms, request_allowance_ms(request));
    return record;
}

static int edit_to_renew(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    /* Another run of this member may have made of it something that we must not write over. */
    bool overruled = slot_is_kind(seen, SLOT_SHUTDOWN) ||
                     (slot_is_kind(seen, SLOT_LEAVE) && seq->request->goal == GOAL_DRAIN);
    seq->slot.owned = slot_owned_by(seen, seq->self.id) && !overruled &&
                      text_equal(seen->record.epoch, seq->slot.epoch);
    if (!seq->slot.owned || text_equal(seen->record.nonce, seq->slot.sent))
        return DONE;
    if (!turn_is_our_nonce(seq, seen->record.nonce))
        seq->slot.entered = seen->record;
    struct slot_record record = make_renewal(seq);
    return turn_write(seq, &record);
}

static int on_renewal(struct sequence *seq)
{
    if (!machine_failed(seq) && seq->slot.owned)
        return go_down(seq);
    if (!machine_failed(seq) && ++seq->wait.losses <= LOSSES_MAX)
        return DONE;
    if (!machine_failed(seq))
        machine_fail_with(seq, CAUSE_CLUSTER, ERR_CONFLICT,
                          "it keeps being freed or taken from under us");
    seq->block.passing &= machine_failed(seq);
    error_wrap(&seq->block.error, "renewing the slot");
    return BLOCKED;
}

static int disown(struct sequence *seq)
{
    seq->slot.owned = false;
    return START;
}

static const struct skip WITHOUT_SLOT = {STEP_SLOT, "going on without the slot", .handle = disown};

/* The servers were not seen to hear a client agent leave. */
static int finish_in_doubt(struct sequence *seq)
{
    struct error error = seq->attempt.leave.doubt;
    error_wrap(&error, "%s has stopped, but its leave is unconfirmed", machine_name(seq));
    if (seq->request->goal != GOAL_LEAVE) {
        machine_skip(seq, STEP_LEAVE, "%s", error.text);
        return machine_finish(seq, "stopped", "%s pid %ld, leave unconfirmed",
                              seq->outcome.killed ? "killed" : "stopped", seq->process.mark.pid);
    }
    seq->changes.kept = true;
    machine_refuse(
        seq, CAUSE_FINAL, "leave-failed",
        "look at the member list on a server, and force-leave it there unless it has left", "%s",
        error.text);
    seq->block.error.kind = ERR_UNAVAILABLE;
    return BLOCKED;
}

static int finish_stop(struct sequence *seq)
{
    struct outcome *outcome = &seq->outcome;
    const char *membership = "";
    /* With no leave call there is no pool to be seen leaving, so the signal is all that it takes.
     */
    if (seq->self.client && leaves(seq) && !outcome->killed && !seq->capabilities->leaves_by_call)
        outcome->left |= request_signal_leaves(seq->attempt.stop.signal, &seq->self);
    if (seq->capabilities && !seq->process.prepared)
        membership = outcome->left ? ", left the cluster" : ", membership kept";
    outcome->drained = outcome->stopped = outcome->changed = true;
    if (seq->process.supervisor[0])
        machine_say(seq, LOG_LEVEL_WARNING,
                    "%s will start %s again%s: tell it to keep the server down",
                    seq->process.supervisor, machine_name(seq),
                    outcome->left && seq->capabilities && seq->capabilities->readmits_running
                        ? ", and it will then rejoin the cluster"
                        : "");
    if (seq->attempt.leave.doubt.kind != ERR_NONE)
        return finish_in_doubt(seq);
    return machine_finish(seq, outcome->left ? "left" : "stopped", "%s pid %ld in %s%s",
                          outcome->killed ? "killed" : "stopped", seq->process.mark.pid,
                          duration_show(seq->now - seq->attempt.stop.began).text, membership);
}

static int after_leave(struct sequence *seq)
{
    bool ours = seq->attempt.leave.removed;
    if (seq->attempt.stop.gone)
        return finish_stop(seq);
    if (seq->attempt.stop.signalled)
        return AWAIT_EXIT;
    if (!seq->outcome.left && !leaves(seq))
        return START; /* it stops as a member */
    budget_begin_phase(seq);
    if (seq->process.state != PROCESS_SERVER || !request_signals(seq->request) ||
        seq->request->dry_run) {
        seq->outcome.drained = true;
        return machine_finish(seq, ours ? "left" : "already-removed", "%s %s", machine_name(seq),
                              ours ? "has left the cluster" : "is already removed");
    }
    if (seq->process.managed || machine_is_silent(seq) || !seq->capabilities->exits_after_leave)
        return SIGNAL; /* left to exit by itself, its manager would start it again */
    if (!ours && seq->outcome.left)
        machine_say(seq, LOG_LEVEL_INFO, "%s is already removed", machine_name(seq));
    seq->attempt.stop.began = seq->now;
    seq->attempt.stop.until = duration_min(seq->now + OWN_EXIT_MS, budget_end(seq));
    return AWAIT_OWN_EXIT;
}

/* Waits on the process are not work with the cluster, and --timeout does not bound them. */
static void prepare_wait(struct sequence *seq)
{
    seq->action.deadline = seq->attempt.stop.until;
    machine_waiting(seq, "pid %ld to exit", seq->process.mark.pid);
}

static int on_own_exit(struct sequence *seq)
{
    budget_begin_phase(seq);
    return machine_failed(seq) ? SIGNAL : finish_stop(seq);
}

static enum stop_signal choose_signal(const struct sequence *seq)
{
    enum stop_signal usual = seq->request->stop_signal;
    enum stop_signal other = usual == SIGNAL_TERMINATE ? SIGNAL_INTERRUPT : SIGNAL_TERMINATE;
    if (request_is_stop_event(seq->request) && seq->process.prepared)
        return seq->process.prepared_signal;
    if (seq->outcome.left || request_signal_leaves(usual, &seq->self) == leaves(seq))
        return usual;
    if (request_signal_leaves(other, &seq->self) == leaves(seq))
        return other;
    if (leaves(seq))
        return usual;
    machine_say(seq, LOG_LEVEL_WARNING, "every stop signal would make %s leave: killing it to stay",
                machine_name(seq));
    return SIGNAL_KILL;
}

static void prepare_signal(struct sequence *seq)
{
    seq->action.signal = seq->attempt.stop.signal = choose_signal(seq);
    seq->action.deadline = duration_min(seq->budget.phase_end, seq->now + seq->request->timeout_ms);
}

/* The server may still go down, so nothing is put back. */
static int fail_after_signal(struct sequence *seq, const struct error *error)
{
    seq->changes.kept = seq->outcome.changed = seq->outcome.drained = true;
    return machine_fail(seq, CAUSE_FINAL, error);
}

static int on_kill(struct sequence *seq)
{
    seq->outcome.killed = !machine_failed(seq);
    seq->attempt.stop.until = seq->now + AFTER_KILL_MS;
    return machine_failed(seq) ? fail_after_signal(seq, &seq->result->error) : AWAIT_KILL;
}

static int on_signal(struct sequence *seq)
{
    enum stop_signal signal = seq->attempt.stop.signal;
    /* A request to a service manager may have arrived for all that. And the init system stops the
     * server of a stop event by itself. */
    if (machine_failed(seq))
        return seq->outcome.left || seq->process.managed || request_is_stop_event(seq->request)
                   ? fail_after_signal(seq, &seq->result->error)
                   : machine_fail(seq, CAUSE_FINAL, &seq->result->error);
    seq->attempt.stop.signalled = true;
    seq->attempt.stop.began = seq->now;
    seq->attempt.stop.until = seq->now + seq->request->kill_after_ms +
                              (seq->process.managed ? seq->process.manager_limit_ms : 0);
    if (signal == SIGNAL_KILL)
        return on_kill(seq);
    if (seq->attempt.leave.pending && request_signal_leaves(signal, &seq->self))
        return LEAVE;
    return AWAIT_EXIT;
}

static int note_gone(struct sequence *seq)
{
    seq->attempt.stop.gone = true;
    if (!seq->attempt.leave.pending)
        return finish_stop(seq);
    /* What the exit left of --kill-after is still within a stop event's budget. */
    budget_begin_phase(seq);
    seq->budget.hard_end += seq->request->kill_after_ms;
    return LEAVE;
}

static int on_awaited_exit(struct sequence *seq)
{
    if (!machine_failed(seq))
        return note_gone(seq);
    machine_say(seq, LOG_LEVEL_WARNING, "pid %ld is still there after %s: killing it",
                seq->process.mark.pid, duration_show(seq->now - seq->attempt.stop.began).text);
    seq->action.signal = SIGNAL_KILL;
    return KILL;
}

static int on_killed(struct sequence *seq)
{
    if (!machine_failed(seq))
        return note_gone(seq);
    struct error error;
    error_set(&error, ERR_SYSTEM,
              "pid %ld is still there %s after it was killed: it is stuck in the kernel",
              seq->process.mark.pid, duration_show(AFTER_KILL_MS).text);
    return fail_after_signal(seq, &error);
}

#define GO_DOWN (TO(AWAIT_HOST) | TO(LEAVE) | TO(SIGNAL) | TO(FINISHED))

static const struct state TABLE[] = {
    [START] = {"start", .handle = begin, TO(START) | TO(RENEW) | GO_DOWN, .skip = &AS_MEMBER},
    [RENEW] = {"renew", .machine = &MACHINE_UPDATE, .edit = edit_to_renew, on_renewal,
               TO(START) | GO_DOWN | TO(DONE), TOLERANT | EARLY, .skip = &WITHOUT_SLOT},
    [AWAIT_HOST] = {"host-ready", ACTION_AWAIT_HOST, .prepare = prepare_await_host,
                    .handle = on_host_ready, TO(START) | TO(FINISHED), .cause = CAUSE_HOST},
    [LEAVE] = {"leave", .machine = &MACHINE_LEAVE, .handle = after_leave,
               TO(START) | TO(AWAIT_OWN_EXIT) | TO(SIGNAL) | TO(AWAIT_EXIT) | TO(FINISHED)},
    [AWAIT_OWN_EXIT] = {"await-own-exit", ACTION_AWAIT_EXIT, .prepare = prepare_wait,
                        .handle = on_own_exit, TO(SIGNAL) | TO(FINISHED), TOLERANT},
    [SIGNAL] = {"signal", ACTION_SIGNAL, .prepare = prepare_signal, .handle = on_signal,
                TO(LEAVE) | TO(AWAIT_EXIT) | TO(AWAIT_KILL), TOLERANT},
    [AWAIT_EXIT] = {"await-exit", ACTION_AWAIT_EXIT, .prepare = prepare_wait,
                    .handle = on_awaited_exit, TO(KILL) | TO(LEAVE) | TO(FINISHED), TOLERANT},
    [KILL] = {"kill", ACTION_SIGNAL, .handle = on_kill, TO(AWAIT_KILL), TOLERANT},
    [AWAIT_KILL] = {"await-kill", ACTION_AWAIT_EXIT, .prepare = prepare_wait, .handle = on_killed,
                    TO(LEAVE) | TO(FINISHED), TOLERANT},
};

const struct machine MACHINE_STOP = {"stop", STATES(TABLE)};
