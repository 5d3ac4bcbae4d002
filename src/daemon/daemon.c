#include "daemon/daemon.h"

#include <stdlib.h>

#include "daemon/prover.h"
#include "os/events.h"
#include "os/system.h"
#include "run/run.h"
#include "server/ask.h"
#include "server/ownership.h"
#include "util/duration.h"
#include "util/log.h"

#define LISTEN_RETRY_MS SECONDS(2)
#define CACHE_MS SECONDS(1)
/* A look pauses a resume, so it comes seldom enough for the resume's own calls to fit between. */
#define CACHE_WHILE_RESUMING_MS SECONDS(3)
#define RESUME_PAUSE_FIRST_MS 50
#define RESUME_PAUSE_MOST_MS SECONDS(5)
/* A server that is starting does not answer yet, and that is not worth a line. */
#define START_PATIENCE_MS SECONDS(30)
#define TEND_DRAINED_MS SECONDS(1)
#define TEND_IDLE_MS SECONDS(3)
#define SEEK_RESTART_MS SECONDS(60)
#define STEP_DOWN_RETRY_MS SECONDS(15)

static void publish_progress(struct daemon *daemon, enum progress progress)
{
    daemon->report.progress = progress;
    board_publish(daemon->board, &daemon->report);
}

static void publish_withdrawal(void *daemon, bool withdrawn)
{
    publish_progress(daemon, withdrawn ? PROGRESS_WITHDRAWN : PROGRESS_QUEUED);
}

struct daemon *daemon_new(const struct server_choice *choice, const struct settings *settings)
{
    struct daemon *daemon = calloc(1, sizeof *daemon);
    if (!daemon || !(daemon->board = board_new())) {
        free(daemon);
        return NULL;
    }
    daemon->choice = *choice;
    daemon->choice.on_withdrawal = publish_withdrawal;
    daemon->choice.context = daemon;
    daemon->settings = *settings;
    daemon->ready_by = daemon->resume.at = daemon->tend_at = daemon->textfile_at = NEVER;
    return daemon;
}

void daemon_free(struct daemon *daemon)
{
    if (!daemon)
        return;
    daemon_forget_view(daemon);
    os_process_close(daemon->process);
    board_free(daemon->board);
    free(daemon);
}

void daemon_expect(struct daemon *daemon, struct os_process *process)
{
    daemon_forget_view(daemon);
    os_process_close(daemon->process);
    daemon->process = process;
    daemon->trusted = process != NULL;
    daemon->step_down_at = 0;
    daemon->prove_at = os_clock_ms() + SECONDS(PROOF_EVERY_S);
    daemon->seek_at = os_clock_ms() + SEEK_RESTART_MS;
    if (text_equal(daemon->settings.backend, "none")) {
        board_set_activity(daemon->board, ACTIVITY_IDLE);
        return;
    }
    board_set_activity(daemon->board, ACTIVITY_STARTING);
    daemon->resume.due_since = os_clock_ms();
    daemon->tend_at = daemon->resume.due_since + TEND_DRAINED_MS;
    daemon->resume.at = daemon->resume.due_since + RESUME_PAUSE_FIRST_MS;
    daemon->resume.complaint[0] = '\0';
}

static void settle(struct daemon *daemon)
{
    daemon_forget_view(daemon);
    board_set_activity(daemon->board,
                       daemon->resume.at == NEVER ? ACTIVITY_IDLE : ACTIVITY_STARTING);
}

/* What must go on whatever the loop is waiting for. */
static void keep_house(struct daemon *daemon, int64_t cache_ms)
{
    if (os_clock_ms() >= daemon->ready_by) {
        daemon->ready_by = NEVER;
        init_report_ready();
    }
    if (os_clock_ms() >= daemon->listen_at) {
        bool done = !daemon->listen || daemon->listen(daemon->listen_context);
        daemon->listen_at = done ? NEVER : os_clock_ms() + LISTEN_RETRY_MS;
    }
    daemon_look(daemon, cache_ms);
}

/* A resume may wait for hours, just when the metrics matter most. It only ever frees the slot, by
 * compare-and-swap, so it can be paused anywhere. A drain cannot, and never is. */
static bool cancel_resume(void *context)
{
    struct daemon *daemon = context;
    if (!daemon_must_end(daemon))
        keep_house(daemon, CACHE_WHILE_RESUMING_MS);
    if (daemon_must_end(daemon))
        return true;
    if (board_has_looks(daemon->board))
        os_events_wake(); /* theirs was used up just now */
    return false;
}

