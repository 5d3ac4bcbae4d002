/* The site's own steps: --before-stop and --grace once the turn is ours, and --after-start before
 * it ends. A proof comes first, so that nothing is moved for a stop that would be refused, and
 * another follows, since the steps take time and may do anything. */
#ifndef BOWOUT_CORE_STEP_SITE_H
#define BOWOUT_CORE_STEP_SITE_H

#include "core/action.h"
#include "core/timer.h"

typedef void site_sequel(struct sequence *seq);

struct site_step {
    bool begun;
    bool acted; /* so there may be something to take back */
    bool withdrawn;
    site_sequel *sequel;
    struct timer failing;
};

/* True if there were steps to take. Then the proof is made again after them or, if there was none,
 * `sequel` is called. */
bool site_begin(struct sequence *seq, site_sequel *sequel);
/* They are not to be taken. */
void site_waive(struct sequence *seq);
/* Should clients stay away from the member by now? */
bool site_is_withdrawn(const struct sequence *seq);

bool site_has_acted(const struct sequence *seq);
/* For the undo. True if there was something to take back; STATE_UNDO_SITE then does that. */
bool site_calls_off(struct sequence *seq);

/* Enters one of the steps' states, with that time limit. */
void site_go(struct sequence *seq, int state, int64_t limit_ms, const char *what);

step_handler site_on_before_stop, site_on_grace;

#endif
