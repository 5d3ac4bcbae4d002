/* The loop that carries out the sequence's actions on a real server and a real process. */
#include "run/perform.h"

#include <stdlib.h>

#include "core/quorum.h"
#include "os/events.h"
#include "os/system.h"
#include "run/identify.h"
#include "run/notes.h"
#include "run/snapshot.h"
#include "server/ask.h"
#include "server/group.h"
#include "server/ownership.h"
#include "server/records.h"
#include "server/service.h"
#include "state/slot_codec.h"
#include "util/duration.h"

#define TICK_MS 250
/* How often a pause is broken, to look for `proceed` and `cancel`. To wake at all is most of what a
 * long wait costs. */
#define PAUSE_SLICE_MS SECONDS(1)
#define LONG_PAUSE_MS SECONDS(12)
#define LONG_PAUSE_SLICE_MS SECONDS(3)

/* For a server whose cluster could not be found: it is only ever asked who it is. */
static const struct capabilities UNRESOLVED = {.product = "the server", .call_ms = SECONDS(3)};

static void say(void *context, enum log_level level, const char *line)
{
    (void)context;
    log_write(level, "%s", line);
}

static bool write_slot(struct run *run, struct error *err)
{
    struct backend *backend = run->server->backend;
    const struct action *action = &run->seq.action;
    if (run->server->group)
        return group_write(run->server, &run->request, action, &run->result.number, err);
    if (action->type == ACTION_SLOT_DELETE)
        return backend->ops->store.delete(backend, BACKEND_SLOT_KEY, action->deadline,
                                          action->expected, err);
    char *text = slot_encode(&action->record, &action->lender, &action->freeze);
    if (!text)
        return error_set(err, ERR_REPLY, "the slot record could not be encoded");
    bool ok = backend->ops->store.write(backend, BACKEND_SLOT_KEY, action->deadline, text,
                                        action->expected, &run->result.number, err);
    free(text);
    return ok;
}

static bool read_slot(struct run *run, struct error *err)
{
    if (!server_peek_slot(run->server, run->seq.action.deadline, &run->slot, err))
        return false;
    run->result.mark_running = ownership_mark_runs(&run->slot.record.mark);
    if (!run->server->group || run->request.goal != GOAL_UNLOCK)
        return true;
    return group_show_owner(run->server, run->request.evictee, &run->slot, err);
}

static bool set_maintenance(struct run *run, struct error *err)
{
    struct backend *backend = run->server->backend;
    const struct action *action = &run->seq.action;
    const struct group_ops *client = group_client_ops(run->server);
    const char *reason = run->request.reason;
    bool again = run->server->state.maintenance;
    if (action->on)
        notes_maintenance(run->server, true);
    bool ok = !client ? backend->ops->cluster.maintenance(backend, action->deadline, action->on,
                                                          reason, err)
              : action->on ? client->withdraw(backend, action->deadline, reason, again, err)
                           : client->restore(backend, action->deadline, err);
    if (action->on ? !ok && err->kind == ERR_DENIED : ok)
        notes_maintenance(run->server, false);
    return ok;
}

static enum os_signal to_os_signal(enum stop_signal signal)
{
    if (signal == SIGNAL_KILL)
        return OS_SIGNAL_KILL;
    return signal == SIGNAL_INTERRUPT ? OS_SIGNAL_INTERRUPT : OS_SIGNAL_TERMINATE;
}

static bool send_signal(struct run *run, struct error *err)
{
    struct server *server = run->server;
    const struct init_unit *unit = &server->unit;
    enum os_signal signal = to_os_signal(run->seq.action.signal);
    if (!run->process.managed || run->signalled)
        return os_process_signal(server->process, signal, err);
    run->signalled = true;
    notes_prepared(server, &run->latest);
    /* A kill is left to the wrapper: its own death would send the server a signal to leave. */
    if ((server->is_wrapper || server->parent) && signal == OS_SIGNAL_KILL)
        signal = OS_SIGNAL_TERMINATE;
    if (unit->owner != INIT_OWNER_UNIT)
        return os_process_signal(server->parent ? server->parent : server->process, signal, err);
    /* With no hook to choose the signal, the manager's own must not decide whether it leaves. */
    const struct identity *self = run->latest.self;
    bool matters =
        signal == OS_SIGNAL_KILL || self->leaves_on_terminate != self->leaves_on_interrupt;
    bool chooses = unit->drains_itself && !unit->contains;
    if (!chooses && signal != unit->stop_signal && matters && !run->seq.outcome.left &&
        !os_process_signal(server->process, signal, err))
        return false;
    log_info("stopping %s through its service manager", unit->name);
    return init_stop_unit(unit, err);
}

