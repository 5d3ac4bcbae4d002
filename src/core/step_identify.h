/* Step 1: who is the server, is the process that server, and what if it does not answer? */
#ifndef BOWOUT_CORE_STEP_IDENTIFY_H
#define BOWOUT_CORE_STEP_IDENTIFY_H

#include "core/action.h"

/* What it finds for all to read is in `self`, `process` and `silence` of the sequence. */
struct identify_step {
    bool named_peers;
    bool guessed; /* `self` is only the member that advertises our endpoint */
};

/* Did the operator give some other member's address? */
bool identify_has_named_peers(const struct sequence *seq);

step_handler identify_on_answer, identify_on_hung_view, identify_on_hung_barrier,
    identify_on_hung_probe;

#endif
