/* A command that does not go through puts back what it changed. */
#ifndef BOWOUT_CORE_STEP_UNDO_H
#define BOWOUT_CORE_STEP_UNDO_H

#include "core/action.h"

struct undo_step {
    bool waived;
};

/* Takes back the site's steps, maintenance mode and the slot, and finishes with the outcome that
 * has been set. */
void undo_begin(struct sequence *seq);
/* The server may yet go down, so nothing is to be put back. */
void undo_waive(struct sequence *seq);

step_handler undo_on_site, undo_on_maintenance, undo_on_read, undo_on_write;

#endif
