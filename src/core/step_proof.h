/* Step 3: prove that the others can carry on. It comes after the slot, so that no other member can
 * be stopped between the proof and our own stop. */
#ifndef BOWOUT_CORE_STEP_PROOF_H
#define BOWOUT_CORE_STEP_PROOF_H

#include "core/action.h"
#include "core/timer.h"

struct proof_step {
    struct timer trouble; /* the cluster does not serve us */
    bool passed;
    bool again;                 /* another member has come to lead since it first passed */
    char leader[MEMBER_ID_MAX]; /* under whom it last passed */
    size_t count;
    size_t ranked[VIEW_MEMBERS_MAX]; /* indexes into the view */
};

void proof_begin(struct sequence *seq);
bool proof_has_passed(const struct sequence *seq);
/* A proof shows that the others reach one leader, and nothing of whether they reach the next. If
 * another leads by now, or nobody is known to, this proves quorum again and returns true. */
bool proof_begin_again(struct sequence *seq);
/* Another member may have had its turn since. */
void proof_void(struct sequence *seq);

/* The other voters that the last probe found caught up, best first. */
size_t proof_witness_count(const struct sequence *seq);
const struct member *proof_witness(const struct sequence *seq, size_t rank);

step_handler proof_on_barrier, proof_on_probe;

#endif
