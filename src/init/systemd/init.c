#include "init/init.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "init/systemd/systemd.h"
#include "os/file.h"
#include "os/linux/linux.h"
#include "os/system.h"
#include "util/log.h"
#include "util/wrapper_line.h"

#define PROC_FILE_MAX ((size_t)256 * 1024)

static bool is_wrapper(long pid)
{
    struct linux_stat stat;
    struct error ignored;
    struct buffer words = {.limit = PROC_FILE_MAX};
    bool found = pid > 0 && linux_stat_read((pid_t)pid, &stat) &&
                 os_file_read(linux_proc_path(pid, "cmdline").text, &words, &ignored) &&
                 wrapper_line_fits(stat.name, &words);
    buffer_free(&words);
    return found;
}

static void describe(const struct systemd_service *service, struct init_unit *unit)
{
    *unit = (struct init_unit){
        .owner = INIT_OWNER_UNIT,
        .stop_signal = service->kill_signal == SIGINT ? OS_SIGNAL_INTERRUPT : OS_SIGNAL_TERMINATE,
        .drains_itself = service->has_hook || is_wrapper(service->main_pid),
        .stop_limit_ms = service->stop_limit_ms,
        .failed = service->failed,
        .main_pid = service->main_pid,
        .oneshot = service->oneshot,
        .headless = service->headless,
    };
    text_copy(unit->name, sizeof unit->name, service->name);
    environment_exposure(service->name, unit->exposure, sizeof unit->exposure);

    char name[INIT_UNIT_MAX];
    struct systemd_service sidecar;
    struct systemd_jobs jobs;
    struct error ignored;
    if (!unit->drains_itself && systemd_companion_name(SYSTEMD_SIDECAR, service->name, name) &&
        systemd_service_read(name, &sidecar, &ignored) && sidecar.main_pid != 0) {
        unit->drains_itself = true;
        unit->stop_limit_ms = sidecar.stop_limit_ms;
    }
    unit->stopping = systemd_jobs_read(service->name, &jobs, &ignored) && jobs.running;
}

bool init_unit_of_main(long pid, struct init_unit *unit)
{
    char name[INIT_UNIT_MAX];
    struct systemd_service service;
    struct error ignored;
    if (!systemd_service_of(pid, name) || !systemd_service_read(name, &service, &ignored) ||
        service.main_pid != pid)
        return false;
    describe(&service, unit);
    return true;
}

void init_unit_of(const struct os_process *process, struct init_unit *unit)
{
    char name[INIT_UNIT_MAX];
    struct systemd_service service;
    struct linux_stat stat;
    struct error err;
    *unit = (struct init_unit){.owner = INIT_OWNER_NONE};
    if (!systemd_service_of(process->pid, name))
        return;
    if (!systemd_service_read(name, &service, &err)) {
        log_warning("cannot tell whether %s would revive pid %ld: %s", name, (long)process->pid,
                    err.text);
        return;
    }
    /* To live in a unit's control group is not enough: a server that was started from cron or over
     * ssh does, and stopping that unit would stop much else. */
    if (service.main_pid == process->pid ||
        (linux_stat_read(process->pid, &stat) && stat.parent == service.main_pid &&
         is_wrapper(service.main_pid)))
        describe(&service, unit);
}

static bool read_service(const char *name, struct systemd_service *service, struct error *err)
{
    char full[INIT_UNIT_MAX];
    if (!name && !systemd_service_of(0, full))
        return error_set(err, ERR_NOT_FOUND, "bowout does not run in a systemd service");
    return (!name || systemd_service_name(name, full, err)) &&
           systemd_service_read(full, service, err);
}

bool init_find_unit(const char *name, struct init_unit *unit, long *pid, struct error *err)
{
    struct systemd_service service = {0};
    *unit = (struct init_unit){.owner = INIT_OWNER_NONE};
    *pid = 0;
    if (!read_service(name, &service, err))
        return false;
    describe(&service, unit);
    *pid = service.main_pid;
    return true;
}

bool init_run_id(const char *name, char id[INIT_RUN_ID_MAX])
{
    struct systemd_service service;
    struct error ignored;
    return read_service(name, &service, &ignored) && text_copy(id, INIT_RUN_ID_MAX, service.run_id);
}

bool init_stop_unit(const struct init_unit *unit, struct error *err)
{
    return systemd_queue(SYSTEMD_STOP, unit->name, err) ||
           error_wrap(err, "stopping %s", unit->name);
}

bool init_start_unit(const char *name, struct error *err)
{
    struct systemd_service service;
    return read_service(name, &service, err) && systemd_queue(SYSTEMD_START, service.name, err);
}

/* System V init and Upstart tell the scripts of a shutdown where it is going. */
static enum init_stop_reason reason_from_runlevel(void)
{
    const char *level = os_getenv("RUNLEVEL");
    const char *halt = os_getenv("INIT_HALT");
    if (level && text_equal(level, "6"))
        return INIT_STOP_REBOOT;
    if (level && text_equal(level, "0"))
        return halt && text_equal(halt, "HALT") ? INIT_STOP_STOP : INIT_STOP_POWEROFF;
    return INIT_STOP_UNKNOWN;
}

/* With a reboot and a power-off queued either may win: so there is neither a hold nor a leave. */
enum init_stop_reason systemd_shutdown_reason(const struct systemd_jobs *jobs)
{
    if (jobs->reboot)
        return jobs->poweroff ? INIT_STOP_STOP : INIT_STOP_REBOOT;
    if (jobs->poweroff)
        return INIT_STOP_POWEROFF;
    return jobs->shutdown ? INIT_STOP_STOP : INIT_STOP_NONE;
}

enum init_stop_reason init_read_stop_reason(const char *unit)
{
    struct systemd_service service = {0};
    struct systemd_jobs jobs;
    struct error err;
    bool known = read_service(unit, &service, &err);
    if (!known && err.kind == ERR_TIMEOUT)
        return INIT_STOP_UNKNOWN;
    if (!systemd_jobs_read(known ? service.name : NULL, &jobs, &err))
        return err.kind == ERR_UNSUPPORTED ? reason_from_runlevel() : INIT_STOP_UNKNOWN;
    if (systemd_shutdown_reason(&jobs) != INIT_STOP_NONE)
        return systemd_shutdown_reason(&jobs);
    if (jobs.stop || jobs.restart)
        return jobs.stop ? INIT_STOP_STOP : INIT_STOP_RESTART;
    return known ? INIT_STOP_NONE : INIT_STOP_UNKNOWN;
}

bool init_gate_is_at_work(void)
{
    struct systemd_jobs jobs;
    struct error ignored;
    return systemd_jobs_read(SYSTEMD_GATE, &jobs, &ignored) && jobs.stop;
}

bool init_shutdown_pending(void)
{
    struct systemd_jobs jobs;
    struct error ignored;
    /* What `shutdown +5` leaves, with systemd and with System V init. */
    if (os_file_exists(SYSTEMD_SCHEDULED_SHUTDOWN) || os_file_exists("/run/shutdown.pid"))
        return true;
    /* Asked first, since logind queues the job when it has done waiting. */
    if (systemd_shutdown_is_delayed())
        return true;
    return systemd_jobs_read(NULL, &jobs, &ignored) &&
           systemd_shutdown_reason(&jobs) != INIT_STOP_NONE;
}

bool init_connect(char **argv, struct error *err)
{
    (void)argv;
    (void)err;
    return true;
}

int init_serve(int (*body)(void *context), void *context)
{
    return body(context);
}
