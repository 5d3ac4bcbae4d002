#include "core/turn.h"

#include "core/rules.h"

bool turn_has_gone_before(const struct sequence *seq, const char *id)
{
    for (size_t i = 0; i < seq->slot.owner_count; i++)
        if (text_equal(seq->slot.owners[i], id))
            return true;
    return false;
}

struct slot turn_heeded(const struct sequence *seq)
{
    struct slot slot = seq->slot.seen;
    if (seq->request->ignore_freeze && slot_is_kind(&slot, SLOT_FREEZE))
        slot_thaw(&slot);
    else if (seq->request->ignore_freeze)
        slot.freeze = (struct freeze){0};
    return slot;
}

/* Members whose attempts all fail pass the slot round, and that must not keep each other waiting
 * for ever. So a second taking by the same member counts only once it has been renewed. */
bool turn_see(struct sequence *seq, const struct slot *slot)
{
    struct turn *turn = &seq->slot;
    const struct slot_record *record = &slot->record;
    bool is_first = !turn->last_turn[0];
    turn->seen = *slot;
    turn->current = !slot->stale;
    turn->confirmed |= slot->state == SLOT_OWNED && turn_is_our_nonce(seq, record->nonce);
    if (slot->stale)
        return false;
    bool is_anothers = slot->state == SLOT_OWNED && !slot_owned_by(slot, seq->self.id);
    bool is_new_owner = is_anothers && !turn_has_gone_before(seq, record->owner_id) &&
                        turn->owner_count < VIEW_MEMBERS_MAX;
    bool is_turn = is_anothers && !text_equal(turn->last_turn, record->epoch) &&
                   (is_new_owner || !text_equal(record->nonce, record->epoch));
    if (is_new_owner)
        text_copy(turn->owners[turn->owner_count++], MEMBER_ID_MAX, record->owner_id);
    if (is_turn || is_first)
        text_copy(turn->last_turn, sizeof turn->last_turn, slot_epoch(slot));
    return is_turn && !is_first;
}

static int write_over(struct sequence *seq, const struct slot_record *record,
                      const struct slot_record *lender)
{
    seq->action.record = *record;
    seq->action.lender = *lender;
    seq->action.freeze = seq->slot.seen.freeze;
    return TURN_WRITE;
}

int turn_write(struct sequence *seq, const struct slot_record *record)
{
    const struct slot *seen = &seq->slot.seen;
    struct slot_record sent = *record;
    text_format(sent.nonce, sizeof sent.nonce, "%s-%u", seq->request->run_id, ++seq->slot.writes);
    text_copy(seq->slot.sent, sizeof seq->slot.sent, sent.nonce);
    if (!sent.epoch[0])
        text_copy(sent.epoch, sizeof sent.epoch, sent.nonce);
    bool same_epoch = text_equal(sent.epoch, seen->record.epoch);
    return write_over(seq, &sent, same_epoch ? &seen->lender : &(struct slot_record){0});
}

int turn_release(struct sequence *seq)
{
    const struct slot *seen = &seq->slot.seen;
    bool returns =
        RULE(LOAN_IS_RETURNED) && slot_is_lent(seen) && seq->request->goal != GOAL_UNLOCK;
    bool frozen = RULE(FREEZE_OUTLASTS_TURN) && slot_is_frozen(seen);
    if (!returns && !frozen)
        return TURN_DELETE;
    returns = returns && seen->lender.kind != SLOT_FREEZE;
    struct slot_record record = returns ? seen->lender : slot_record_of_freeze(&seen->freeze);
    /* It gets a new epoch, since any proof of the lender's is void. The prefix keeps this run from
     * taking the lender's record for a write of its own. */
    text_format(record.nonce, sizeof record.nonce, "back-%s-%u", seq->request->run_id,
                ++seq->slot.writes);
    text_copy(record.epoch, sizeof record.epoch, record.nonce);
    return write_over(seq, &record, &(struct slot_record){0});
}

int turn_set_lender(struct sequence *seq, const struct slot_record *lender)
{
    return write_over(seq, &seq->slot.seen.record, lender);
}

int turn_set_freeze(struct sequence *seq, const struct freeze *freeze)
{
    struct slot thawed = seq->slot.seen;
    struct slot_record record = slot_record_of_freeze(freeze);
    if (!freeze->id[0] || slot_is_kind(&thawed, SLOT_FREEZE))
        slot_thaw(&thawed);
    if (thawed.state == SLOT_FREE)
        turn_write(seq, &record);
    else
        turn_set_lender(seq, &thawed.lender);
    seq->action.freeze = *freeze;
    return thawed.state == SLOT_FREE && !freeze->id[0] ? TURN_DELETE : TURN_WRITE;
}

bool turn_is_our_nonce(const struct sequence *seq, const char *nonce)
{
    return slot_nonce_is_of(nonce, seq->request->run_id);
}
