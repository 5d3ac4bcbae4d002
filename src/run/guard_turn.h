/* Which turn a `guard` takes. The slot's reason tells a repeat, which takes up the turn that a
 * failed run has kept, from another command, which must not end that turn and release the roll. */
#ifndef BOWOUT_RUN_GUARD_TURN_H
#define BOWOUT_RUN_GUARD_TURN_H

#include "run/host.h"

/* Names a command for the default reason: its program, and a tag that stands for its arguments. */
void guard_turn_label(struct server *server, char *const *command, char *out, size_t size);

/* host_drain(), which also says how to get into a turn that this host has kept for another. */
bool guard_turn_take(struct host *host, const char *label);

#endif