static bool await_exit(struct run *run, struct error *err)
{
    struct os_process *process = run->server->process;
    while (os_process_running(process)) {
        int64_t now = os_clock_ms();
        if (now >= run->seq.action.deadline)
            return error_set(err, ERR_TIMEOUT, "it still runs");
        progress_update(&run->progress, run->server, &run->latest);
        os_process_wait(process, duration_min(run->seq.action.deadline, now + TICK_MS));
    }
    return true;
}

static void note_eviction(const struct run *run)
{
    const struct action *action = &run->seq.action;
    const struct slot_record *owned = &run->latest.slot->record;
    if (action->type == ACTION_REMOVE)
        store_note_eviction(&run->server->store, action->member,
                            view_name(run->latest.view, action->member));
    else if (action->type == ACTION_SLOT_DELETE)
        store_note_eviction(&run->server->store, owned->owner_id, owned->owner_name);
}

static bool call_backend(struct run *run, struct error *err)
{
    struct backend *backend = run->server->backend;
    const struct backend_ops *ops = backend->ops;
    const struct action *action = &run->seq.action;
    struct result *result = &run->result;
    int64_t deadline = action->deadline;
    switch (action->type) {
    case ACTION_VIEW:
        return ops->cluster.view(backend, deadline, &run->view, err);
    case ACTION_SNAPSHOT:
        return snapshot_save(backend, run->server->settings.snapshot, run->request.timeout_ms, err);
    case ACTION_SLOT_READ:
        return read_slot(run, err);
    case ACTION_SLOT_WRITE:
    case ACTION_SLOT_DELETE:
        return write_slot(run, err);
    case ACTION_ENQUEUE:
    case ACTION_DEQUEUE:
        return group_write_queue(run->server, action, err);
    case ACTION_BARRIER:
        return ops->cluster.barrier(backend, deadline, &result->number, err);
    case ACTION_PROBE:
        return ops->cluster.probe(backend, deadline, &action->goal, &run->view, err);
    case ACTION_SERVE:
        if (run->server->group)
            return !group_client_ops(run->server) ||
                   group_client_ops(run->server)->is_back(backend, deadline, err);
        return service_check(run->server, run->latest.view,
                             view_find(run->latest.view, run->latest.self->id), deadline, err);
    case ACTION_MAINTENANCE:
        return set_maintenance(run, err);
    case ACTION_LEADER:
        return ops->cluster.leader(backend, deadline, result->leader, err);
    case ACTION_TRANSFER:
        return ops->cluster.transfer(backend, deadline, action->member, action->leads,
                                     result->leader, err);
    case ACTION_TRANSFER_CANCEL:
        return ops->cluster.transfer_cancel(backend, deadline, err);
    case ACTION_LEAVE:
        return ops->cluster.leave(backend, deadline, action->member, err);
    case ACTION_WATCH_CLIENT:
        return ops->cluster.watch_client(backend, deadline, err);
    case ACTION_REMOVE:
        return ops->cluster.remove(backend, deadline, view_find(run->latest.view, action->member),
                                   err);
    case ACTION_PROMOTE:
        return ops->cluster.promote(backend, deadline, action->member, err);
    default:
        return error_set(err, ERR_UNSUPPORTED, "no backend has action %d", (int)action->type);
    }
}

/* A yes stands until the sequence has heard it. After that, everything is to be put back. */
static bool ask_watch(struct run *run, enum run_moment moment)
{
    if (!run->watch || run->seq.outcome.called_off)
        return false;
    if (run->called_off)
        return true;
    struct interruption *interruption = &run->server->interruption;
    interruption->barred = true; /* its own calls must not lead back here */
    run->called_off = run->watch->calls_off(run->watch, &run->latest, moment);
    interruption->barred = false;
    return run->called_off;
}

static bool is_called_off(void *run)
{
    return ask_watch(run, RUN_BUSY);
}

/* Between two attempts there is time for other calls. The attempt still gets all of its own. */
static bool use_pause(struct run *run, struct error *err)
{
    int64_t began = os_clock_ms();
    if (ask_watch(run, RUN_PAUSED))
        return error_set(err, ERR_INTERRUPTED, "called off");
    progress_pause(&run->progress, run->server, &run->latest);
    int64_t now = os_clock_ms();
    if (now > began + TICK_MS && now > run->seq.action.not_before)
        sequence_resume(&run->seq, now);
    return true;
}

