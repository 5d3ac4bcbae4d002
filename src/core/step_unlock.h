/* `unlock`: free the slot whoever holds it, and say whose it was. */
#ifndef BOWOUT_CORE_STEP_UNLOCK_H
#define BOWOUT_CORE_STEP_UNLOCK_H

#include "core/action.h"
#include "core/spell.h"

struct unlock_step {
    struct spell trouble; /* the cluster does not serve us */
};

step_handler unlock_on_read, unlock_on_delete;

#endif