static bool cancel_automatic_resume(void *context)
{
    struct daemon *daemon = context;
    return cancel_resume(daemon) || board_peek_job(daemon->board, NULL);
}

static struct server *open_for_work(struct daemon *daemon, bool (*cancelled)(void *),
                                    struct error *err)
{
    struct server *server = daemon_open_server(daemon, err);
    if (server)
        server->interruption = (struct interruption){.cancelled = cancelled, .context = daemon};
    return server;
}

/* The member's answer may have led to another file. */
static void close_after_work(struct daemon *daemon, struct server *server)
{
    if (server && server->member_id[0]) {
        daemon->store = server->store;
        text_copy(daemon->member_id, sizeof daemon->member_id, server->member_id);
    }
    server_close(server);
}

static void resume_later(struct daemon *daemon, const char *why, bool expected)
{
    int64_t now = os_clock_ms();
    int64_t waited = now - daemon->resume.due_since;
    if ((!expected || waited >= START_PATIENCE_MS) && !text_equal(daemon->resume.complaint, why)) {
        log_warning("cannot resume yet, and will keep trying: %s", why);
        text_copy(daemon->resume.complaint, sizeof daemon->resume.complaint, why);
    }
    /* The next member of a roll waits for this, so the pause grows slowly. */
    daemon->resume.at =
        now + duration_min(duration_max(waited / 10, expected ? RESUME_PAUSE_FIRST_MS : 500),
                           RESUME_PAUSE_MOST_MS);
}

/* Until the server answers, each try discovers it anew: it may still be a script that has yet to
 * exec it. */
static struct server *reach_server(struct daemon *daemon)
{
    struct error err;
    struct identity self;
    struct server *server = open_for_work(daemon, cancel_automatic_resume, &err);
    bool answers = server && server_identify(server, server_call_deadline(server), &self, &err);
    bool rejects = server && !answers && (err.kind == ERR_DENIED || err.kind == ERR_TLS);
    if ((answers || rejects) && daemon->ready_by != NEVER)
        daemon->ready_by = 0;
    /* A client agent needs no token to be stopped or resumed. */
    if (!answers &&
        !(rejects && err.kind == ERR_DENIED && server->target.known_client && !server->group)) {
        if (err.kind != ERR_INTERRUPTED)
            resume_later(daemon, err.text, !rejects);
        server_close(server);
        return NULL;
    }
    daemon_forget_view(daemon);
    if (!daemon->process && server->process)
        daemon->process = os_process_open(os_process_pid(server->process), &err);
    return server;
}

/* By the very process that will take the stop event, or for a hook by its companion. */
static void prove(struct daemon *daemon)
{
    struct error ignored;
    struct server *server = daemon_find_server(daemon, &ignored);
    enum proof_result result = PROOF_UNDECIDED;
    if (server) {
        server->interruption =
            (struct interruption){.cancelled = cancel_automatic_resume, .context = daemon};
        result = prover_prove(server);
    }
    server_close(server);
    daemon_forget_view(daemon);
    daemon->prove_at = os_clock_ms() + SECONDS(PROOF_EVERY_S) / (result == PROOF_UNDECIDED ? 4 : 1);
}

static void resume_automatically(struct daemon *daemon)
{
    struct server *server = reach_server(daemon);
    if (!server)
        return;
    struct request request;
    struct outcome outcome;
    run_request(server, GOAL_RESUME, RUN_START, &request);
    run_with_rider(server, &request, &outcome);
    close_after_work(daemon, server);
    if (outcome.exit_code == EXIT_DONE) {
        log_debug("the automatic resume is done: %s", outcome.why);
        daemon->resume.at = NEVER;
    } else if (!daemon_must_end(daemon) && !board_peek_job(daemon->board, NULL)) {
        resume_later(daemon, outcome.why, false);
    }
    settle(daemon);
    if (outcome.exit_code == EXIT_DONE)
        prove(daemon);
}

static void drain(struct server *server, const struct job *job, struct outcome *outcome)
{
    struct request request;
    run_request(server, GOAL_DRAIN, RUN_COMMAND, &request);
    request.kind = job->fleetlock ? RUN_GUARD : RUN_COMMAND;
    text_copy(request.user, sizeof request.user, job->fleetlock ? "fleetlock" : "api");
    struct os_lock *lock = drain_lock_take(server, &request, outcome);
    if (lock)
        run_with_rider(server, &request, outcome);
    os_lock_release(lock);
}

