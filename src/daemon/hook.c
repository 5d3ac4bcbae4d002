#include "daemon/hook.h"

#include <limits.h>
#include <stdlib.h>

#include "daemon/daemon.h"
#include "os/system.h"
#include "run/exit_note.h"
#include "util/duration.h"
#include "util/log.h"

#define WATCH_EVERY_MS 100

static const char *own_run(void)
{
    return os_getenv("INVOCATION_ID");
}

static bool names_process(const struct settings *settings)
{
    return settings->pid || settings->pidfile;
}

long hook_main_pid(const struct settings *settings)
{
    const char *text = os_getenv("MAINPID");
    struct os_unit unit;
    struct error ignored;
    uint64_t number = 0;
    long pid = 0;
    if (names_process(settings) && !settings->unit)
        return 0;
    if (text && text_to_u64(text, 10, &number) && number <= INT_MAX)
        return (long)number;
    return settings->unit && os_manager_find(settings->unit, &unit, &pid, &ignored) ? pid : 0;
}

static const char *reason_word(enum os_stop_reason reason)
{
    switch (reason) {
    case OS_STOP_RESTART:
        return "restart";
    case OS_STOP_REBOOT:
        return "reboot";
    case OS_STOP_POWEROFF:
        return "power-off";
    default:
        return "stop";
    }
}

static void run_stop_event(struct server *server, struct outcome *outcome)
{
    const struct settings *settings = server->settings;
    struct request request;
    struct os_unit unit;
    struct error err;
    long pid = 0;
    enum os_stop_reason reason = os_manager_stop_reason(settings->unit);
    run_request(server, GOAL_STOP, OCCASION_STOP_EVENT, &request);
    request.poweroff = reason == OS_STOP_POWEROFF;
    if (!settings->reason)
        text_format(request.reason, sizeof request.reason, "%s by the init system",
                    reason_word(reason));
    /* A script may be run from a unit that has nothing to do with the server. */
    bool in_unit = settings->unit || os_getenv("MAINPID");
    if (in_unit && os_manager_find(settings->unit, &unit, &pid, &err)) {
        if (!settings_origin(settings, "stop-signal") && unit.stop_signal == OS_SIGNAL_INTERRUPT)
            request.stop_signal = SIGNAL_INTERRUPT;
        run_fit_request(&request, unit.stop_limit_ms);
    }
    run_sequence(server, &request, outcome);
}

static void report_gone(const struct settings *settings, struct outcome *outcome)
{
    exit_note_leave(settings->unit, own_run(), EXIT_NOTE_DIED);
    *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "already-stopped"};
    text_copy(outcome->why, sizeof outcome->why, "the server has exited already");
}

void hook_stop(const struct settings *settings, struct outcome *outcome)
{
    struct error err;
    /* systemd also runs ExecStop= after an exit that it counts as clean. */
    if (os_getenv("EXIT_CODE") && os_getenv("SERVICE_RESULT") && !os_getenv("MAINPID")) {
        report_gone(settings, outcome);
        return;
    }
    long pid = hook_main_pid(settings);
    struct os_process *process = pid ? os_process_open(pid, &err) : NULL;
    if (pid && !process && err.kind == ERR_NOT_FOUND) {
        report_gone(settings, outcome);
        return;
    }
    struct server *server =
        process ? server_open_for(settings, process, &err) : server_open(settings, &err);
    if (server) {
        run_stop_event(server, outcome);
        if (process && !os_process_running(process))
            exit_note_leave(settings->unit, own_run(), exit_note_for(outcome));
        server_close(server);
    } else {
        outcome_from_error(outcome, &err);
    }
    os_process_close(process);
}

/* With no note, systemd sent the signal: after the sidecar's drain, to a unit that was still
 * starting, or because the hook could not. */
static bool stop_was_requested(const struct settings *settings)
{
    struct os_unit unit;
    struct error err;
    long pid = 0;
    if (os_manager_find(settings->unit, &unit, &pid, &err))
        return unit.stopping;
    log_warning("cannot tell whether this stop was requested: %s", err.text);
    return false;
}

bool hook_stopped(const struct settings *settings)
{
    const char *code = os_getenv("EXIT_CODE");
    const char *status = os_getenv("EXIT_STATUS");
    enum exit_note note = exit_note_take(settings->unit, own_run());
    /* systemd judges every other end rightly by itself. */
    bool fine = !code || !status || !text_equal(code, "exited") || !text_equal(status, "1") ||
                note == EXIT_NOTE_STOPPED;
    /* The stop begins only once the sidecar has exited, so its note may have come since. */
    if (!fine && note == EXIT_NOTE_NONE && stop_was_requested(settings))
        fine = exit_note_take(settings->unit, own_run()) != EXIT_NOTE_DIED;
    if (!fine)
        log_error("the server exited with status 1 without being told to stop: failing the unit "
                  "with status %d. The cause is in the server's own log",
                  HOOK_EXIT_SERVER_FAILED);
    return fine;
}

/* 0 if the options name none, or its pidfile is not there yet. */
static long named_pid(const struct settings *settings)
{
    struct error ignored;
    struct target *target = names_process(settings) ? malloc(sizeof *target) : NULL;
    if (!target)
        return 0;
    (void)target_resolve(settings, 0, target, &ignored);
    long pid = target->pid;
    target_forget(target);
    free(target);
    return pid;
}

bool hook_started(const struct settings *settings, struct error *err)
{
    long trusted = hook_main_pid(settings);
    long pid = trusted ? trusted : named_pid(settings);
    struct os_process *process = pid ? os_process_open(pid, err) : NULL;
    if (!process && (pid || settings->unit)) {
        log_info("nothing to resume: the server is not running");
        return true;
    }
    struct daemon *daemon = daemon_new(settings);
    if (!daemon) {
        os_process_close(process);
        return error_set(err, ERR_SYSTEM, "out of memory");
    }
    daemon_expect(daemon, trusted ? os_process_open(trusted, err) : NULL);
    while (daemon->resume.at != NEVER && !daemon_must_end(daemon) &&
           (!process || os_process_running(process)))
        daemon_serve(daemon, os_clock_ms() + WATCH_EVERY_MS);
    daemon_free(daemon);
    os_process_close(process);
    return true;
}
