#include "core/step_undo.h"

#include "core/steps.h"

static void finish(struct sequence *seq)
{
    /* Exit 3 promises that nothing changed. */
    if (seq->outcome.changed && seq->outcome.exit_code == EXIT_REFUSED)
        seq->outcome.exit_code = EXIT_FAILED;
    step_go(seq, STATE_FINISHED);
}

static void undo_slot(struct sequence *seq)
{
    if (!seq->undo.waived && turn_was_asked(seq))
        step_go(seq, STATE_UNDO_READ);
    else
        finish(seq);
}

static void undo_cluster(struct sequence *seq)
{
    step_not_waiting(seq);
    if (seq->capabilities)
        seq->phase_end = seq->now + seq->capabilities->election_ms + seq->capabilities->call_ms;
    if (!seq->undo.waived && transfer_sent_maintenance(seq)) {
        seq->action.on = false;
        step_go(seq, STATE_UNDO_MAINTENANCE);
    } else {
        undo_slot(seq);
    }
}

void undo_begin(struct sequence *seq)
{
    step_not_waiting(seq);
    if (seq->undo.waived || !site_calls_off(seq))
        undo_cluster(seq);
}

/* The server never went down, so the slot goes back whatever became of the step. */
void undo_on_site(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        seq->outcome.changed = true;
        step_say(seq, LOG_LEVEL_WARNING, "what --before-stop did may still be in force: %s",
                 event->error.text);
    }
    undo_cluster(seq);
}

void undo_waive(struct sequence *seq)
{
    seq->undo.waived = true;
}

void undo_on_maintenance(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        seq->outcome.changed = true;
        step_say(seq, LOG_LEVEL_WARNING,
                 "maintenance mode may still be on (%s): run `bowout resume`", event->error.text);
    }
    undo_slot(seq);
}

static void retry(struct sequence *seq, const struct error *error)
{
    bool worth_it =
        error->kind == ERR_CONFLICT || (error_is_transient(error->kind) && turn_is_confirmed(seq));
    if (worth_it && seq->now + RETRY_MS < duration_min(seq->phase_end, seq->hard_end)) {
        step_waiting(seq, seq->phase_end, "the slot to be given back (%s)", error->text);
        step_go_after(seq, STATE_UNDO_READ, error->kind == ERR_CONFLICT ? 0 : RETRY_MS);
        return;
    }
    seq->outcome.changed |= turn_is_confirmed(seq);
    if (turn_is_confirmed(seq) || error_is_transient(error->kind))
        step_say(seq, LOG_LEVEL_WARNING, "%s may still own the slot (%s): `bowout resume` frees it",
                 step_name(seq), error->text);
    finish(seq);
}

void undo_on_read(struct sequence *seq, const struct event *event)
{
    struct error error;
    if (step_read_failed(event, &error)) {
        retry(seq, &error);
        return;
    }
    const struct slot_record *record = &seq->slot.seen.record;
    turn_see(seq, event->slot);

    /* If another run wrote last, it relies on the slot, and the slot is its concern. */
    bool ours =
        turn_is_our_nonce(seq, RULE(UNDO_ONLY_IF_UNENTERED) ? record->nonce : record->epoch);
    if (seq->slot.seen.state != SLOT_OWNED || !ours) {
        finish(seq);
        return;
    }
    turn_confirm(seq);
    if (RULE(UNDO_ONLY_IF_TAKEN) && text_equal(record->epoch, turn_entered(seq)->epoch))
        step_write(seq, STATE_UNDO_RESTORE, turn_entered(seq));
    else
        step_release(seq, STATE_UNDO_DELETE);
}

void undo_on_write(struct sequence *seq, const struct event *event)
{
    if (step_failed(event)) {
        retry(seq, &event->error);
        return;
    }
    if (seq->state == STATE_UNDO_DELETE)
        step_say(seq, LOG_LEVEL_INFO, "gave the slot back");
    seq->outcome.took_slot = false;
    finish(seq);
}
