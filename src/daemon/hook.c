#include "daemon/daemon.h"

#include "discover/container.h"
#include "init/jobs.h"
#include "os/system.h"
#include "run/stop_event.h"
#include "util/duration.h"
#include "util/log.h"

#define WATCH_EVERY_MS 100

static const char *own_run(void)
{
    return os_getenv("INVOCATION_ID");
}

/* Has `hook drain` taken this stop's turn, and left the server running? */
static bool was_drained(const struct settings *settings)
{
    enum exit_note note = exit_note_take(settings->unit, own_run());
    if (note != EXIT_NOTE_NONE)
        exit_note_leave(settings->unit, own_run(), note);
    return note == EXIT_NOTE_STOPPED;
}

/* After `hook drain`, the unit's own stop commands may be what ended the server. */
static void note_exit(const struct settings *settings, enum exit_note note)
{
    if (!was_drained(settings))
        exit_note_leave(settings->unit, own_run(), note);
}

static void report_gone(const struct settings *settings, struct outcome *outcome)
{
    note_exit(settings, EXIT_NOTE_DIED);
    *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "already-stopped"};
    text_copy(outcome->why, sizeof outcome->why, "the server has exited already");
}

/* systemd also runs ExecStop= after an exit that it counts as clean. A group's unit may be one
 * whose commands have all ended, and which is up until it is asked to stop. */
static bool has_exited(const struct settings *settings)
{
    struct init_unit unit;
    struct error ignored;
    long pid = 0;
    return os_getenv("EXIT_CODE") && os_getenv("SERVICE_RESULT") && !os_getenv("MAINPID") &&
           !(settings->group && init_find_unit(settings->unit, &unit, &pid, &ignored) &&
             unit.oneshot && unit.stopping);
}

/* As the gate does, it finds the server by its unit, whose main process may be a wrapper. */
void hook_drain(const struct server_choice *choice, struct outcome *outcome)
{
    struct settings settings;
    struct error err;
    server_settings(choice, &settings);
    if (has_exited(&settings)) {
        report_gone(&settings, outcome);
        return;
    }
    struct server *server = server_open(choice, &err);
    if (!server) {
        outcome_from_error(outcome, &err);
        return;
    }
    /* A container is stopped by the unit's own commands, so this is its whole stop event. */
    bool contained = container_is_launcher(server_main_pid(&settings));
    struct stop_event event = {.reason = init_read_stop_reason(settings.unit),
                               .unit = settings.unit,
                               .no_signal = contained,
                               .ahead = !contained};
    stop_event_run(server, &event, outcome);
    if (contained)
        metrics_write_textfile(server, NULL);
    if (server->process && os_process_running(server->process))
        exit_note_leave(settings.unit, own_run(), EXIT_NOTE_STOPPED);
    server_close(server);
}

void hook_stop(const struct server_choice *choice, struct outcome *outcome)
{
    struct server_choice chosen = *choice;
    struct settings settings;
    struct error err;
    server_settings(choice, &settings);
    if (has_exited(&settings)) {
        report_gone(&settings, outcome);
        return;
    }
    long pid = server_main_pid(&settings);
    chosen.process = pid ? os_process_open(pid, &err) : NULL;
    if (pid && !chosen.process && err.kind == ERR_NOT_FOUND) {
        report_gone(&settings, outcome);
        return;
    }
    /* Signalled behind its runtime's back, a container may be started again. */
    bool contained = settings.unit && container_is_launcher(pid);
    if (contained && was_drained(&settings)) {
        *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "drained"};
        text_copy(outcome->why, sizeof outcome->why, "the unit stops its container");
        os_process_close(chosen.process);
        return;
    }
    struct server *server = server_open(&chosen, &err);
    if (server) {
        struct stop_event event = {.reason = init_read_stop_reason(settings.unit),
                                   .unit = settings.unit,
                                   .no_signal = contained || (server->carrier && settings.unit)};
        stop_event_run(server, &event, outcome);
        metrics_write_textfile(server, NULL);
        if (chosen.process && !os_process_running(chosen.process))
            note_exit(&settings, exit_note_for(outcome));
        server_close(server);
    } else {
        outcome_from_error(outcome, &err);
    }
    os_process_close(chosen.process);
}

/* With no note, systemd sent the signal: after the sidecar's drain, to a unit that was still
 * starting, or because the hook could not. */
static bool stop_was_requested(const struct settings *settings)
{
    struct init_unit unit;
    struct error err;
    long pid = 0;
    if (init_find_unit(settings->unit, &unit, &pid, &err))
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
    long pid = (long)settings->pid;
    if (!pid && settings->pidfile)
        (void)target_read_pidfile(settings->pidfile, &pid, &ignored);
    return pid;
}

bool hook_started(const struct server_choice *choice, struct error *err)
{
    struct settings chosen;
    const struct settings *settings = &chosen;
    server_settings(choice, &chosen);
    long trusted = server_main_pid(settings);
    long pid = trusted ? trusted : named_pid(settings);
    struct os_process *process = pid ? os_process_open(pid, err) : NULL;
    bool is_up = !pid && settings->group && settings->unit && init_is_running(settings->unit);
    if (!process && (pid || settings->unit) && !is_up) {
        log_info("nothing to resume: the server is not running");
        return true;
    }
    struct daemon *daemon = daemon_new(choice, settings);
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
