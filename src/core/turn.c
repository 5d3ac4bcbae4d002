#include "core/turn.h"

#include <string.h>

#include "core/rules.h"
#include "core/sequence.h"

void turn_see(struct sequence *seq, const struct slot *slot)
{
    seq->slot.seen = *slot;
}

void turn_prepare_write(struct sequence *seq, const struct slot_record *record)
{
    struct slot_record *sent = &seq->slot.sent;
    *sent = *record;
    text_format(sent->nonce, sizeof sent->nonce, "%s-%u", seq->request.run_id, ++seq->slot.writes);
    if (!sent->epoch[0])
        text_copy(sent->epoch, sizeof sent->epoch, sent->nonce);
    seq->action.record = *sent;
    if (text_equal(sent->epoch, seq->slot.seen.record.epoch))
        seq->action.lender = seq->slot.seen.lender;
    else
        seq->action.lender = (struct slot_record){0};
    seq->action.freeze = seq->slot.seen.freeze;
    seq->action.expected = seq->slot.seen.revision;
}

void turn_prepare_release(struct sequence *seq)
{
    struct action *action = &seq->action;
    const struct slot *seen = &seq->slot.seen;
    bool returns = RULE(LOAN_IS_RETURNED) && slot_is_lent(seen) && seq->request.goal != GOAL_UNLOCK;
    bool frozen = RULE(FREEZE_OUTLASTS_TURN) && slot_is_frozen(seen);
    action->type = returns || frozen ? ACTION_SLOT_WRITE : ACTION_SLOT_DELETE;
    action->expected = seen->revision;
    action->freeze = seen->freeze;
    if (!returns && !frozen)
        return;
    /* A new epoch, since any proof of the lender's is void. The nonce is no run's own. */
    returns = returns && seen->lender.kind != SLOT_FREEZE;
    action->record = returns ? seen->lender : slot_record_of_freeze(&seen->freeze);
    action->lender = (struct slot_record){0};
    text_format(action->record.nonce, sizeof action->record.nonce, "back-%s-%u",
                seq->request.run_id, ++seq->slot.writes);
    text_copy(action->record.epoch, sizeof action->record.epoch, action->record.nonce);
}

void turn_prepare_lender(struct sequence *seq, const struct slot_record *lender)
{
    seq->action.record = seq->slot.seen.record;
    seq->action.lender = *lender;
    seq->action.freeze = seq->slot.seen.freeze;
    seq->action.expected = seq->slot.seen.revision;
}

void turn_prepare_freeze(struct sequence *seq, const struct freeze *freeze)
{
    struct slot thawed = seq->slot.seen;
    if (!freeze->id[0] || slot_is_kind(&thawed, SLOT_FREEZE))
        slot_thaw(&thawed);
    if (thawed.state == SLOT_FREE) {
        struct slot_record record = slot_record_of_freeze(freeze);
        turn_prepare_write(seq, &record);
    } else {
        turn_prepare_lender(seq, &thawed.lender);
    }
    seq->action.freeze = *freeze;
    seq->action.type =
        thawed.state == SLOT_FREE && !freeze->id[0] ? ACTION_SLOT_DELETE : ACTION_SLOT_WRITE;
}

void turn_wrote(struct sequence *seq, uint64_t revision)
{
    seq->slot.seen = (struct slot){.state = SLOT_OWNED, .revision = revision};
    seq->slot.seen.record = seq->action.record;
    seq->slot.seen.lender = seq->action.lender;
    seq->slot.seen.freeze = seq->action.freeze;
}

bool turn_last_write_arrived(const struct sequence *seq)
{
    return text_equal(seq->slot.seen.record.nonce, seq->slot.sent.nonce);
}

bool turn_is_our_nonce(const struct sequence *seq, const char *nonce)
{
    return text_starts_with(nonce, seq->request.run_id) &&
           nonce[strlen(seq->request.run_id)] == '-';
}

void turn_ask(struct sequence *seq)
{
    seq->slot.asked = true;
}

bool turn_was_asked(const struct sequence *seq)
{
    return seq->slot.asked;
}

void turn_confirm(struct sequence *seq)
{
    seq->slot.confirmed = true;
}

bool turn_is_confirmed(const struct sequence *seq)
{
    return seq->slot.confirmed;
}

void turn_begin(struct sequence *seq)
{
    seq->slot.holding = true;
    seq->slot.confirmed = true;
    text_copy(seq->slot.epoch, sizeof seq->slot.epoch, seq->slot.seen.record.epoch);
}

void turn_lose(struct sequence *seq)
{
    seq->slot.holding = false;
}

bool turn_is_held(const struct sequence *seq)
{
    return seq->slot.holding;
}

const char *turn_epoch(const struct sequence *seq)
{
    return seq->slot.holding ? seq->slot.epoch : "";
}

bool turn_covers(const struct sequence *seq, const struct slot_record *record)
{
    return text_equal(record->epoch, seq->slot.epoch);
}

void turn_enter(struct sequence *seq)
{
    seq->slot.entered = seq->slot.seen.record;
}

const struct slot_record *turn_entered(const struct sequence *seq)
{
    return &seq->slot.entered;
}
