/* Whether the member leaves. It is meant to for as long as STEP_LEAVE is due. */
#ifndef BOWOUT_CORE_MACHINES_LEAVE_H
#define BOWOUT_CORE_MACHINES_LEAVE_H

#include "core/machine.h"

/* Has a leave that is due all its conditions? */
struct verdict leave_judge(const struct sequence *seq);
bool leave_is_below_floor(const struct sequence *seq);
/* Is the member not expected back? */
bool leave_is_for_good(const struct sequence *seq);

#endif
