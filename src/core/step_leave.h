/* Step 5: leave or stay. */
#ifndef BOWOUT_CORE_STEP_LEAVE_H
#define BOWOUT_CORE_STEP_LEAVE_H

#include "core/action.h"

struct leave_step {
    bool on;
    bool pending;       /* it is removed after the signal */
    struct error doubt; /* why the servers were not seen to hear a client agent leave */
    unsigned free_attempts;
};

/* Decides by the request alone whether the member is to leave. */
void leave_decide(struct sequence *seq);
/* It stays a member after all. */
void leave_call_off(struct sequence *seq);
bool leave_is_on(const struct sequence *seq);
/* Applies the conditions for a leave. False if that ended the sequence; otherwise the leave may
 * have been called off. */
bool leave_check(struct sequence *seq);
bool leave_is_below_floor(const struct sequence *seq);

void leave_begin(struct sequence *seq);
/* Has leave_begin() left the removal until after the signal? Then leave_call() makes it. */
bool leave_is_pending(const struct sequence *seq);
void leave_call(struct sequence *seq);
/* For a process that is gone. True if its leave is unconfirmed, which has ended the sequence. */
bool leave_ends_in_doubt(struct sequence *seq);
/* Carries on for a member that was out of the cluster before we came. */
void leave_found_done(struct sequence *seq);

step_handler leave_on_result, leave_on_free, leave_on_free_read;

#endif
