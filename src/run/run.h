/* Carries the sequence of src/core out on a real server. Commands come through here or, for all of
 * a host's servers, through host.h. Hooks, the daemon and the Windows service come through
 * stop_event.h. */
#ifndef BOWOUT_RUN_RUN_H
#define BOWOUT_RUN_RUN_H

#include "core/sequence.h"
#include "init/init.h"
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

/* stop_watch.c: the reason for a stop can change while it is held: a restart becomes a stop, a
 * reboot or a power-off, and a reboot is overtaken by a power-off. */

struct stop_watch {
    const char *unit;             /* as for init_read_stop_reason() */
    enum init_stop_reason reason; /* the latest */
    /* The rest starts zeroed. */
    int64_t ask_at;
    bool dropped; /* the sequence has finished with nothing done, since the reason has changed */
};

/* Between two steps. Asks the manager now and then, and drops a hold whose reason has gone. */
void stop_watch_look(struct stop_watch *watch, struct sequence *seq);

/* run_sequence() for a stop event, whose hold `watch` may drop. */
void run_watched(struct server *server, const struct request *request, struct stop_watch *watch,
                 struct outcome *outcome);

/* Logs why an outcome is not "done", and its fix. */
void run_log_outcome(const struct outcome *outcome);

/* evict.c: removes members that are down, through one that is up. */

/* `member` is a name or an id; NULL for all that are down. It goes by the server's settings, logs
 * each decision, and leaves the report of a failure to the caller. Only a RUN_COMMAND lowers the
 * intended size. */
void evict_run(struct server *server, const char *member, enum run_kind kind,
               struct outcome *outcome);

/* drain_lock.c: drains of one member run one at a time, however each of them names it. */

/* Waits up to request->wait_ms, and takes the time spent off it. NULL, with the refusal in
 * `outcome`, if it cannot be had. The caller calls os_lock_release(). */
struct os_lock *drain_lock_take(struct server *server, struct request *request,
                                struct outcome *outcome);

#endif
