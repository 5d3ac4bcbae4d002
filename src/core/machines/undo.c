/* Puts back what an attempt has changed, the last change first. */
#include "core/budget.h"
#include "core/machine.h"
#include "core/turn.h"

enum {
    TAKE_BACK = 1,
    CALL_OFF,
    MAINTENANCE,
    GIVE_BACK
};

static int undo_next(struct sequence *seq)
{
    struct changes *changes = &seq->changes;
    if (changes->kept || !seq->capabilities)
        return DONE;
    /* The leader may have to be found and called first. */
    seq->budget.phase_end = seq->now + seq->capabilities->election_ms + seq->capabilities->call_ms;
    if (changes->unfit[0])
        return TAKE_BACK;
    if (changes->withdrawn)
        machine_emit(seq, EVENT_CALLED_OFF);
    /* A withdrawal in this same step would be told after the call-off, and so would stay in force.
     */
    seq->events &= ~(1U << EVENT_WITHDRAWN);
    changes->withdrawn = false;
    if (changes->site_steps)
        return CALL_OFF;
    if (changes->maintenance)
        return MAINTENANCE;
    /* A write whose reply was lost may have arrived since the last reading. */
    seq->slot.current &= seq->slot.owned;
    const struct slot_record *seen = &seq->slot.seen.record;
    bool landed_late = turn_is_our_nonce(seq, seen->epoch) && turn_is_our_nonce(seq, seen->nonce);
    return seq->slot.asked || landed_late ? GIVE_BACK : DONE;
}

static void prepare_take_back(struct sequence *seq)
{
    struct action *action = &seq->action;
    machine_say(seq, LOG_LEVEL_WARNING, "%s: taking leadership back", seq->changes.unfit);
    seq->changes.unfit[0] = '\0';
    text_copy(action->member, sizeof action->member, seq->self.id);
    action->leads = false;
    action->deadline =
        duration_min(action->deadline + seq->capabilities->call_ms, seq->budget.hard_end);
    machine_waiting(seq, "%s to lead again", machine_name(seq));
}

static int on_take_back(struct sequence *seq)
{
    if (!machine_failed(seq))
        machine_take_leader(seq, seq->result->leader);
    if (!machine_failed(seq) && machine_leads(seq)) {
        seq->outcome.transfer = TRANSFER_FAILED;
        seq->outcome.transfer_ms = 0;
        seq->outcome.changed = false;
        machine_say(seq, LOG_LEVEL_INFO, "%s leads again", machine_name(seq));
    } else {
        machine_say(seq, LOG_LEVEL_WARNING, "leadership has not come back to %s%s%s",
                    machine_name(seq), machine_failed(seq) ? ": " : "", seq->result->error.text);
    }
    return START;
}

static void prepare_call_off(struct sequence *seq)
{
    seq->changes.site_steps = false;
    budget_time_site_step(seq, seq->request->site.after_start_ms);
    machine_waiting(seq, "--after-start to end");
}

/* The server never went down, so the slot goes back whatever became of these. */
static int leave_in_force(struct sequence *seq)
{
    seq->changes.in_force = seq->outcome.changed = true;
    return START;
}

static const struct skip STEPS_STAY = {0, "what --before-stop did may still be in force",
                                       .handle = leave_in_force};
static const struct skip MAINTENANCE_STAYS = {
    0, "maintenance mode may still be on, until `bowout resume`", .handle = leave_in_force};

static void prepare_maintenance(struct sequence *seq)
{
    seq->changes.maintenance = seq->action.on = false;
}

/* If another run wrote last, it relies on the slot, and the slot is its concern. */
static int edit_to_give_back(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    const struct slot_record *record = &seen->record;
    if (seen->state != SLOT_OWNED ||
        !turn_is_our_nonce(seq, RULE(UNDO_ONLY_IF_UNENTERED) ? record->nonce : record->epoch))
        return DONE;
    if (RULE(UNDO_ONLY_IF_TAKEN) && text_equal(record->epoch, seq->slot.entered.epoch))
        return turn_write(seq, &seq->slot.entered);
    return turn_release(seq);
}

static int on_given_back(struct sequence *seq)
{
    if (machine_failed(seq)) {
        seq->block.passing &= seq->slot.confirmed || seq->result->error.kind == ERR_CONFLICT;
        return BLOCKED;
    }
    if (seq->slot.wrote && !slot_owned_by(&seq->slot.seen, seq->self.id))
        machine_say(seq, LOG_LEVEL_INFO, "gave %s back", machine_turn_word(seq));
    seq->outcome.took_slot &= !seq->slot.wrote;
    seq->slot.asked = seq->slot.confirmed = seq->slot.owned = false;
    return DONE;
}

/* A run that waits tries again after its next attempt, and warns only once. */
static int leave_slot_owned(struct sequence *seq)
{
    const struct error *error = &seq->block.error;
    seq->outcome.changed |= seq->slot.confirmed;
    if (seq->slot.owned ||
        (!seq->wait.why[0] && (seq->slot.confirmed || error_is_transient(error->kind))))
        machine_say(seq, LOG_LEVEL_WARNING,
                    "%s may still own the slot (%s): `bowout resume` frees it", machine_name(seq),
                    error->text);
    return DONE;
}

static const struct state TABLE[] = {
    [START] = {"start", .handle = undo_next,
               TO(TAKE_BACK) | TO(CALL_OFF) | TO(MAINTENANCE) | TO(GIVE_BACK) | TO(DONE)},
    [TAKE_BACK] = {"take-back", ACTION_TRANSFER, .prepare = prepare_take_back,
                   .handle = on_take_back, TO(START), TOLERANT},
    [CALL_OFF] = {"call-off", ACTION_CALL_OFF, .prepare = prepare_call_off, .next = TO(START),
                  .cause = CAUSE_TIDYING, .skip = &STEPS_STAY},
    [MAINTENANCE] = {"end-maintenance", ACTION_MAINTENANCE, .prepare = prepare_maintenance,
                     .next = TO(START), .cause = CAUSE_TIDYING, .skip = &MAINTENANCE_STAYS},
    [GIVE_BACK] = {"give-back", .machine = &MACHINE_UPDATE, .edit = edit_to_give_back,
                   on_given_back, TO(DONE), TOLERANT, CAUSE_TIDYING,
                   .skip = &(const struct skip){.handle = leave_slot_owned}},
};

const struct machine MACHINE_UNDO = {"undo", STATES(TABLE)};