/* A FleetLock client reports a steady state each time that it starts, whether it holds the lock or
 * not. That must not end an operator's drain. False if `outcome` is the answer already. */
static bool is_clients_to_resume(struct server *server, const struct job *job,
                                 struct outcome *outcome)
{
    struct slot slot;
    struct error err;
    const char *id = server->group ? server_ask_ahead(server) : NULL;
    if (!server_read_slot(server, server_call_deadline(server), &slot, &err)) {
        /* A client agent may have no right to read a slot that it never takes. */
        if (server->state.self.client && !server->group)
            return true;
        outcome_from_error(outcome, &err);
        return false;
    }
    const struct slot_record *record = &slot.record;
    if (slot.state != SLOT_OWNED || (id && !slot_owned_by(&slot, id)) ||
        text_equal(record->reason, job->reason) ||
        (record->kind != SLOT_DRAIN && record->kind != SLOT_SHUTDOWN))
        return true;
    *outcome = (struct outcome){.exit_code = EXIT_DONE, .code = "not-held"};
    text_format(outcome->why, sizeof outcome->why, "%s does not own the slot", job->reason);
    return false;
}

static bool resume(struct server *server, const struct job *job, struct outcome *outcome)
{
    if (job->fleetlock && !is_clients_to_resume(server, job, outcome))
        return false;
    struct request request;
    run_request(server, GOAL_RESUME, RUN_COMMAND, &request);
    run_with_rider(server, &request, outcome);
    return true;
}

/* The daemon's own --wait and --force are meant for stop events. */
static void take_job_options(const struct job *job, struct settings *settings)
{
    settings->wait_ms = job->wait_ms;
    settings->force = job->force;
    settings->dry_run = job->dry_run;
    settings->reason = job->reason;
    settings->to = job->to[0] ? job->to : settings->to;
}

static void do_job(struct daemon *daemon, const struct job *job)
{
    bool draining = job->kind == JOB_DRAIN;
    log_info("%s asks to %s", job->fleetlock ? job->reason : "a client of the API",
             draining ? "drain" : "resume");
    board_set_activity(daemon->board, draining ? ACTIVITY_DRAINING : ACTIVITY_RESUMING);

    struct error err;
    struct outcome outcome;
    daemon->choice.group = job->group[0] ? job->group : NULL;
    struct server *server = open_for_work(daemon, draining ? daemon_must_end : cancel_resume, &err);
    daemon->choice.group = NULL;
    bool ran = server != NULL;
    if (server)
        take_job_options(job, &server->settings);
    if (!server)
        outcome_from_error(&outcome, &err);
    else if (draining)
        drain(server, job, &outcome);
    else
        ran = resume(server, job, &outcome);
    close_after_work(daemon, server);

    if (outcome.exit_code != EXIT_DONE)
        log_warning("%s", outcome.why);
    else if (ran && !job->dry_run)
        daemon->resume.at = NEVER; /* this has overtaken it */
    settle(daemon);
    daemon_reload_state(daemon);
    publish_progress(daemon, PROGRESS_NONE);
    board_answer_job(daemon->board, &outcome);
}

static void step_down(struct daemon *daemon)
{
    struct error err;
    daemon_renew_view(daemon);
    struct server *server = open_for_work(daemon, daemon_must_end, &err);
    daemon->step_down_at = os_clock_ms() + STEP_DOWN_RETRY_MS;
    if (!server)
        return;
    log_info("leadership has come back to this member, which is drained");
    board_set_activity(daemon->board, ACTIVITY_DRAINING);
    struct request request;
    struct outcome outcome;
    run_request(server, GOAL_STEP_DOWN, RUN_COMMAND, &request);
    run_sequence(server, &request, &outcome);
    close_after_work(daemon, server);
    if (outcome.transfer == TRANSFER_UNSUPPORTED)
        daemon->step_down_at = NEVER;
    else if (outcome.exit_code == EXIT_DONE && outcome.transfer != TRANSFER_FAILED)
        daemon->step_down_at = 0;
    else
        log_warning("%s", outcome.why);
    settle(daemon);
}

