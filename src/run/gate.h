/* The host's one turn at the front of a reboot, while all else on it still runs. */
#ifndef BOWOUT_RUN_GATE_H
#define BOWOUT_RUN_GATE_H

#include "run/run.h"

/* Takes the turn of each installed server that runs, in the order that every host keeps, and then
 * hands their leaderships over. It stops nothing: each server's own stop event follows, and finds
 * the slot its own. Anything but a reboot passes at once, unless a server is a pod. */
void gate_pass(const struct server_choice *choice, struct outcome *outcome);

/* The same before the shutdown reaches the gate, for servers that will be stopped by `deadline`. */
void gate_pass_early(const struct server_choice *choice, enum init_stop_reason reason,
                     int64_t deadline, struct outcome *outcome);

#endif
