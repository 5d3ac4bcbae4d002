/* The waiter's unit, and cancelling a shutdown whole. */
#include <poll.h>
#include <string.h>
#include <time.h>

#include "init/jobs.h"
#include "init/systemd/job_list.h"
#include "init/systemd/systemd.h"
#include "os/file.h"
#include "os/system.h"
#include "util/log.h"

#define POLL_MS 20

bool init_has_waiter(void)
{
    struct systemd_service waiter;
    struct error ignored;
    return systemd_service_read(SYSTEMD_WAITER, &waiter, &ignored);
}

bool init_start_waiter(bool afresh, struct error *err)
{
    return systemd_queue(afresh ? SYSTEMD_RESTART_AT_ONCE : SYSTEMD_START_AT_ONCE, SYSTEMD_WAITER,
                         err) ||
           error_wrap(err, "starting %s", SYSTEMD_WAITER);
}

static void stop_now(const char *unit, int64_t deadline)
{
    struct systemd_jobs jobs;
    struct error ignored; /* such as that there is no sidecar */
    bool going = systemd_queue(SYSTEMD_STOP_AT_ONCE, unit, &ignored);
    while (going && os_clock_ms() < deadline && systemd_jobs_read(unit, &jobs, &ignored) &&
           jobs.stop)
        (void)poll(NULL, 0, POLL_MS);
}

void init_stop_now(const char *unit, int64_t deadline)
{
    char sidecar[INIT_UNIT_MAX];
    if (unit && systemd_companion_name(SYSTEMD_SIDECAR, unit, sidecar))
        stop_now(sidecar, deadline);
    stop_now(unit ? unit : SYSTEMD_WAITER, deadline);
}

void init_rearm_gates(void)
{
    static const char *const GATES[] = {SYSTEMD_GATE, SYSTEMD_RESTART_GATE};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(GATES); i++)
        if (!systemd_queue(SYSTEMD_START_AT_ONCE, GATES[i], &err))
            log_debug("%s: %s", GATES[i], err.text);
}

enum init_stop_reason init_read_shutdown(char target[INIT_UNIT_MAX])
{
    struct systemd_jobs jobs;
    struct error err;
    target[0] = '\0';
    if (!systemd_jobs_read(NULL, &jobs, &err))
        return err.kind == ERR_UNSUPPORTED ? init_read_stop_reason(NULL) : INIT_STOP_UNKNOWN;
    text_copy(target, INIT_UNIT_MAX, jobs.reboot);
    return systemd_shutdown_reason(&jobs);
}

/* In microseconds; 0 if it is not set. */
static uint64_t read_time(struct session *session, const char *unit, const char *name)
{
    uint64_t time = 0;
    if (job_unit_property(session, unit, name, "t"))
        session_check(session, sd_bus_message_read_basic(session->reply, 't', &time));
    return time;
}

