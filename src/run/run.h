/* Carries the sequence of src/core out on a real server. Commands come through here or, for all of
 * a host's servers, through host.h. Hooks, the daemon and the Windows service come through
 * stop_event.h. */
#ifndef BOWOUT_RUN_RUN_H
#define BOWOUT_RUN_RUN_H

#include "run/stop_watch.h"
#include "server/open.h"

/* Fills a request from the settings, the local state and the occasion's defaults. The caller may
 * then adjust it. */
void run_request(struct server *server, enum goal goal, enum run_kind kind,
                 struct request *request);

/* The --wait that such a request gets. */
int64_t run_wait_ms(const struct settings *settings, enum goal goal, enum run_kind kind);

struct site_times run_site_times(const struct settings *settings);

/* Runs the sequence to its end, logs each decision, and records the result in the local state. The
 * caller reports an outcome that is not "done". */
void run_sequence(struct server *server, const struct request *request, struct outcome *outcome);

/* The same for a stop event, whose hold `watch` may drop. */
void run_watched(struct server *server, const struct request *request, struct stop_watch *watch,
                 struct outcome *outcome);

/* Logs why an outcome is not "done", and its fix. */
void run_log_outcome(const struct outcome *outcome);

#endif
