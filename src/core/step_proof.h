/* Step 3: prove that the others can carry on. It comes after the slot, so that no other member can
 * be stopped between the proof and our own stop. */
#ifndef BOWOUT_CORE_STEP_PROOF_H
#define BOWOUT_CORE_STEP_PROOF_H

#include "core/action.h"
#include "core/spell.h"

struct proof_step {
    struct spell trouble; /* the cluster does not serve us */
    bool passed;
    size_t count;
    size_t ranked[VIEW_MEMBERS_MAX]; /* indexes into the view */
};

void proof_begin(struct sequence *seq);
bool proof_has_passed(const struct sequence *seq);
/* Another member may have had its turn since. */
void proof_void(struct sequence *seq);

/* The other voters that the last probe found caught up, best first. */
size_t proof_witness_count(const struct sequence *seq);
const struct member *proof_witness(const struct sequence *seq, size_t rank);

step_handler proof_on_barrier, proof_on_probe;

#endif
