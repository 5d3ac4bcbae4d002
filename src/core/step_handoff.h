/* Step 4: take the node out of discovery if asked to, and hand leadership over. */
#ifndef BOWOUT_CORE_STEP_HANDOFF_H
#define BOWOUT_CORE_STEP_HANDOFF_H

#include "core/action.h"
#include "core/spell.h"

struct handoff_step {
    struct spell trouble; /* no leader is known */
    bool maintenance_sent;
    size_t attempts;
    int64_t began;
    struct error failure;
};

void handoff_begin(struct sequence *seq);
/* May this run have turned maintenance mode on? */
bool handoff_sent_maintenance(const struct sequence *seq);

step_handler handoff_on_maintenance, handoff_on_leader, handoff_on_transfer, handoff_on_cancel;

#endif
