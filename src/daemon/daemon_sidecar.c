/* `bowout daemon`: the loop beside a server that something else starts and stops. */
#include "daemon/daemon.h"

#include "discover/processes.h"
#include "os/events.h"
#include "os/system.h"
#include "run/registration.h"
#include "run/stop_event.h"
#include "util/duration.h"
#include "util/log.h"

#define FIND_UNIT_EVERY_MS 500

/* Returns when to look again. */
static int64_t find_unit(struct daemon *daemon, bool *warned)
{
    struct init_unit unit;
    struct error err;
    long pid = 0;
    bool found = init_find_unit(daemon->settings.unit, &unit, &pid, &err);
    if (!found && !*warned)
        log_warning("%s; will keep looking", err.text);
    *warned = !found;
    struct os_process *process = found && pid ? os_process_open(pid, &err) : NULL;
    if (!process)
        return os_clock_ms() + (found ? FIND_UNIT_EVERY_MS : 10 * FIND_UNIT_EVERY_MS);
    log_info("watching %s (pid %ld)", daemon->settings.unit, pid);
    daemon_expect(daemon, process);
    return NEVER;
}

/* Our own stop is no reason to drain: bowout may only be being upgraded. */
static bool server_is_stopping(struct daemon *daemon, struct init_unit *unit,
                               struct stop_event *event)
{
    const char *name = daemon->settings.unit;
    if (!name && daemon->process)
        processes_owner(daemon->process, unit);
    const char *owner = name ? name : unit->owner == INIT_OWNER_UNIT ? unit->name : NULL;
    *event = (struct stop_event){
        .no_signal = true, .unit = owner, .reason = init_read_stop_reason(owner)};
    if (event->reason == INIT_STOP_REBOOT || event->reason == INIT_STOP_POWEROFF)
        return true;
    /* The manager falls silent late in a shutdown, and a missed drain is worse than a needless one.
     */
    if (event->reason == INIT_STOP_UNKNOWN)
        return name != NULL;
    return owner && event->reason != INIT_STOP_NONE;
}

/* Once we have exited, a server that died meanwhile would pass for one that systemd stopped. */
static void drain(struct daemon *daemon, struct stop_event *event)
{
    const char *unit = daemon->settings.unit;
    struct outcome outcome;
    char run[INIT_RUN_ID_MAX];
    daemon_stop_event(daemon, event, &outcome);
    if (unit && daemon->process && !os_process_running(daemon->process) && init_run_id(unit, run))
        exit_note_leave(unit, run, exit_note_for(&outcome));
}

/* The server goes on without us. After an upgrade of bowout, the next resume says otherwise. */
static void exit_without_drain(struct daemon *daemon)
{
    struct error err;
    struct server *server = daemon_open_server(daemon, &err);
    log_info("exiting without a drain: the server is not being stopped");
    if (server && text_equal(registration_set_up(server), "sidecar")) {
        server->interruption.stops_seen = os_events_poll();
        if (!registration_withdraw(server, &err))
            log_debug("could not report that it is unprotected: %s", err.text);
    }
    server_close(server);
}

int daemon_accompany(struct daemon *daemon, void *unused)
{
    (void)unused;
    bool warned = false;
    os_events_forward_to(NULL); /* a reload is no stop request */
    init_report_ready();
    daemon_expect(daemon, NULL);
    while (os_events_poll() == 0) {
        bool lost = daemon->settings.unit && !daemon->process;
        daemon_serve(daemon, lost ? find_unit(daemon, &warned) : NEVER);
        if (os_events_poll() == 0 && daemon->process && !os_process_running(daemon->process)) {
            log_info("the server (pid %ld) has exited; waiting for its next start",
                     os_process_pid(daemon->process));
            daemon->choice.pid_is_spent = true;
            daemon_expect(daemon, NULL);
        }
    }

    struct stop_event event;
    struct init_unit unit = {.owner = INIT_OWNER_NONE};
    if (daemon->settings.unit && !daemon->process)
        find_unit(daemon, &warned);
    if (daemon->process ? !os_process_running(daemon->process) : daemon->settings.unit != NULL)
        log_info("exiting: the server is not running");
    else if (server_is_stopping(daemon, &unit, &event))
        drain(daemon, &event);
    else
        exit_without_drain(daemon);
    return EXIT_DONE;
}
