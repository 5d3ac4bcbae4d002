/* The last write before the server goes: it shows that the slot is still ours, gives it its final
 * kind, and starts our allowance afresh. */
#ifndef BOWOUT_CORE_STEP_RENEW_H
#define BOWOUT_CORE_STEP_RENEW_H

#include "core/action.h"

struct renew_step {
    bool wrote_leave; /* it was we who made the slot a leave */
    unsigned losses;
};

void renew_begin(struct sequence *seq);

step_handler renew_on_write, renew_on_read;

#endif
