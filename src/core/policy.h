/* The failure policy: what follows when a step is blocked. In doubt, a restart or reboot waits. */
#ifndef BOWOUT_CORE_POLICY_H
#define BOWOUT_CORE_POLICY_H

#include "core/state.h"

enum decision {
    DECISION_RETRY,  /* the same step again in a moment, with all that the attempt has */
    DECISION_WAIT,   /* put all back, pause, and make a new attempt */
    DECISION_SKIP,   /* go on without the step, and say so */
    DECISION_REFUSE, /* put all back, and end the run */
};

/* For seq->block, from the kind of run, the cause and how long it has lasted. */
enum decision policy_decide(const struct sequence *seq);

/* The pause that goes with a retry or a wait. */
int64_t policy_pause_ms(const struct sequence *seq, enum decision decision);
/* What seq->block has the run wait for. It completes "waiting for". */
void policy_describe(const struct sequence *seq, char *out, size_t size);

/* Takes note of what a result shows of the server and the cluster. */
void policy_observe(struct sequence *seq, const struct result *result);
/* Is the cluster meant to have so few voters that it can never spare one? */
bool policy_is_meant_small(const struct sequence *seq);

/* Is a stop event timing a silence, or a lack of a leader, that may yet make the restart the cure?
 */
bool policy_watches_for_cure(const struct sequence *seq);
/* Is it time for a run that waits to hand leadership over, should it lead? */
bool policy_step_down_is_due(const struct sequence *seq);

#endif
