#include "run/stop_event.h"

#include "os/system.h"
#include "run/turn_record.h"
#include "server/ownership.h"
#include "util/duration.h"
#include "util/log.h"

/* Kept free at the end of a service manager's limit. */
#define MANAGER_MARGIN_MS SECONDS(2)
#define WATCH_GATE_EVERY_MS 500
#define ASK_MANAGER_EVERY_MS SECONDS(2)

int64_t stop_event_budget_ms(const struct settings *settings)
{
    const struct request request = {.timeout_ms = settings->timeout_ms,
                                    .kill_after_ms = settings->kill_after_ms,
                                    .site = run_site_times(settings)};
    return run_wait_ms(settings, GOAL_STOP, RUN_STOP_EVENT) + request_allowance_ms(&request);
}

/* A step that the site has stays one. */
static void shrink(int64_t *ms, int64_t room, int64_t work)
{
    if (*ms > 0)
        *ms = duration_max((int64_t)((double)room * ((double)*ms / (double)work)), 1);
}

void stop_event_fit(struct request *request, int64_t limit_ms, bool extends)
{
    if (limit_ms <= 0)
        return;
    int64_t room = limit_ms - duration_min(MANAGER_MARGIN_MS, limit_ms / 10);
    int64_t work = request_allowance_ms(request);
    int64_t spare = duration_max(room - work, 0);
    request->wait_ms = duration_min(request->wait_ms, spare);
    if (!extends)
        request->longest_wait_ms = duration_max(spare, 1);
    if (work > room) {
        shrink(&request->timeout_ms, room, work);
        shrink(&request->site.before_stop_ms, room, work);
        shrink(&request->site.vacate_ms, room, work);
        shrink(&request->site.grace_ms, room, work);
        shrink(&request->site.after_start_ms, room, work);
        request->kill_after_ms =
            duration_max(room - request->timeout_ms - request_site_ms(request), 0);
    }
}

/* A sidecar is bound by its own unit's limit. A script that names the server by a pidfile may be
 * run from anywhere, and is bound by none that we can know. */
static int64_t find_limit(struct server *server, const struct stop_event *event)
{
    struct init_unit own;
    struct error ignored;
    long pid = 0;
    if (!event->no_signal)
        return server->choice.process ? server_unit(server)->stop_limit_ms : 0;
    return server->settings.unit && init_find_unit(NULL, &own, &pid, &ignored) ? own.stop_limit_ms
                                                                               : 0;
}

static const char *reason_words(enum init_stop_reason reason)
{
    switch (reason) {
    case INIT_STOP_RESTART:
        return "restart by the init system";
    case INIT_STOP_REBOOT:
        return "reboot by the init system";
    case INIT_STOP_POWEROFF:
        return "power-off by the init system";
    case INIT_STOP_STOP:
    case INIT_STOP_STOP_OR_RESTART:
        return "stop by the init system";
    default:
        return "stop event";
    }
}

static const char *occasion_word(enum init_stop_reason reason)
{
    if (reason == INIT_STOP_RESTART)
        return "restart";
    if (reason == INIT_STOP_REBOOT)
        return "reboot";
    return reason == INIT_STOP_POWEROFF ? "power-off" : "stop";
}

/* A stop or a power-off means "be down". A manager that cannot tell may mean either. */
static int64_t hold_ms(const struct settings *settings, enum init_stop_reason reason)
{
    if (reason == INIT_STOP_STOP || reason == INIT_STOP_POWEROFF)
        return 0;
    return reason == INIT_STOP_REBOOT ? settings->reboot_hold_ms : settings->hold_ms;
}

/* What was waited for ahead of this event is not waited for again. */
static void apply_turn_record(const struct server *server, struct request *request)
{
    struct turn_record record;
    turn_record_read(&record);
    const struct pass *pass = turn_record_pass(&record, server);
    const struct ask *shutdown = turn_record_find(&record, NULL);
    if (pass)
        request->preflight = PREFLIGHT_WARN;
    if (pass && pass->waived)
        text_copy(request->waived, sizeof request->waived, WAIVED_ALWAYS);
    if (shutdown && shutdown->reason != INIT_STOP_REBOOT)
        request->wait_ms = duration_max(request->wait_ms - (os_clock_ms() - shutdown->began), 0);
}

