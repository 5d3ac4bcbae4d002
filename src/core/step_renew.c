#include "core/step_renew.h"

#include "core/steps.h"

#define LOSSES_MAX 3

static bool leaves_for_good(const struct sequence *seq)
{
    return leave_is_on(seq) &&
           (seq->request.goal == GOAL_LEAVE || seq->request.policy == POLICY_LEAVE_ON_POWEROFF);
}

/* Has no other run recorded a proof in this epoch? Its taker may have died before it could. */
static bool has_no_other_proof(const struct sequence *seq, const struct slot_record *record)
{
    const struct slot_record *entered = turn_entered(seq);
    if (text_equal(entered->epoch, record->epoch))
        return text_equal(entered->nonce, entered->epoch);
    return turn_is_our_nonce(seq, record->epoch);
}

static void write_renewal(struct sequence *seq)
{
    const struct request *request = &seq->request;
    const struct member *self = view_find(&seq->view, seq->self.id);
    struct slot_record record = seq->slot.seen.record;
    if (!turn_is_our_nonce(seq, record.nonce))
        turn_enter(seq);
    if (request->goal == GOAL_DRAIN) {
        record.kind = SLOT_DRAIN;
        text_copy(record.reason, sizeof record.reason, request->reason);
        text_copy(record.boot, sizeof record.boot, request->boot);
    } else if (request->ahead && !request->in_unit && record.kind == SLOT_STOP &&
               RULE(GATE_NEVER_LAPSES)) {
        record.kind = SLOT_DRAIN; /* a `stop` would lapse while the host waits for another slot */
        text_copy(record.boot, sizeof record.boot, request->boot);
    } else if (leaves_for_good(seq)) {
        seq->renew.wrote_leave |= record.kind != SLOT_LEAVE;
        record.kind = SLOT_LEAVE;
    } else if (record.kind == SLOT_LEAVE && seq->renew.wrote_leave) {
        record.kind = SLOT_STOP; /* our leave failed, and we stop as a member */
    }
    if (RULE(STOP_SETS_MARK) && request->goal != GOAL_DRAIN && seq->process.mark.pid)
        record.mark = seq->process.mark;
    /* The count at the taking may include the last owner, which has left since. Too high a count
     * would never be reached again if this member were lost. */
    size_t voters = view_voters(&seq->view);
    if (proof_has_passed(seq) && voters > record.voters)
        record.voters = voters;
    else if (proof_has_passed(seq) && voters < record.voters && has_no_other_proof(seq, &record))
        record.voters = voters + (!self && record.owner_voter); /* dropped, it still counts */
    record.pinned = record.kind == SLOT_STOP && (record.pinned || request->site.after_start_ms > 0);
    record.owner_voter |= self && self->voter;
    record.allowance_ms = duration_max(record.allowance_ms, request_allowance_ms(request));
    step_write(seq, STATE_RENEW, &record);
}

static void go_on(struct sequence *seq)
{
    step_not_waiting(seq);
    if (leave_is_on(seq))
        leave_begin(seq);
    else
        stop_begin(seq);
}

void renew_begin(struct sequence *seq)
{
    if (turn_is_held(seq) && (RULE(RENEW_BEFORE_SIGNAL) || seq->request.goal != GOAL_STOP))
        write_renewal(seq);
    else
        go_on(seq);
}

static void give_up(struct sequence *seq, const struct error *cause)
{
    struct error error = *cause;
    error_wrap(&error, "renewing the slot");
    if (hold_for_answer(seq, cause))
        return;
    turn_lose(seq);
    if (!step_fails_open(seq)) {
        step_give_up(seq, &error);
        return;
    }
    step_skip(seq, STEP_SLOT, "going on without the slot: %s", error.text);
    if (leave_check(seq))
        go_on(seq);
}

static void retry(struct sequence *seq, const struct error *error)
{
    bool conflict = error->kind == ERR_CONFLICT;
    if ((!conflict && (!error_is_transient(error->kind) || seq->interrupts > 0)) ||
        seq->now >= duration_min(seq->phase_end, seq->hard_end)) {
        give_up(seq, error);
        return;
    }
    step_waiting(seq, seq->phase_end, "the slot to be renewed (%s)", error->text);
    step_go_after(seq, STATE_RENEW_READ, conflict ? 0 : RETRY_MS);
}

void renew_on_write(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        retry(seq, &event->error);
        return;
    }
    turn_wrote(seq, event->number);
    go_on(seq);
}

/* Another member may have had its turn meanwhile, so the proof is void. */
static void start_over(struct sequence *seq)
{
    if (++seq->renew.losses > LOSSES_MAX) {
        struct error error;
        error_set(&error, ERR_CONFLICT, "it keeps being freed or taken from under us");
        give_up(seq, &error);
        return;
    }
    step_say(seq, LOG_LEVEL_WARNING, "the slot is no longer ours: starting over");
    step_start_over(seq);
    hold_renew(seq);
    queue_rejoin(seq);
}

/* Has another run of this member made of the slot something that we must not write over? */
static bool is_overruled(const struct sequence *seq)
{
    return slot_is_kind(&seq->slot.seen, SLOT_SHUTDOWN) ||
           (slot_is_kind(&seq->slot.seen, SLOT_LEAVE) && seq->request.goal == GOAL_DRAIN);
}

void renew_on_read(struct sequence *seq, const struct event *event)
{
    struct error error;
    if (step_read_failed(event, &error)) {
        retry(seq, &error);
        return;
    }
    const struct slot *seen = &seq->slot.seen;
    turn_see(seq, event->slot);
    if (!slot_owned_by(seen, seq->self.id) || is_overruled(seq) || !turn_covers(seq, &seen->record))
        start_over(seq);
    else if (turn_last_write_arrived(seq))
        go_on(seq);
    else
        write_renewal(seq);
}
