/* Step 6: signal once, wait for the exit, and kill if it does not come. */
#ifndef BOWOUT_CORE_STEP_STOP_H
#define BOWOUT_CORE_STEP_STOP_H

#include "core/action.h"

struct stop_step {
    enum stop_signal signal;
    bool signalled;
    bool gone;
    bool removed;  /* from the cluster, by this run; callers of the sequence may read it */
    int64_t began; /* when it was given cause to exit */
};

/* Ends a drain or, for a stop, goes on to the signal. */
void stop_begin(struct sequence *seq);
bool stop_has_signalled(const struct sequence *seq);
/* This run has taken the member out of the cluster. */
void stop_note_removed(struct sequence *seq);
/* Carries on once the member is out of the cluster, or has failed to get out. */
void stop_after_leave(struct sequence *seq);

step_handler stop_on_own_exit, stop_on_signal, stop_on_exit, stop_on_kill, stop_on_killed;

#endif