void stop_event_prepare(struct server *server, const struct stop_event *event,
                        struct request *request)
{
    /* The request that announced the event does not also cut it short. */
    server->interruption = (struct interruption){.stops_seen = event->received || event->no_signal};
    if (server->interruption.stops_seen || event->ahead)
        init_report_stopping(stop_event_budget_ms(&server->settings));
    if (server->backend && server->trouble.kind != ERR_NONE)
        log_warning("the stop begins with this unresolved: %s", server->trouble.text);
    run_request(server, GOAL_STOP, RUN_STOP_EVENT, request);
    request->extent = event->no_signal ? EXTENT_NO_SIGNAL : EXTENT_ALL;
    if (event->ahead)
        request->extent = event->reason == INIT_STOP_RESTART ? EXTENT_TURN : EXTENT_GATE;
    request->occasion = occasion_word(event->reason);
    text_copy(request->user, sizeof request->user, "init");
    request->kind = event->reason == INIT_STOP_POWEROFF ? RUN_POWEROFF : RUN_STOP_EVENT;
    request->hold_ms = hold_ms(&server->settings, event->reason);
    request->stop_signal = server_stop_signal(server, event->received);
    if (!server->settings.reason)
        text_copy(request->reason, sizeof request->reason, reason_words(event->reason));
    apply_turn_record(server, request);
    if (event->ahead)
        request->policy = POLICY_KEEP; /* to leave is for the stop event that follows */
    else
        stop_event_fit(request, find_limit(server, event), init_extends_limit());
}

/* The gate takes the turn for all of the host's servers. A server that took its own meanwhile would
 * keep a slot while the host waited for another. The manager bounds the gate's time. */
static void await_gate(struct server *server)
{
    struct error ignored;
    if (!init_gate_is_at_work())
        return;
    log_info("the host's gate takes the turn of %s", server_name(server));
    init_report_status("waiting for the host's gate");
    do
        init_report_stopping(stop_event_budget_ms(&server->settings));
    while (net_sleep(server->net, os_clock_ms() + WATCH_GATE_EVERY_MS, &ignored) &&
           init_gate_is_at_work());
    init_report_status("");
}

/* A wrapper that is not root may have no way to ask the manager. */
static enum init_stop_reason complete_reason(enum init_stop_reason reason)
{
    struct turn_record record;
    if (reason != INIT_STOP_UNKNOWN)
        return reason;
    turn_record_read(&record);
    const struct ask *shutdown = turn_record_find(&record, NULL);
    return shutdown && shutdown->stage == ASK_GRANTED ? shutdown->reason : reason;
}

/* The reason for a stop can change while it is held: a restart becomes a stop, a reboot or a
 * power-off, and a reboot is overtaken by a power-off. */
struct reason_watch {
    struct run_watch watch;
    struct stop_event event;
    int64_t ask_at;
};

/* To cancel its job does not bring a unit back: the manager goes on stopping it once we return. */
static void keep_restart(const struct stop_event *event)
{
    struct error err;
    if (init_start_unit(event->unit, &err))
        log_warning("the restart was cancelled too late: the server will stop, and start again");
    else
        log_warning("the restart was cancelled too late: the server will stop, and stay down (%s)",
                    err.text);
}

static bool reason_has_changed(struct run_watch *watch, const struct event *latest,
                               enum run_moment moment)
{
    struct reason_watch *seen = (struct reason_watch *)watch;
    struct stop_event *event = &seen->event;
    (void)latest;
    if (moment != RUN_PAUSED || os_clock_ms() < seen->ask_at)
        return false;
    enum init_stop_reason reason = complete_reason(init_read_stop_reason(event->unit));
    seen->ask_at = os_clock_ms() + ASK_MANAGER_EVERY_MS;
    if (reason == INIT_STOP_NONE && event->reason == INIT_STOP_RESTART) {
        keep_restart(event);
        event->reason = INIT_STOP_NONE;
    }
    if (reason == event->reason ||
        (reason != INIT_STOP_STOP && reason != INIT_STOP_REBOOT && reason != INIT_STOP_POWEROFF))
        return false;
    event->reason = reason;
    return true;
}

