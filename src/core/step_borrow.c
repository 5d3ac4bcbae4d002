#include "core/step_borrow.h"

#include "core/steps.h"

#define POLL_MS 250

/* What is left of the budget is shared with the proof and the transfer. */
static int64_t borrow_end(const struct sequence *seq)
{
    return seq->hard_end - request_site_ms(&seq->request) - seq->request.timeout_ms / 2;
}

static void after_trial(struct sequence *seq, const struct verdict *verdict,
                        const struct error *error)
{
    (void)error;
    const struct slot *seen = &seq->slot.seen;
    if (verdict && verdict->safe &&
        (slot_is_kind(seen, SLOT_FREEZE) ||
         quorum_caught_up(view_find(&seq->view, seen->record.owner_id), seq->barrier))) {
        queue_take_on_loan(seq);
    } else {
        seq->borrow.declined = seen->revision;
        step_go(seq, STATE_QUEUE_READ);
    }
}

bool borrow_begin(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    bool has_lender =
        slot_is_kind(seen, SLOT_FREEZE) || view_find(&seq->view, seen->record.owner_id);
    if (!RULE(EXPIRED_BORROWS) || !seq->request.stop_event || seen->state != SLOT_OWNED ||
        seen->record.kind == SLOT_LEAVE || !has_lender || seen->revision == seq->borrow.declined ||
        seq->now >= borrow_end(seq))
        return false;
    if (!slot_is_lent(seen)) {
        int64_t end = duration_min(seq->now + seq->request.timeout_ms / 3, borrow_end(seq));
        trial_begin(seq, true, end, after_trial);
    } else if (seq->interrupts == 0) {
        step_waiting(seq, borrow_end(seq), "%s to give the slot back", seen->record.owner_name);
        step_go_after(seq, STATE_QUEUE_READ, POLL_MS);
    } else {
        return false;
    }
    return true;
}
