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
/* Its wait is over as if by itself. Unlike a permit, that holds only until the next turn. */
void budget_run_out(struct sequence *seq);
/* However long ago its wait ran out, a stop event has the time for one attempt, or for putting one
 * back. The wait itself stays over. */
void budget_catch_up(struct sequence *seq);

/* A resume's member has begun to settle, and that time is not taken from the wait. */
void budget_allow_settling(struct sequence *seq, int64_t settle_ms);

/* These three are for a run that has yielded to the others of its host. */

/* Begins a phase. The time spent at the stage is not taken from the attempt. */
void budget_pass_stage(struct sequence *seq);
bool budget_has_yielded_long(const struct sequence *seq);
/* A stop event that made no attempts saw no turns go by. It gets that time back, up to `latest`. */
void budget_extend_wait(struct sequence *seq, int64_t latest);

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
