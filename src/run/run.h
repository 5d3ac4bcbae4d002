/* Carries the sequence of src/core out on a real server. Commands, hooks, the daemon and the
 * Windows service all come through here. */
#ifndef BOWOUT_RUN_RUN_H
#define BOWOUT_RUN_RUN_H

#include "server/server.h"

enum occasion {
    OCCASION_COMMAND,
    OCCASION_GUARD,
    OCCASION_STOP_EVENT, /* with GOAL_STOP */
    OCCASION_START,      /* with GOAL_RESUME: the automatic resume */
};

/* Fills a request from the settings, the local state and the occasion's defaults. The caller may
 * then adjust it: poweroff, stop_signal, no_signal, reason, wait_ms. */
void run_request(struct server *server, enum goal goal, enum occasion occasion,
                 struct request *request);

/* Shrinks a stop event to fit a service manager's limit: `wait` first. 0 means no limit. */
void run_fit_request(struct request *request, int64_t limit_ms);

/* Runs the sequence to its end, logs each decision, and records the result in the local state. The
 * caller reports an outcome that is not "done". */
void run_sequence(struct server *server, const struct request *request, struct outcome *outcome);

/* Drains of one member run one at a time. Takes that lock, waiting up to request->wait_ms and
 * taking the time spent off it. NULL, with the refusal in `outcome`, if it cannot be had. */
struct os_lock *run_lock_drain(struct server *server, struct request *request,
                               struct outcome *outcome);

#endif
