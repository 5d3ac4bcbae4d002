/* What an init system runs around a server that it starts and stops itself. */
#ifndef BOWOUT_DAEMON_HOOK_H
#define BOWOUT_DAEMON_HOOK_H

#include "run/run.h"

/* What hook_stopped() fails with. Not 1: SuccessExitStatus=1 covers ExecStopPost= too. */
#define HOOK_EXIT_SERVER_FAILED 70

/* The stop event. Returns when the server has gone, or cannot be stopped from here. A container is
 * left for its unit to stop. */
void hook_stop(const struct server_choice *choice, struct outcome *outcome);

/* The same up to the signal, before the unit's own stop commands. `hook stop` follows those. */
void hook_drain(const struct server_choice *choice, struct outcome *outcome);

/* After the server's exit: false if its status 1 was a failure, not its answer to a stop. */
bool hook_stopped(const struct settings *settings);

/* The automatic resume. Returns when it is done, the server has gone, or we are told to stop. */
bool hook_started(const struct server_choice *choice, struct error *err);

#endif
