/* One run's dealings with the slot: what it last saw, what it writes, and whether it owns it. */
#ifndef BOWOUT_CORE_TURN_H
#define BOWOUT_CORE_TURN_H

#include "core/state.h"

/* The states of MACHINE_UPDATE that make a change. */
enum {
    TURN_WRITE = 1,
    TURN_DELETE
};

/* Takes note of a reading. True if another member has begun a turn since the last. */
bool turn_see(struct sequence *seq, const struct slot *slot);
/* The slot as last seen, less a freeze that the run is to ignore. Its writes still keep that. */
struct slot turn_heeded(const struct sequence *seq);
/* Has that member been seen to own the slot? */
bool turn_has_gone_before(const struct sequence *seq, const char *id);

/* Each sets the action's part for a change to the slot as last seen, keeps its freeze, and returns
 * the state that makes the change. */
/* The record gets a new nonce. Within one epoch, the lender is kept. */
int turn_write(struct sequence *seq, const struct slot_record *record);
/* Frees it, or gives it to its lender or a freeze. */
int turn_release(struct sequence *seq);
/* Leaves the borrower's record as it is. A zeroed `lender` ends the loan. */
int turn_set_lender(struct sequence *seq, const struct slot_record *lender);
/* A zeroed `freeze` is the thaw. An owner's record is left as it is. */
int turn_set_freeze(struct sequence *seq, const struct freeze *freeze);

/* Did this run write that nonce? */
bool turn_is_our_nonce(const struct sequence *seq, const char *nonce);

#endif
