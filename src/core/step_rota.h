/* A store that is full takes no slot, just when every member is restarted to give it more room.
 * Stop events then take turns by the time of day, in the order of their ids. That rests on clocks
 * that agree to about two seconds, and keeps members apart only until the proof can see one go. */
#ifndef BOWOUT_CORE_STEP_ROTA_H
#define BOWOUT_CORE_STEP_ROTA_H

#include "core/action.h"
#include "core/timer.h"

struct rota_step {
    struct timer waiting;
    struct error cause;
};

/* After a write that failed for want of space. True if it has chosen the next state. */
bool rota_begin(struct sequence *seq, const struct error *cause);

#endif
