#include "daemon/daemon.h"

#include "os/events.h"
#include "os/system.h"
#include "server/ownership.h"
#include "util/duration.h"
#include "util/log.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NO_PROGRAM 127

/* Less than systemd's default limit on a start, which must not run out because of us. */
#define READY_PATIENCE_MS SECONDS(60)

static void signal_and_wait(struct os_process *child, enum os_signal signal, int64_t patience_ms)
{
    struct error err;
    int64_t deadline = os_clock_ms() + patience_ms;
    if (!os_process_signal(child, signal, &err))
        log_warning("%s", err.text);
    while (os_process_running(child) && os_clock_ms() < deadline)
        os_process_wait(child, deadline);
}

/* Whatever went wrong in the sequence, a stop event stops the server. */
static bool stop_regardless(struct daemon *daemon)
{
    struct os_process *child = daemon->process;
    signal_and_wait(child, os_events_stop_signal(), daemon->settings.kill_after_ms);
    if (os_process_running(child)) {
        log_warning("pid %ld is still running: killing it", os_process_pid(child));
        signal_and_wait(child, OS_SIGNAL_KILL, SECONDS(5));
    }
    return !os_process_running(child);
}

/* For an exit that we did not ask for. After a `bowout leave` it is no failure, whatever its
 * status: that would have the init system start the server again. */
static int report_exit(struct daemon *daemon, const char *when)
{
    struct os_process *child = daemon->process;
    if (ownership_made_to_leave(&daemon->store, child)) {
        log_info("the server (pid %ld) has left the cluster and exited, with status %d",
                 os_process_pid(child), os_process_exit_status(child));
        return EXIT_DONE;
    }
    int status = os_process_exit_status(child);
    log_write(status == 0 ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR,
              "the server (pid %ld) exited %s, with status %d", os_process_pid(child), when,
              status);
    return status;
}

static int stop(struct daemon *daemon)
{
    struct os_process *child = daemon->process;
    enum os_signal received = os_events_stop_signal();
    struct stop_event event = {.reason = init_read_stop_reason(NULL), .received = &received};
    struct outcome outcome;
    daemon_stop_event(daemon, &event, &outcome);
    if (os_process_running(child))
        return stop_regardless(daemon) ? EXIT_DONE : EXIT_FAILED;
    if (outcome.stopped || outcome.left)
        return EXIT_DONE;
    return report_exit(daemon, "before bowout had asked it to");
}

int supervise(struct daemon *daemon, void *supervised)
{
    const struct supervised *server = supervised;
    const struct settings *settings = &daemon->settings;
    os_events_forward_to(NULL);
    if (os_events_poll() > 0)
        return EXIT_DONE;
    struct os_spawn spawn = {.argv = server->argv,
                             .extra_env = server->extra_env,
                             .workdir = settings->workdir,
                             .log_file = settings->log_file,
                             .is_server = true};
    struct error err;
    struct os_process *child = os_process_spawn(&spawn, &err);
    if (!child) {
        log_error("%s", err.text);
        return err.kind == ERR_NOT_FOUND ? EXIT_NO_PROGRAM : EXIT_CANNOT_RUN;
    }
    os_events_forward_to(child);
    log_info("started %s (pid %ld)", spawn.argv[0], os_process_pid(child));
    daemon_expect(daemon, child);
    /* A unit of Type=notify is up when its server is, not when we are. */
    bool awaited = os_getenv("NOTIFY_SOCKET") && daemon->resume.at != NEVER;
    daemon->ready_by = awaited ? os_clock_ms() + READY_PATIENCE_MS : 0;

    daemon_serve(daemon, NEVER);
    return os_process_running(child) ? stop(daemon) : report_exit(daemon, "by itself");
}
