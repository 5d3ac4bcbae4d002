#include "core/turn.h"

#include <string.h>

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
    if (!sent->tenure[0])
        text_copy(sent->tenure, sizeof sent->tenure, sent->nonce);
    seq->action.record = *sent;
    seq->action.expected = seq->slot.seen.revision;
}

void turn_prepare_delete(struct sequence *seq)
{
    seq->action.expected = seq->slot.seen.revision;
}

void turn_wrote(struct sequence *seq, uint64_t revision)
{
    seq->slot.seen = (struct slot){.state = SLOT_HELD, .revision = revision};
    seq->slot.seen.record = seq->slot.sent;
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
    text_copy(seq->slot.tenure, sizeof seq->slot.tenure, seq->slot.seen.record.tenure);
}

void turn_lose(struct sequence *seq)
{
    seq->slot.holding = false;
}

bool turn_is_held(const struct sequence *seq)
{
    return seq->slot.holding;
}

bool turn_covers(const struct sequence *seq, const struct slot_record *record)
{
    return text_equal(record->tenure, seq->slot.tenure);
}

void turn_enter(struct sequence *seq)
{
    seq->slot.entered = seq->slot.seen.record;
}

const struct slot_record *turn_entered(const struct sequence *seq)
{
    return &seq->slot.entered;
}
