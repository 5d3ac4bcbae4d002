/* A stop event whose time has run out goes while the slot is another's. If that owner is up, it
 * borrows the slot, so that the next one whose time runs out does not go with it. The slot goes
 * back to its lender wherever it would have been freed. */
#ifndef BOWOUT_CORE_STEP_BORROW_H
#define BOWOUT_CORE_STEP_BORROW_H

#include "core/action.h"

struct borrow_step {
    uint64_t declined; /* the revision of a slot that was found not to be worth it */
};

/* True if it has chosen the next state. If not, the stop goes on without the slot. */
bool borrow_begin(struct sequence *seq);

#endif
