/* `evict`: look at the members, remove those that core/evict.h allows, and free their slot. It
 * takes no slot itself: a member that is down adds nothing to anybody's quorum. */
#ifndef BOWOUT_CORE_STEP_EVICT_H
#define BOWOUT_CORE_STEP_EVICT_H

#include "core/action.h"
#include "core/evict.h"

struct evict_step {
    char id[MEMBER_ID_MAX]; /* of request.evictee, once it is known */
    struct evict_plan plan;
    size_t removed; /* of the plan's members */
    unsigned free_attempts;
};

/* Whom it is asked to evict, for a message. */
const char *evict_subject(const struct sequence *seq);

step_handler evict_on_view, evict_on_barrier, evict_on_probe, evict_on_read, evict_on_remove,
    evict_on_free, evict_on_free_read;

#endif
