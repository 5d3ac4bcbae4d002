/* The waiter's unit, and cancelling a shutdown whole. */
#include <poll.h>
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

static bool is_past(struct session *session, const char *timer, const char *name, clockid_t clock)
{
    struct timespec now;
    uint64_t due = 0;
    return job_unit_property(session, timer, name, "t") &&
           session_check(session, sd_bus_message_read_basic(session->reply, 't', &due)) &&
           due > 0 && clock_gettime(clock, &now) == 0 &&
           due <= (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static bool is_overdue(struct session *session, const char *timer)
{
    return text_equal(job_unit_text(session, timer, "Unit.SubState"), "waiting") &&
           (is_past(session, timer, "Timer.NextElapseUSecRealtime", CLOCK_REALTIME) ||
            is_past(session, timer, "Timer.NextElapseUSecMonotonic", CLOCK_MONOTONIC));
}

static bool has_missed_restart(struct session *session, const char *service)
{
    char state[32];
    text_copy(state, sizeof state, job_unit_text(session, service, "Unit.SubState"));
    if (!text_equal(state, "failed") && !text_equal(state, "dead"))
        return text_starts_with(state, "auto-restart");
    const char *policy = job_unit_text(session, service, "Service.Restart");
    if (text_equal(policy, "always") || text_equal(policy, "no"))
        return text_equal(policy, "always");
    return text_equal(policy, "on-success") == text_equal(state, "dead");
}

/* While a unit has a stop job, systemd neither restarts it after a crash nor, if it is a timer,
 * lets it elapse, and it does not come back to that when the job is cancelled. A reload sets every
 * timer anew. */
static void catch_up(sd_bus_message *jobs)
{
    struct session session;
    struct error err;
    struct job job;
    bool reloads = false;
    session_open(&session, CHANGE_MS, &err);
    while (session.ok && job_list_next(jobs, &job)) {
        if (!text_equal(job.type, "stop") || text_equal(job.unit, SYSTEMD_GATE))
            continue;
        if (text_ends_with(job.unit, ".timer"))
            reloads |= is_overdue(&session, job.unit);
        else if (text_ends_with(job.unit, ".service") && has_missed_restart(&session, job.unit) &&
                 !systemd_queue(SYSTEMD_RESTART, job.unit, &err))
            log_warning("%s has exited, and cannot be started again: %s", job.unit, err.text);
    }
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
    sd_bus_message *jobs = job_list_all(&session);
    if (session_ask(&session, "ClearJobs", "")) {
        init_rearm_gates();
        catch_up(jobs);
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
