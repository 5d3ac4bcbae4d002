/* A proof of quorum made without the slot. Nothing may be stopped on it: it only tells a stop event
 * whether the slot is worth asking for, and `handover` who is fit to lead. */
#ifndef BOWOUT_CORE_STEP_TRIAL_H
#define BOWOUT_CORE_STEP_TRIAL_H

#include "core/action.h"
#include "core/quorum.h"

/* Takes the verdict, which is NULL after an `error`, and chooses the next state. */
typedef void trial_sequel(struct sequence *seq, const struct verdict *verdict,
                          const struct error *error);

struct trial_step {
    trial_sequel *sequel;
    bool hears_all;
    int64_t end;
};

/* Makes no call after `end`. With `hears_all` it waits for every member, not just for enough. */
void trial_begin(struct sequence *seq, bool hears_all, int64_t end, trial_sequel *sequel);

step_handler trial_on_barrier, trial_on_probe;

#endif
