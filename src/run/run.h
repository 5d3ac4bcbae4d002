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

/* The same for a drain or a resume by a caller that has one server. If that has a rider, the rider
 * gets the same. */
void run_with_rider(struct server *server, const struct request *request, struct outcome *outcome);

enum run_moment {
    RUN_BUSY,   /* within a call or a site's step, at every wake-up */
    RUN_PAUSED, /* between two attempts, about once a second */
    RUN_READY,  /* it has its turn, and is about to finish: only in run_together() */
};

/* Whoever has a say in a stop event while it runs. It is the first member of their own struct. */
struct run_watch {
    /* A yes has the run put everything back, and end with `called_off` in its outcome. Unless the
     * moment is RUN_BUSY, it may make calls on the servers. */
    bool (*calls_off)(struct run_watch *watch, const struct event *latest, enum run_moment moment);
    /* For the note of the wait. */
    bool can_cancel;
    bool put_off;
};

void run_watched(struct server *server, const struct request *request, struct run_watch *watch,
                 struct outcome *outcome);

/* Takes the turn of all these servers or of none: see core/together.h. `watch` may be NULL. */
void run_together(size_t count, struct server *const *servers, const struct request *requests,
                  struct run_watch *watch, struct outcome *outcomes);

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
