/* May this member stop now? `status`, `check` and the sequence all take their answer from here. */
#ifndef BOWOUT_CORE_JUDGE_H
#define BOWOUT_CORE_JUDGE_H

#include "core/action.h"
#include "core/quorum.h"

struct stop_question {
    const struct cluster_view *view;
    struct probe_goal goal;
    size_t expect_voters; /* 0 for no check */
    bool past_gate;       /* a split or too few voters has been reported already */
    /* Nothing has been tried, so what a command would run into on its way to the proof counts too:
     * an alarm, a local server that does not answer and, unless NULL, these two. */
    bool forecast;
    const struct preflight_result *preflight;
    const struct slot *slot;
};

struct verdict judge_stop(const struct stop_question *question);

/* Appends to a refusal each cause against the stop that it does not name, since --force would pass
 * those too. `question` is a forecast. */
void judge_add_other_causes(const struct stop_question *question, const char *code, char *why,
                            size_t size);

/* The refusal for a server that is sure not to come back. It is safe if it may. */
struct verdict judge_preflight(const struct preflight_result *preflight);

/* The refusal for a call that failed so. It is safe unless the cause is an alarm or lost quorum.
 */
struct verdict judge_failed_call(const struct cluster_view *view, const struct error *error);

/* The refusal for a slot that is not to be had. */
struct verdict judge_owned_slot(const struct slot *slot, const struct cluster_view *view);

/* The refusal for a local server that does not answer, and is not down. */
struct verdict judge_busy(const struct member *self);

#endif
