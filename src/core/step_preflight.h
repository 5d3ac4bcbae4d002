/* Will the server come back? It is asked before anything is changed, and again while we queue,
 * since its files are often edited just before a restart. */
#ifndef BOWOUT_CORE_STEP_PREFLIGHT_H
#define BOWOUT_CORE_STEP_PREFLIGHT_H

#include "core/action.h"

struct preflight_step {
    bool blocked;             /* for certain, and nobody has allowed that */
    char why[ERROR_TEXT_MAX]; /* of the last look; "" if it found nothing */
};

/* Takes the event's obstacle, if it has one, and warns of it. True if it has chosen the next state.
 */
bool preflight_steps_in(struct sequence *seq, const struct event *event);

/* True if a stop event holds until the server is mended. It has then chosen the next state. */
bool preflight_holds(struct sequence *seq);

#endif
