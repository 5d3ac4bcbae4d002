/* The service manager: systemd, the Windows service control manager, or none. */
#ifndef BOWOUT_OS_MANAGER_H
#define BOWOUT_OS_MANAGER_H

#include "os/process.h"

#define OS_UNIT_MAX 256

enum os_owner {
    OS_OWNER_NONE,    /* nothing would revive it: signal it */
    OS_OWNER_UNIT,    /* a unit's or service's main process, or the `run` or launcher that is */
    OS_OWNER_KUBELET, /* a static pod, which cannot be stopped from here */
};

struct os_unit {
    enum os_owner owner;
    char name[OS_UNIT_MAX];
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

/* For main(), before anything reads a variable. systemd gives root's hooks the server's
 * environment and folder, which the server's account may be able to write. In a hook, and in any
 * command that came through bowout-launch, this leaves only what root or systemd has set, and logs
 * the names of the rest. It may start the program afresh. */
void os_manager_distrust_environment(char **argv);

/* Who would revive this process? */
void os_manager_owner(const struct os_process *process, struct os_unit *unit);

/* Looks up a unit or service by name; with NULL, the one that we run in. `pid` is its main process,
 * or 0 if it has none. */
bool os_manager_find(const char *name, struct os_unit *unit, long *pid, struct error *err);

/* What tells the unit's current or last run from any other: its $INVOCATION_ID. */
#define OS_RUN_ID_MAX 33
bool os_manager_run_id(const char *name, char id[OS_RUN_ID_MAX]);

/* Queues a stop of the unit, and returns without waiting for it. */
bool os_manager_stop(const struct os_unit *unit, struct error *err);

enum os_stop_reason {
    OS_STOP_UNKNOWN, /* the manager cannot be asked */
    OS_STOP_NONE,    /* it was asked, and neither the unit nor the system is stopping */
    OS_STOP_RESTART,
    OS_STOP_STOP,
    OS_STOP_STOP_OR_RESTART, /* to a manager whose restart is a stop and then a start */
    OS_STOP_REBOOT,
    OS_STOP_POWEROFF,
};

/* Why is this unit stopping? With NULL: the unit that we run in. Bounded in time. */
enum os_stop_reason os_manager_stop_reason(const char *unit);

/* For the gate, at the front of a shutdown: tells its reason, makes it known to a bowout that
 * cannot ask the manager, and before a reboot lets users log in. Outside a shutdown it changes
 * nothing. */
enum os_stop_reason os_manager_enter_shutdown(void);

/* Has a shutdown yet to pass this host's gate? */
bool os_manager_gate_is_at_work(void);

/* Is a reboot or power-off under way, delayed by a lock, or scheduled? */
bool os_manager_shutdown_pending(void);

/* What a long-running bowout tells its own manager. Each does nothing if there is none. */
void os_manager_report_ready(void);
void os_manager_report_stopping(int64_t budget_ms);
void os_manager_report_status(const char *line);

/* Does os_manager_report_stopping() reach a manager, which then waits for longer? */
bool os_manager_extends_limit(void);

/* Runs `body` and returns its result. In a Windows service it runs under the dispatcher, where a
 * stop or pre-shutdown control is a stop request (os/events.h) and a result other than 0 is
 * reported as the service's failure. Elsewhere it is a plain call. */
int os_manager_serve(int (*body)(void *context), void *context);

#endif
