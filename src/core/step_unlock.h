/* `unlock`: free the slot whoever holds it, and say whose it was. */
#ifndef BOWOUT_CORE_STEP_UNLOCK_H
#define BOWOUT_CORE_STEP_UNLOCK_H

#include "core/action.h"
#include "core/timer.h"

struct unlock_step {
    struct timer trouble; /* the cluster does not serve us */
};

step_handler unlock_on_read, unlock_on_delete;

#endif
