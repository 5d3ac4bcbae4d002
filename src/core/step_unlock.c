#include "core/step_unlock.h"

#include "core/steps.h"

static void retry(struct sequence *seq, const struct error *error)
{
    if (!step_outwaits(seq, &seq->unlock.trouble, STATE_UNLOCK_READ, error))
        step_fail(seq, error);
}

static void finish(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    char was[ERROR_TEXT_MAX];
    if (seen->state == SLOT_OWNED)
        text_format(was, sizeof was, "%s held (%s since %s: %s)", seen->record.owner_name,
                    slot_kind_word(seen->record.kind), seen->record.since, seen->record.reason);
    else
        text_format(was, sizeof was, "was unreadable (%s)", seen->why);
    seq->outcome.changed = !seq->request.dry_run;
    if (seq->request.dry_run)
        step_done(seq, "dry-run", "dry run: would free the slot, which %s", was);
    else
        step_done(seq, "unlocked", "freed the slot, which %s", was);
}

void unlock_on_read(struct sequence *seq, const struct event *event)
{
    struct error error;
    if (step_read_failed(event, &error)) {
        error_wrap(&error, "the slot cannot be freed");
        retry(seq, &error);
        return;
    }
    /* After a delete whose reply was lost, a new owner's slot is not the one that we were asked
     * to free. */
    bool retried = seq->slot.seen.state != SLOT_FREE;
    if (retried && (event->slot->state == SLOT_FREE ||
                    !text_equal(event->slot->record.epoch, seq->slot.seen.record.epoch))) {
        finish(seq);
        return;
    }
    turn_see(seq, event->slot);
    if (event->slot->state == SLOT_FREE)
        step_done(seq, "already-free", "the slot is free already");
    else if (slot_is_kind(event->slot, SLOT_FREEZE))
        step_refuse_for_slot(seq);
    else if (seq->request.dry_run)
        finish(seq);
    else
        step_release(seq, STATE_UNLOCK_DELETE);
}

void unlock_on_delete(struct sequence *seq, const struct event *event)
{
    if (step_failed(event))
        retry(seq, &event->error);
    else
        finish(seq);
}
