/* A run's time: how long it may wait, and how long each action may take. A stop event must be over
 * within its allowance of the end of its wait. */
#ifndef BOWOUT_CORE_BUDGET_H
#define BOWOUT_CORE_BUDGET_H

#include "core/state.h"

void budget_start(struct sequence *seq);
/* Takes note of the slot as last seen. A stop event's wait starts afresh with each `new_turn`. */
void budget_see_slot(struct sequence *seq, bool new_turn);
/* A stop event is asked again to stop. The first time it stops waiting. The second time it stops
 * talking to the cluster, so that each remaining call fails at once. */
void budget_hurry(struct sequence *seq);
/* A stop event need not wait any longer. */
void budget_permit(struct sequence *seq);
/* A run whose wait ran out while it yielded to others still has its time for one attempt. */
void budget_catch_up(struct sequence *seq);

/* Has a stop event outlasted --wait, so that only its hold keeps it waiting? */
bool budget_is_held(const struct sequence *seq);
/* Gives the work that begins now one --timeout. */
void budget_begin_phase(struct sequence *seq);
/* When that work must end, if this part of --timeout is to be left: 3 for a third. */
int64_t budget_end_less(const struct sequence *seq, int64_t part);
int64_t budget_end(const struct sequence *seq);

/* Sets the times of the action, which is to begin after that pause. */
void budget_time_action(struct sequence *seq, int64_t pause_ms);
/* Has the action end no later than this. */
void budget_cap_action(struct sequence *seq, int64_t deadline);
/* The site's steps have limits of their own, which --timeout does not bound. */
void budget_time_site_step(struct sequence *seq, int64_t limit_ms);

#endif
