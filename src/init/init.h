/* The service manager: systemd, the Windows service control manager, or none. */
#ifndef BOWOUT_INIT_INIT_H
#define BOWOUT_INIT_INIT_H

#include "os/process.h"

#define INIT_UNIT_MAX 256

enum init_owner {
    INIT_OWNER_NONE,    /* nothing would revive it: signal it */
    INIT_OWNER_UNIT,    /* a unit's or service's main process, or the `run` or launcher that is */
    INIT_OWNER_KUBELET, /* a static pod, which cannot be stopped from here */
};

struct init_unit {
    enum init_owner owner;
    char name[INIT_UNIT_MAX];
    enum os_signal stop_signal; /* what the manager sends on a stop */
    bool drains_itself;         /* bowout's hook or wrapper runs when it stops */
    int64_t stop_limit_ms;      /* how long the manager allows a stop; 0 if unknown or endless */
    bool failed;                /* its last run did, and no other has begun */
    bool stopping;              /* the manager is now carrying out a requested stop or restart */
    long main_pid;              /* 0 if it has none, or the system does not say */
    bool contains;              /* the process asked about is in a container that the unit runs */
    bool oneshot;               /* its commands end when it has started */
    bool headless;              /* it has started, and the manager knows of no main process */
    char exposure[512];         /* "", or how another account can reach root through our hooks */
};

/* For main(), straight after os_start(). If the Windows service manager started us, this connects
 * to it and restores the arguments. That comes before the options are read, so that a mistake in
 * them is reported and logged, and is not a start that times out. */
bool init_connect(char **argv, struct error *err);

/* For main(), before anything reads a variable. systemd gives root's hooks the server's
 * environment and folder, which the server's account may be able to write. In a hook, and in any
 * command that came through bowout-launch, this leaves only what root or systemd has set, and logs
 * the names of the rest. It may start the program afresh. */
void init_distrust_environment(char **argv);

/* The unit that runs this process itself, or through `bowout run`; else INIT_OWNER_NONE. */
void init_unit_of(const struct os_process *process, struct init_unit *unit);

/* The systemd service whose main process this is. If there is none, `unit` is left as it is. */
bool init_unit_of_main(long pid, struct init_unit *unit);

/* Looks up a unit or service by name; with NULL, the one that we run in. `pid` is its main process,
 * or 0 if it has none. */
bool init_find_unit(const char *name, struct init_unit *unit, long *pid, struct error *err);

/* What tells the unit's current or last run from any other: its $INVOCATION_ID. */
#define INIT_RUN_ID_MAX 33
bool init_run_id(const char *name, char id[INIT_RUN_ID_MAX]);

/* Queues a stop of the unit, and returns without waiting for it. */
bool init_stop_unit(const struct init_unit *unit, struct error *err);

/* Queues a start, which waits for a stop that is under way. With NULL: of the unit that we run in.
 */
bool init_start_unit(const char *name, struct error *err);

enum init_stop_reason {
    INIT_STOP_UNKNOWN, /* the manager cannot be asked */
    INIT_STOP_NONE,    /* it was asked, and neither the unit nor the system is stopping */
    INIT_STOP_RESTART,
    INIT_STOP_STOP,
    INIT_STOP_STOP_OR_RESTART, /* to a manager whose restart is a stop and then a start */
    INIT_STOP_REBOOT,
    INIT_STOP_POWEROFF,
};

/* Why is this unit stopping? With NULL: the unit that we run in. Bounded in time. */
enum init_stop_reason init_read_stop_reason(const char *unit);

/* Has a shutdown yet to pass this host's gate? */
bool init_gate_is_at_work(void);

/* Is a reboot or power-off under way, delayed by a lock, or scheduled? */
bool init_shutdown_pending(void);

/* What a long-running bowout tells its own manager. Each does nothing if there is none. */
void init_report_ready(void);
void init_report_stopping(int64_t budget_ms);
void init_report_status(const char *line);

/* For a service that no stop job waits for: that it does not hang. Call it at least every minute.
 * From the first call, init_report_stopping() does nothing. */
void init_report_alive(void);

/* Does init_report_stopping() reach a manager, which then waits for longer? */
bool init_extends_limit(void);

/* Runs `body` and returns its result. In a Windows service it runs under the dispatcher, where a
 * stop or pre-shutdown control is a stop request (os/events.h) and a result other than 0 is
 * reported as the service's failure. Elsewhere it is a plain call. */
int init_serve(int (*body)(void *context), void *context);

#endif
