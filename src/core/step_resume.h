/* The resume. Its order matters: read the slot, see that the marked process is gone, and only then
 * make the barrier, so that it is the new process that is seen to be caught up. The slot is then
 * freed at the revision that was read, which fails if a stop has entered it meanwhile. */
#ifndef BOWOUT_CORE_STEP_RESUME_H
#define BOWOUT_CORE_STEP_RESUME_H

#include "core/action.h"
#include "core/timer.h"

struct resume_step {
    struct timer trouble; /* the member is not back */
    bool said_waiting;
    bool cleared_maintenance;
    enum release release;
    bool has_read;
    struct slot own;                  /* as last read; if we have lent it, as it would come back */
    struct slot first;                /* as it was when this resume first read it */
    int64_t watched_since;            /* when the slot was last seen to change */
    struct timer failing;             /* --after-start is */
    bool vouched;                     /* it has succeeded */
    char vouched_for[SLOT_NONCE_MAX]; /* the slot's nonce at that time */
};

void resume_begin(struct sequence *seq);

step_handler resume_on_read, resume_on_barrier, resume_on_probe, resume_on_promote,
    resume_on_maintenance, resume_on_after_start, resume_on_write;

#endif