/* A stop event listens for `bowout proceed` meanwhile. */
static bool sleep_until(void *context, int64_t end, struct error *err)
{
    struct run *run = context;
    const struct action *action = &run->seq.action;
    int64_t slice_ms = end - os_clock_ms() > LONG_PAUSE_MS ? LONG_PAUSE_SLICE_MS : PAUSE_SLICE_MS;
    for (;;) {
        enum permit permit = action->interruptible ? progress_permit(&run->progress) : PERMIT_NONE;
        if (permit != PERMIT_NONE) {
            run->permit = permit;
            char user[USER_NAME_MAX];
            hold_note_giver(&run->progress.place, user);
            log_warning("`bowout proceed` has let this stop go");
            history_writer_proceed(&run->history_writer, run->server, &run->latest, user);
            progress_drop_note(&run->progress, run->server);
            return error_set(err, ERR_INTERRUPTED, "interrupted");
        }
        if (action->between_attempts && os_clock_ms() < end && !use_pause(run, err))
            return false;
        int64_t until = duration_min(end, os_clock_ms() + slice_ms);
        bool rang = false;
        if (!slot_watch_sleep(&run->slot_watch, run->server, until, &rang, err))
            return false;
        if (rang)
            sequence_end_pause(&run->seq, os_clock_ms());
        if (rang || until == end)
            return true;
        progress_update(&run->progress, run->server, &run->latest);
    }
}

static void update_capabilities(struct run *run)
{
    run->capabilities = run->server->backend ? run->server->capabilities : UNRESOLVED;
}

/* Each attempt begins here, so this is where a mended secret or file is taken up. */
static bool identify(struct run *run, struct error *err)
{
    if (run->in_doubt)
        server_reread(run->server);
    run->in_doubt = request_is_stop_event(&run->request);
    bool ok = identify_perform(&(struct identifying){run->server, &run->latest, &run->result,
                                                     &run->identity, &run->process},
                               err);
    update_capabilities(run);
    return ok;
}

static bool perform(struct run *run, struct error *err)
{
    const struct action *action = &run->seq.action;
    if (action->type == ACTION_SLOT_WRITE || action->type == ACTION_SIGNAL)
        notes_met(run->server, &run->latest);
    if (action->type == ACTION_SIGNAL)
        return send_signal(run, err);
    if (action->type == ACTION_AWAIT_EXIT)
        return await_exit(run, err);
    if (!sleep_until(run, action->not_before, err))
        return false;
    if (action->type == ACTION_IDENTIFY)
        return identify(run, err);
    if (action_is_site_step(action))
        return site_steps_perform(&run->site, err);
    if (!run->server->backend)
        return server_is_usable(run->server, err);
    if (os_clock_ms() >= action->deadline)
        return error_set(err, ERR_TIMEOUT, "time ran out");
    if (run->request.goal == GOAL_EVICT)
        note_eviction(run);
    return call_backend(run, err);
}

static void look_ahead(struct run *run)
{
    enum action_type action = run->seq.action.type;
    if (run->request.preflight == PREFLIGHT_IGNORE || run->seq.outcome.out_of_time ||
        (request_is_stop_event(&run->request) && run->process.prepared) ||
        (action != ACTION_IDENTIFY && action != ACTION_VIEW))
        return;
    struct preflight_cache *cache = &run->preflight_cache;
    bool alone = run->view.count < 2;
    if (cache->alone != alone)
        cache->stale_at = 0;
    cache->alone = alone;
    cache->reboots = text_equal(run->request.occasion, "reboot");
    run->result.preflight =
        server_preflight_result(run->server, request_is_stop_event(&run->request), cache);
    if (run->request.kind != RUN_COMMAND || run->request.preflight != PREFLIGHT_INSIST ||
        !run->result.preflight->certain) /* else its refusal says it */
        progress_preflight(&run->progress, run->result.preflight, run->identity.name);
}

/* A leader is about to rank its successors. */
static void recall_restarted(struct run *run)
{
    const struct event *latest = &run->latest;
    enum goal goal = run->request.goal;
    enum action_type last = run->request.dry_run ? ACTION_SLOT_READ : ACTION_BARRIER;
    bool chooses = goal == GOAL_HANDOVER ||
                   (goal != GOAL_RESUME && text_equal(latest->view->leader, latest->self->id));
    struct error error;
    if (latest->next->type != last || !chooses || run->server->group)
        return;
    int64_t deadline = duration_min(records_deadline(run->server), latest->next->deadline);
    if (records_read_restarted(run->server, deadline, &run->restarted, &error))
        run->result.restarted = &run->restarted;
    else
        log_debug("cannot tell who has had a turn: %s", error.text);
}

/* A record that cannot be read may say that the cluster is meant to be larger. */
static void recall_size(struct run *run)
{
    const struct action *action = &run->seq.action;
    struct protection protection;
    struct error error;
    if ((action->type != ACTION_VIEW && action->type != ACTION_PROBE) ||
        !request_is_stop_event(&run->request) || view_voters(&run->view) > VOTERS_TOO_FEW)
        return;
    int64_t deadline = duration_min(server_call_deadline(run->server), run->latest.hard_end);
    if (run->view.leader[0] && records_read_protection(run->server, deadline, &protection, &error))
        run->result.intended = protection.size;
    else
        run->result.intended.voters = VOTERS_TOO_FEW + 1;
}