static void admit(const struct server *server, const struct outcome *outcome)
{
    struct turn_record record;
    struct error ignored;
    struct os_lock *lock = turn_record_lock(&record, &ignored);
    turn_record_admit(&record, server, outcome);
    turn_record_commit(&record, lock);
}

/* A voter that is in a group takes both turns ahead of its own stop event, unless the host has done
 * that already. False if `watch` has called it off. */
static bool take_turn_with_rider(struct server *server, const struct stop_event *event,
                                 struct run_watch *watch)
{
    struct turn_record record;
    struct process_report process;
    struct request requests[2];
    struct outcome outcomes[2];
    struct error error;
    turn_record_read(&record);
    if (turn_record_pass(&record, server) || !ownership_judge(server, false, &process, &error) ||
        process.prepared)
        return true;
    struct server *const servers[2] = {server_open_rider(server, &error), server};
    if (!servers[0]) {
        log_warning("going on without the group: %s", error.text);
        return true;
    }
    struct stop_event ahead = *event;
    ahead.ahead = true;
    for (size_t i = 0; i < 2; i++) {
        stop_event_prepare(servers[i], &ahead, &requests[i]);
        requests[i].extent = EXTENT_TURN;
    }
    run_together(2, servers, requests, watch, outcomes);
    admit(server, &outcomes[1]);
    server_close(servers[0]);
    return !outcomes[1].called_off;
}

/* In a shutdown a rider's carrier stops beside it, so the gate's turn is not asked for again. */
static bool has_turn_for_shutdown(const struct server *server, struct outcome *outcome)
{
    struct turn_record record;
    turn_record_read(&record);
    const struct ask *shutdown = turn_record_find(&record, NULL);
    if (!server->carrier || !server->state.drained || !shutdown || shutdown->stage != ASK_GRANTED)
        return false;
    *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "drained", .drained = true};
    text_format(outcome->why, sizeof outcome->why, "the host's gate has taken the turn of %s",
                server_name(server));
    return true;
}

void stop_event_run(struct server *server, const struct stop_event *event, struct outcome *outcome)
{
    struct reason_watch seen = {.watch.calls_off = reason_has_changed, .event = *event};
    struct stop_event *current = &seen.event;
    struct request request;
    int64_t began = os_clock_ms();
    if ((event->ahead || event->no_signal) && has_turn_for_shutdown(server, outcome))
        return;
    current->reason = complete_reason(current->reason);
    stop_event_prepare(server, current, &request);
    for (int64_t wait_ms = request.wait_ms;;) {
        if (event->ahead)
            request.extent = EXTENT_TURN;
        *outcome = (struct outcome){.called_off = true};
        if (!server_has_rider(server) || take_turn_with_rider(server, current, &seen.watch)) {
            if (server_has_rider(server))
                apply_turn_record(server, &request);
            run_watched(server, &request, &seen.watch, outcome);
        }
        if (!outcome->called_off)
            break;
        log_info("it is now a %s", reason_words(current->reason));
        if (current->reason == INIT_STOP_REBOOT) {
            await_gate(server);
            enum init_stop_reason latest = init_read_stop_reason(event->unit);
            /* With none, the gate has put the reboot off, and cancelled the restart with it. */
            if (latest == INIT_STOP_STOP || latest == INIT_STOP_NONE)
                current->reason = latest == INIT_STOP_STOP ? latest : INIT_STOP_RESTART;
        }
        stop_event_prepare(server, current, &request);
        request.wait_ms =
            duration_min(request.wait_ms, duration_max(wait_ms - (os_clock_ms() - began), 0));
    }
    if (event->ahead)
        admit(server, outcome);
}