/* Without its process, a restart shows only as a silence, or as a slot that a stop left behind. */
static bool seems_restarted(struct daemon *daemon)
{
    struct error err;
    struct identity self;
    struct slot slot;
    struct server *server = daemon_watcher(daemon, &err);
    daemon->seek_at = os_clock_ms() + SEEK_RESTART_MS;
    if (!server || !server_identify(server, server_call_deadline(server), &self, &err))
        return !daemon_must_end(daemon);
    return !self.client && server_read_slot(server, server_call_deadline(server), &slot, &err) &&
           slot_owned_by(&slot, self.id) && slot.record.kind != SLOT_DRAIN &&
           slot.record.mark.pid && !ownership_mark_runs(&slot.record.mark);
}

/* The slot has the last word: after an `unlock`, another member may be the drained one. */
static bool leads_while_drained(struct daemon *daemon)
{
    const struct identity *self = &daemon->report.state.self;
    struct error err;
    struct identity answered;
    struct slot slot;
    char leader[MEMBER_ID_MAX];
    struct server *server = self->client ? NULL : daemon_watcher(daemon, &err);
    struct backend *backend = server ? server->backend : NULL;
    if (!server || server->capabilities.hands_over_on_signal ||
        (backend && daemon->process && backend->ops->cluster.shows_no_lead &&
         backend->ops->cluster.shows_no_lead(backend, self->id, server_call_deadline(server))))
        return false;
    return server_ask(server, server_call_deadline(server), &answered, &err) &&
           server->backend->ops->cluster.leader(server->backend, server_call_deadline(server),
                                                leader, &err) &&
           text_equal(leader, self->id) &&
           server_read_slot(server, server_call_deadline(server), &slot, &err) &&
           slot_owned_by(&slot, self->id) && slot.record.kind == SLOT_DRAIN;
}

static void tend(struct daemon *daemon)
{
    daemon_reload_state(daemon);
    bool drained = daemon->report.state.drained;
    if (!daemon->process && (drained || os_clock_ms() >= daemon->seek_at) &&
        seems_restarted(daemon))
        daemon_expect(daemon, NULL);
    else if (drained && os_clock_ms() >= daemon->step_down_at && leads_while_drained(daemon))
        step_down(daemon);
    else if (os_clock_ms() >= daemon->prove_at)
        prove(daemon);
    os_heap_trim();
    daemon->tend_at = os_clock_ms() + (drained ? TEND_DRAINED_MS : TEND_IDLE_MS);
}

void daemon_serve(struct daemon *daemon, int64_t deadline)
{
    while (!daemon_must_end(daemon) && os_clock_ms() < deadline) {
        struct job job;
        bool resume_due = daemon->resume.at != NEVER;
        int64_t work_at = resume_due ? daemon->resume.at : daemon->tend_at;
        if (board_peek_job(daemon->board, &job))
            do_job(daemon, &job);
        else if (os_clock_ms() >= work_at)
            (resume_due ? resume_automatically : tend)(daemon);
        if (daemon_must_end(daemon))
            return;
        keep_house(daemon, CACHE_MS);

        /* A wait for the network swallows wake-ups, so look for work after the last of those. */
        if (daemon_must_end(daemon) || board_has_looks(daemon->board) ||
            board_peek_job(daemon->board, NULL))
            continue;
        int64_t until = daemon->resume.at != NEVER ? daemon->resume.at : daemon->tend_at;
        until = duration_min(duration_min(until, deadline), daemon->ready_by);
        until = duration_min(duration_min(until, daemon->listen_at), daemon->textfile_at);
        if (daemon->process)
            os_process_wait(daemon->process, until);
        else
            os_events_wait(until);
    }
}

static void publish_wait(void *context, struct server *server, const struct hold_note *note,
                         bool may_call)
{
    struct daemon *daemon = context;
    daemon->report.waiting = *note;
    board_publish(daemon->board, &daemon->report);
    metrics_on_wait(NULL, server, note, may_call);
}

void daemon_stop_event(struct daemon *daemon, const struct stop_event *event,
                       struct outcome *outcome)
{
    daemon_reload_state(daemon);
    publish_progress(daemon, PROGRESS_QUEUED);
    board_set_activity(daemon->board, ACTIVITY_STOPPING);
    daemon_forget_view(daemon);
    daemon->choice.on_wait = publish_wait;
    struct error err;
    struct server *server = daemon_find_server(daemon, &err);
    if (server) {
        stop_event_run(server, event, outcome);
        metrics_write_textfile(server, NULL);
        close_after_work(daemon, server);
    } else {
        outcome_from_error(outcome, &err);
    }
    publish_progress(daemon, PROGRESS_WITHDRAWN);
    if (outcome->exit_code != EXIT_DONE)
        log_warning("%s", outcome->why);
}
