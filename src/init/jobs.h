/* Waiting outside the service manager's queue. A reboot is cancelled before any unit has stopped,
 * a restart is held in front of the units that depend on the server, and the waiter, a unit of
 * ours, carries either out in turn. Only systemd can do this. Elsewhere init_has_waiter() is false,
 * and every call that would change something fails. */
#ifndef BOWOUT_INIT_JOBS_H
#define BOWOUT_INIT_JOBS_H

#include "init/init.h"

/* Has `install` set the waiter up? Release 0.2.0 did not, and an old systemd cannot have one. */
bool init_has_waiter(void);

/* With `afresh`, one that is about to exit is replaced. Does not wait. */
bool init_start_waiter(bool afresh, struct error *err);

/* Stops the unit, and first its sidecar, ahead of the units that would stop before it. With NULL,
 * the waiter. Waits until it has stopped or the deadline has passed. */
void init_stop_now(const char *unit, int64_t deadline);

/* The gates stop to do their work, and must be started again to do it the next time. */
void init_rearm_gates(void);

/* Where a shutdown that is queued leads: `target` is "reboot.target" or the like for a reboot, and
 * "" for anything else. INIT_STOP_NONE if none is. */
enum init_stop_reason init_read_shutdown(char target[INIT_UNIT_MAX]);

/* Cancels all of its jobs. A boot that the shutdown had cut short goes on. */
bool init_cancel_shutdown(struct error *err);
bool init_begin_shutdown(const char *target, struct error *err);

struct init_restart {
    bool queued;       /* the unit has a restart job, and has not stopped for it yet */
    bool stopping;     /* it has a stop job */
    bool held;         /* by init_hold_restart() */
    size_t dependents; /* the units that are held with it, ours left out */
    /* Unless "", a unit that cannot start or stop because of that hold. */
    char kept[INIT_UNIT_MAX];
};

bool init_read_restart(const char *unit, struct init_restart *restart, struct error *err);

/* Listens to the manager, which costs it less than being asked. Has any job or unit changed since
 * the last call? True also if that is not known. The caller repeats this every few seconds, or ends
 * it with init_stop_listening(), since the manager keeps what has not been read. */
bool init_has_news(void);
void init_stop_listening(void);

/* Has it finished starting, and not begun to stop? */
bool init_is_running(const char *unit);

/* For the restart gate, while that keeps all jobs waiting: from now on only the unit's restart job
 * waits, with those that it has caused. They wait until init_release_restart(). */
bool init_hold_restart(const char *unit, struct error *err);

/* With `cancel`, those jobs are cancelled first, so that nothing restarts. Safe to repeat. */
bool init_release_restart(const char *unit, bool cancel, struct error *err);

/* Queues a restart of a unit that runs. */
bool init_restart_unit(const char *unit, struct error *err);

/* How long the manager gives a unit to stop that sets no limit of its own. */
int64_t init_usual_stop_ms(void);

#endif
