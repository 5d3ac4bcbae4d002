/* `handover`: moves leadership from whichever member has it. Nobody stops, so it takes no turn. */
#ifndef BOWOUT_CORE_STEP_MOVE_H
#define BOWOUT_CORE_STEP_MOVE_H

#include "core/action.h"
#include "core/timer.h"

struct move_step {
    struct timer trouble; /* the cluster does not serve us */
    int64_t began;
};

step_handler move_on_read, move_on_transfer;

#endif
