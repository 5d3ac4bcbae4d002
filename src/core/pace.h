/* How often a group's waiters call the store. All of them would be too many for it, so only those
 * near the front of the queue watch the places. */
#ifndef BOWOUT_CORE_PACE_H
#define BOWOUT_CORE_PACE_H

#include "core/state.h"

/* Is the run in a group, and too far back in its queue or not yet in it? */
bool pace_is_far(const struct sequence *seq);

/* The pause of such a run, which ends before it can have come to the front. */
int64_t pace_far_pause_ms(const struct sequence *seq);

/* After a lost compare-and-swap: a pause that differs from run to run, and grows with each loss. */
int64_t pace_backoff_ms(const struct sequence *seq, int64_t most_ms);

/* For how long a free place is left to those who are ahead in the queue. They may have died. */
int64_t pace_patience_ms(const struct group_standing *standing);

#endif
