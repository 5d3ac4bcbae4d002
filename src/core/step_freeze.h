/* `freeze` and `thaw`. Neither waits for a turn that is under way, or disturbs it. */
#ifndef BOWOUT_CORE_STEP_FREEZE_H
#define BOWOUT_CORE_STEP_FREEZE_H

#include "core/action.h"
#include "core/timer.h"

struct freeze_step {
    struct timer trouble; /* the cluster does not serve us */
    struct freeze found;  /* that the last write was to end or replace */
};

void freeze_begin(struct sequence *seq);

/* Refuses a command because of the freeze in the slot as last seen. False if there is none. */
bool freeze_refuses(struct sequence *seq);

step_handler freeze_on_view, freeze_on_read, freeze_on_write;

#endif
