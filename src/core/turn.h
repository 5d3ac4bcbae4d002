/* One run's dealings with the slot: what it last saw, what it wrote, and whether it holds it. */
#ifndef BOWOUT_CORE_TURN_H
#define BOWOUT_CORE_TURN_H

#include "core/action.h"

struct turn {
    struct slot seen; /* the last reading, or our own last write; anyone may read it */
    bool holding;
    bool asked;     /* a write to take it was sent, so there may be something to put back */
    bool confirmed; /* and we know that one arrived */
    unsigned writes;
    char epoch[SLOT_NONCE_MAX]; /* under which we are holding it */
    struct slot_record sent;
    struct slot_record entered; /* what another run of this member had written */
};

/* Takes note of a reading. */
void turn_see(struct sequence *seq, const struct slot *slot);

/* Each sets the action's part for a change to the slot as last seen, and keeps its freeze. */
/* The record gets a new nonce. Within one epoch, the lender is kept. */
void turn_prepare_write(struct sequence *seq, const struct slot_record *record);
/* Chooses the action too: a delete, or the write that gives it to a lender or a freeze. */
void turn_prepare_release(struct sequence *seq);
/* Leaves the borrower's record as it is. A zeroed `lender` ends the loan. */
void turn_prepare_lender(struct sequence *seq, const struct slot_record *lender);
/* Chooses the action too. A zeroed `freeze` is the thaw. An owner's record is left as it is. */
void turn_prepare_freeze(struct sequence *seq, const struct freeze *freeze);
/* Takes note that the last write arrived. */
void turn_wrote(struct sequence *seq, uint64_t revision);
/* Is the slot as last seen our last write? */
bool turn_last_write_arrived(const struct sequence *seq);
bool turn_is_our_nonce(const struct sequence *seq, const char *nonce);

/* The next write is to take the slot. */
void turn_ask(struct sequence *seq);
bool turn_was_asked(const struct sequence *seq);
/* One of our writes has been read back. */
void turn_confirm(struct sequence *seq);
bool turn_is_confirmed(const struct sequence *seq);

/* The slot as last seen is ours from now on. */
void turn_begin(struct sequence *seq);
/* We can no longer count on it. */
void turn_lose(struct sequence *seq);
bool turn_is_held(const struct sequence *seq);
/* "" unless it is held. */
const char *turn_epoch(const struct sequence *seq);
/* Is this record of the epoch under which our turn began? */
bool turn_covers(const struct sequence *seq, const struct slot_record *record);

/* The slot as last seen is another run's of this member, and we are about to write over it. */
void turn_enter(struct sequence *seq);
/* What that run had written; zeroed if there was none. */
const struct slot_record *turn_entered(const struct sequence *seq);

#endif