static void observe(struct run *run, const struct event *event)
{
    struct server *server = run->server;
    bool withdrawn = event->type == EVENT_WITHDRAWN;
    if ((withdrawn || event->type == EVENT_CALLED_OFF) && server->choice.on_withdrawal)
        server->choice.on_withdrawal(server->choice.context, withdrawn);
    if (event->type == EVENT_REMOVED && run->request.goal != GOAL_EVICT)
        notes_left(server, event);
    if (event->type == EVENT_PAUSED) /* a later attempt may have to go through its peers */
        notes_met(server, event);
    if (event->type == EVENT_ACTION || event->type == EVENT_FINISHED) {
        slot_watch_follow(&run->slot_watch, server, event);
        progress_update(&run->progress, server, event);
    }
    history_writer_observe(&run->history_writer, server, event);
    registration_observe(&run->registration, server, event);
}

/* Tells everyone where the run stands. A request to stop waits until the records are written. */
static void publish(struct run *run)
{
    run->server->interruption.barred = true;
    while (sequence_next_event(&run->seq, &run->latest))
        observe(run, &run->latest);
    run->server->interruption.barred = false;
}

/* Does it only make calls that the cluster answers at once, and begin with no pause? */
static bool is_brief(const struct action *action)
{
    switch (action->type) {
    case ACTION_IDENTIFY:
    case ACTION_VIEW:
    case ACTION_BARRIER:
    case ACTION_PROBE:
    case ACTION_LEADER:
    case ACTION_SLOT_READ:
    case ACTION_SLOT_WRITE:
    case ACTION_SLOT_DELETE:
    case ACTION_ENQUEUE:
    case ACTION_DEQUEUE:
    case ACTION_TRANSFER:
        return action->not_before <= os_clock_ms();
    default:
        return false;
    }
}

/* Brief actions in a row share their connections. A member that a probe may count must accept a new
 * one, so only the member that is to stop is spared that. An attempt begins with none, since it may
 * have other credentials than the last. */
static void choose_connections(struct run *run)
{
    const struct action *action = &run->seq.action;
    struct server *server = run->server;
    if (!is_brief(action)) {
        net_close_connections(server->net);
        return;
    }
    bool spares_own = action->type == ACTION_PROBE && action->goal.settled == quorum_settled_stop &&
                      text_equal(action->goal.self, run->identity.id);
    if (action->type == ACTION_IDENTIFY || action->type == ACTION_PROBE)
        net_renew_connections(server->net, spares_own ? &server->target.endpoint : NULL);
    net_keep_connections(server->net);
}

static void take_step(struct run *run)
{
    struct server *server = run->server;
    struct result *result = &run->result;
    struct error *error = &result->error;
    *result = (struct result){
        .identity = &run->identity,
        .process = &run->process,
        .view = &run->view,
        .slot = &run->slot,
    };
    publish(run);
    choose_connections(run);
    int64_t began = os_clock_ms();
    server->interruption.barred = !run->seq.action.interruptible;
    bool ok = perform(run, error);
    server->interruption.barred = false;
    if (ok) {
        error_clear(error);
        recall_restarted(run);
        recall_size(run);
    }
    result->called_off = error->kind == ERR_INTERRUPTED && run->called_off;
    if (error->kind == ERR_INTERRUPTED && os_events_poll() > server->interruption.stops_seen)
        server->interruption.stops_seen++;
    server_blame_credentials(server, error);
    run->in_doubt |= run->request.kind == RUN_START && !ok && !error_is_transient(error->kind);
    look_ahead(run);
    result->now = os_clock_ms();
    result->process_gone = server->process && !os_process_running(server->process);
    log_debug("%s: %s (%s)", sequence_state_name(&run->seq).text, ok ? "ok" : error->text,
              duration_show(result->now - began).text);
    sequence_step(&run->seq, result);
}

void perform_start(struct run *run)
{
    static const struct narrator NARRATOR = {say, NULL};
    run->site = (struct site_runner){
        .server = run->server, .event = &run->latest, .sleep = sleep_until, .context = run};
    run->progress.watch = run->watch;
    update_capabilities(run);
    sequence_start(&run->seq, &run->request,
                   server_has_cluster(run->server) ? &run->capabilities : NULL, &NARRATOR,
                   os_clock_ms());
}

void perform_until_yield(struct run *run)
{
    struct interruption *interruption = &run->server->interruption;
    if (run->watch) {
        interruption->cancelled = is_called_off;
        interruption->context = run;
    }
    while (!run->seq.action.yields)
        take_step(run);
    if (run->watch)
        interruption->cancelled = NULL;
    if (!run->seq.action.between_attempts) /* else it may not be the one that the host waits for */
        publish(run);
}
