/* A run, as a step function: the result of an action goes in and the next action comes out. It does
 * no I/O and reads no clock, so the agent and the simulator drive the very same code.
 *
 *     sequence_start(&seq, &request, capabilities, &narrator, now);
 *     while (seq.action.type != ACTION_FINISH)
 *         sequence_step(&seq, perform(&seq.action));
 *     use(&seq.outcome);
 *
 * A caller reads those two fields and no other. */
#ifndef BOWOUT_CORE_SEQUENCE_H
#define BOWOUT_CORE_SEQUENCE_H

#include "core/state.h"

/* The request and the capabilities must outlast the run. */
void sequence_start(struct sequence *seq, const struct request *request,
                    const struct capabilities *capabilities, const struct narrator *narrator,
                    int64_t now);

/* Takes the result of seq->action and sets the next. */
void sequence_step(struct sequence *seq, const struct result *result);

/* Takes the next of the events that the last step gave rise to. After the last one it returns
 * false, and `event` still says how the run stands. */
bool sequence_next_event(struct sequence *seq, struct event *event);

/* Has the action begin now, for which it has as much time as it had. */
void sequence_end_pause(struct sequence *seq, int64_t now);

/* For a run that has yielded between two attempts: has the next one begin now. */
void sequence_resume(struct sequence *seq, int64_t now);

/* For traces: "view" or, within a shared machine, "take-write". */
struct state_name {
    char text[48];
};
struct state_name sequence_state_name(const struct sequence *seq);

#endif