static bool is_past(struct session *session, const char *timer, const char *name, clockid_t clock)
{
    struct timespec now;
    uint64_t due = read_time(session, timer, name);
    return due > 0 && clock_gettime(clock, &now) == 0 &&
           due <= (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static bool is_overdue(struct session *session, const char *timer)
{
    return text_equal(job_unit_text(session, timer, "Unit.SubState"), "waiting") &&
           (is_past(session, timer, "Timer.NextElapseUSecRealtime", CLOCK_REALTIME) ||
            is_past(session, timer, "Timer.NextElapseUSecMonotonic", CLOCK_MONOTONIC));
}

/* Would its Restart= have revived it after the way in which it ended? */
static bool is_due_a_restart(struct session *session, const char *service)
{
    static const struct {
        const char *policy;
        const char *results;
    } RULES[] = {
        {"on-success", "success"},
        {"on-abort", "signal core-dump"},
        {"on-watchdog", "watchdog"},
        {"on-abnormal", "signal core-dump timeout watchdog oom-kill"},
        {"on-failure", "signal core-dump timeout watchdog oom-kill exit-code"},
    };
    char result[32];
    text_copy(result, sizeof result, job_unit_text(session, service, "Service.Result"));
    const char *policy = job_unit_text(session, service, "Service.Restart");
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        if (text_equal(policy, RULES[i].policy))
            return strstr(RULES[i].results, result) != NULL;
    return text_equal(policy, "always");
}

/* Nothing is stopped while a shutdown stands at the gate, so these have ended by themselves. */
static void revive_services(struct session *session, uint64_t since)
{
    const char *unit = NULL;
    struct error err;
    session_ask(session, "ListUnitsByPatterns", "asas", 2, "failed", "inactive", 1, "*.service");
    sd_bus_message *units = session->ok ? sd_bus_message_ref(session->reply) : NULL;
    if (units)
        session_check(session, sd_bus_message_enter_container(units, 'a', "(ssssssouso)"));
    while (session->ok && sd_bus_message_read(units, "(ssssssouso)", &unit, NULL, NULL, NULL, NULL,
                                              NULL, NULL, NULL, NULL, NULL) > 0)
        if (read_time(session, unit, "Unit.InactiveEnterTimestampMonotonic") >= since &&
            is_due_a_restart(session, unit) && !systemd_queue(SYSTEMD_START, unit, &err))
            log_warning("%s has exited, and cannot be started again: %s", unit, err.text);
    sd_bus_message_unref(units);
}

/* While a unit has a stop job, systemd neither restarts it after a crash nor, if it is a timer,
 * lets it elapse, and it does not come back to that when the job is cancelled. A reload sets every
 * timer anew. `since` is when the gate began to stop, or 0. */
static void catch_up(sd_bus_message *jobs, uint64_t since)
{
    struct session session;
    struct error err;
    struct job job;
    bool reloads = false;
    if (session_open(&session, CHANGE_MS, &err) && since)
        revive_services(&session, since);
    while (session.ok && !reloads && job_list_next(jobs, &job))
        reloads = text_equal(job.type, "stop") && text_ends_with(job.unit, ".timer") &&
                  is_overdue(&session, job.unit);
    if (!session_close(&session) || (reloads && !systemd_reload(&err)))
        log_warning("a timer, or a service that has just exited, may be left idle: %s", err.text);
}

bool init_cancel_shutdown(struct error *err)
{
    struct session session;
    uint64_t booted_at = 0;
    if (session_open(&session, CHANGE_MS, err) &&
        session_call(&session, MANAGER_PATH, PROPERTIES, "Get", MANAGER,
                     "FinishTimestampMonotonic"))
        session_check(&session, sd_bus_message_read(session.reply, "v", "t", &booted_at));
    uint64_t since =
        text_equal(job_unit_text(&session, SYSTEMD_GATE, "Unit.ActiveState"), "deactivating")
            ? read_time(&session, SYSTEMD_GATE, "Unit.ActiveExitTimestampMonotonic")
            : 0;
    sd_bus_message *jobs = job_list_all(&session);
    if (session_ask(&session, "ClearJobs", "")) {
        init_rearm_gates();
        catch_up(jobs, since);
    }
    sd_bus_message_unref(jobs);
    if (!session_close(&session))
        return error_wrap(err, "cancelling the shutdown");
    struct error trouble;
    if (!booted_at && !systemd_queue(SYSTEMD_START, "default.target", &trouble))
        log_warning("the boot cannot go on: %s", trouble.text);
    /* logind bars logins before a scheduled reboot, and would repeat that reboot if it restarted.
     */
    if (os_file_exists(SYSTEMD_SCHEDULED_SHUTDOWN))
        systemd_shutdown_unschedule();
    return true;
}

/* Through logind where it can be, so that those who hold a delay lock get their time. */
bool init_begin_shutdown(const char *target, struct error *err)
{
    return (text_equal(target, "reboot.target") && systemd_shutdown_reboot()) ||
           systemd_queue(SYSTEMD_START_FOR_GOOD, target, err) ||
           error_wrap(err, "starting %s", target);
}
