/* What we ask of systemd. systemd_bus.c asks; systemd_none.c stands in without libsystemd.
 *
 * Every call is bounded in time, and fails at once with ERR_UNSUPPORTED where systemd is not the
 * init system. */
#ifndef BOWOUT_INIT_SYSTEMD_SYSTEMD_H
#define BOWOUT_INIT_SYSTEMD_SYSTEMD_H

#include "init/init.h"
#include "init/next_start.h"
#include "util/buffer.h"

struct systemd_service {
    char name[INIT_UNIT_MAX]; /* its own, where it was asked for by an alias */
    long main_pid;
    char run_id[INIT_RUN_ID_MAX];
    int kill_signal;
    int64_t stop_limit_ms; /* 0 if endless */
    bool active;           /* or on its way there */
    bool failed;           /* or waits to be restarted after a failure */
    bool oneshot;          /* these two as in struct init_unit */
    bool headless;
    bool has_hook; /* its first ExecStop= is `bowout hook stop` or `drain` */
};

/* The jobs that systemd has queued, as far as they bear on one unit. */
struct systemd_jobs {
    bool stop;
    bool restart;
    bool running; /* the stop or restart has begun, and no longer waits for another unit */
    bool shutdown;
    const char *reboot; /* the target that will reboot; NULL if none will. Static. */
    bool poweroff;
};

enum systemd_verb {
    SYSTEMD_START,
    SYSTEMD_STOP,
    SYSTEMD_RESTART, /* starts it if it is not running */
    SYSTEMD_TRY_RESTART,
    /* These three wait for no other unit, and involve none. */
    SYSTEMD_START_AT_ONCE,
    SYSTEMD_STOP_AT_ONCE,
    SYSTEMD_RESTART_AT_ONCE,
    SYSTEMD_START_FOR_GOOD, /* as a shutdown is: no later job replaces it */
};

/* Checks a service's name, and adds ".service" if that is missing. */
bool systemd_service_name(const char *name, char out[INIT_UNIT_MAX], struct error *err);

/* The name of one of bowout's units for a service: "KIND@consul.service". */
bool systemd_companion_name(const char *kind, const char *service, char out[INIT_UNIT_MAX]);
#define SYSTEMD_SIDECAR "bowout"
#define SYSTEMD_RESUME "bowout-resume"
#define SYSTEMD_HOLD "bowout-hold"
#define SYSTEMD_WAITER "bowout-wait.service"
#define SYSTEMD_PROVER "bowout-prove.service"
#define SYSTEMD_FAILURE_REPORTER "bowout-failed.service"
#define SYSTEMD_PROVER_TIMER "bowout-prove.timer"
#define SYSTEMD_RESTART_GATE "bowout-restart-gate.service"
#define SYSTEMD_GATE "bowout-gate.service"
#define SYSTEMD_GATE_STARTER "bowout-gate-start.service"
/* A soft-reboot keeps the kernel's boot id, and /run. This unit writes LINUX_SOFT_BOOT_ID. */
#define SYSTEMD_SOFT_REBOOT "bowout-soft-reboot.service"

/* The system service whose control group holds the process; 0 means this one. Asks nobody. */
bool systemd_service_of(long pid, char out[INIT_UNIT_MAX]);

/* ERR_NOT_FOUND if there is no such service. */
bool systemd_service_read(const char *name, struct systemd_service *service, struct error *err);

/* Appends the path of the unit file and then those of its drop-ins, one a line, in the order in
 * which they apply. */
bool systemd_unit_files(const char *name, struct buffer *paths, struct error *err);

/* The manager's release, such as 252. */
bool systemd_version(unsigned *version, struct error *err);
/* The first that reads the drop-ins for a whole type of unit, on which the gates rest. */
#define SYSTEMD_PUTS_OFF_FROM 244

/* Its DefaultTimeoutStopSec=. NEVER if there is none. */
bool systemd_default_stop_limit(int64_t *limit_ms, struct error *err);

/* Both append items that each end in a zero byte: the patterns of EnvironmentFile=; and as
 * NAME=VALUE, what systemd would give one of the service's commands now, apart from those files. */
bool systemd_service_environment_files(const char *name, struct buffer *files, struct error *err);
bool systemd_service_environment(const char *name, struct buffer *variables, struct error *err);

/* Fills `start` but for its files of variables. Their patterns go to `files`, each ended by a zero
 * byte, and after a "-" if it may be missing. */
bool systemd_service_next_start(const char *name, struct init_next_start *start,
                                struct buffer *files, struct error *err);

/* Does the service run a hook of ours as root, and not through the launcher? */
bool systemd_service_has_bare_hook(const char *name);

/* `name` may be NULL, for the jobs of the system alone. */
bool systemd_jobs_read(const char *name, struct systemd_jobs *jobs, struct error *err);

/* What those say of the system: INIT_STOP_NONE if it is not shutting down. */
enum init_stop_reason systemd_shutdown_reason(const struct systemd_jobs *jobs);

/* What `shutdown +5` leaves, and how to take that back. */
#define SYSTEMD_SCHEDULED_SHUTDOWN "/run/systemd/shutdown/scheduled"
void systemd_shutdown_unschedule(void);

/* Asks logind for a reboot. False if it is not running, or declines. */
bool systemd_shutdown_reboot(void);

/* Has logind accepted a shutdown, for which it may still be waiting on a delay lock? */
bool systemd_shutdown_is_delayed(void);

/* logind's word for that shutdown, such as "reboot"; "" if it does not say. */
#define SYSTEMD_KIND_MAX 32
void systemd_shutdown_kind(char kind[SYSTEMD_KIND_MAX]);

/* The process of root's that holds a delay lock on shutdowns under that name; 0 if none does. */
long systemd_shutdown_delayer(const char *who);

/* Queues a job and does not wait for it. */
bool systemd_queue(enum systemd_verb verb, const char *name, struct error *err);

/* As `systemctl daemon-reload`. */
bool systemd_reload(struct error *err);

/* environment.c: keeps what other accounts put into a unit's environment away from root's hooks. */

/* Sets `out` to what struct init_unit calls the service's exposure. */
void environment_exposure(const char *service, char *out, size_t size);

/* Finds the first EnvironmentFile= of a service that others than root can change. */
bool environment_open_file(const char *service, char *path, size_t size);

#endif
