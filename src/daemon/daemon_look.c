/* The cluster is looked at only when somebody wants to know. */
#include "daemon/daemon.h"

#include <time.h>

#include "check/proof.h"
#include "os/system.h"
#include "server/ask.h"
#include "util/duration.h"

/* Opening the server anew picks up changed certificates, tokens and addresses. */
#define WATCHER_LIFE_MS MINUTES(5)
#define TEXTFILE_EVERY_MS SECONDS(30)

static void close_watcher(struct daemon *daemon)
{
    server_close(daemon->watcher);
    daemon->watcher = NULL;
}

struct server *daemon_watcher(struct daemon *daemon, struct error *err)
{
    if (os_clock_ms() - daemon->watcher_since > WATCHER_LIFE_MS)
        close_watcher(daemon);
    if (!daemon->watcher && (daemon->watcher = daemon_open_server(daemon, err))) {
        daemon->watcher->read_only = true;
        daemon->watcher->interruption =
            (struct interruption){.cancelled = daemon_must_end, .context = daemon};
        daemon->watcher_since = os_clock_ms();
    }
    return daemon->watcher;
}

void daemon_forget_view(struct daemon *daemon)
{
    close_watcher(daemon);
    daemon->fresh_until = 0;
    if (daemon->settings.textfile)
        daemon->textfile_at = 0;
}

void daemon_reload_state(struct daemon *daemon)
{
    struct local_state *state = &daemon->report.state;
    bool was_drained = state->drained;
    struct error ignored; /* whoever writes the state reports its troubles */
    if (daemon->store.stem[0])
        store_load(&daemon->store, state, &ignored);
    /* The file has been lost or merged, and a command may have begun another. */
    if (daemon->member_id[0] && !text_equal(state->self.id, daemon->member_id)) {
        store_find(&daemon->store, &(struct store_clues){.id = daemon->member_id});
        store_load(&daemon->store, state, &ignored);
    }
    if (state->drained != was_drained)
        daemon_forget_view(daemon);
}

static void sight(struct daemon *daemon, int64_t cache_ms)
{
    struct daemon_report *report = &daemon->report;
    struct error err;
    struct identity self;
    struct server *server = daemon_watcher(daemon, &err);
    /* status_gather() alone would report through the peers, and not say that it had to. */
    if (server && server_identify(server, server_call_deadline(server), &self, &err) &&
        status_gather(server, &daemon->next_status, &err)) {
        report->sighting = SIGHTING_STATUS;
        report->status = daemon->next_status;
    } else if (daemon_must_end(daemon)) {
        return; /* that was cut short, and says nothing of the server */
    } else {
        bool none = text_equal(daemon->settings.backend, "none");
        report->sighting = none ? SIGHTING_NO_CLUSTER : SIGHTING_FAILED;
        report->trouble = err;
        close_watcher(daemon);
    }
    report->sighted_at = os_clock_ms();
    daemon->fresh_until = report->sighted_at + cache_ms;
}

void daemon_renew_view(struct daemon *daemon)
{
    sight(daemon, 0);
    board_publish(daemon->board, &daemon->report);
}

void daemon_look(struct daemon *daemon, int64_t cache_ms)
{
    struct ticket *looks = board_take_looks(daemon->board);
    if (!looks && os_clock_ms() < daemon->textfile_at)
        return;
    struct daemon_report *report = &daemon->report;
    struct error ignored;
    if (!daemon->store.stem[0])
        daemon_watcher(daemon, &ignored); /* that finds the state */
    daemon_reload_state(daemon);
    if (os_clock_ms() >= daemon->fresh_until)
        sight(daemon, cache_ms);
    hold_note_find(&daemon->store, report->state.self.id, daemon->endpoint, &report->waiting);
    proof_read_note(&daemon->store, report->proof_problem);
    board_publish(daemon->board, report);
    board_answer_looks(daemon->board, looks);
    if (os_clock_ms() < daemon->textfile_at || daemon_must_end(daemon))
        return;
    daemon->textfile_at = os_clock_ms() + TEXTFILE_EVERY_MS;
    struct metrics_source source;
    daemon_metrics_source(report, os_clock_ms() - report->sighted_at, &source);
    source.endpoint = daemon->endpoint[0] ? daemon->endpoint : NULL;
    metrics_write_file(daemon->settings.textfile, &source);
}

void daemon_metrics_source(const struct daemon_report *report, int64_t age_ms,
                           struct metrics_source *source)
{
    *source = (struct metrics_source){
        .state = &report->state,
        .waiting = &report->waiting,
        .proof_problem = report->proof_problem,
        .status = report->sighting == SIGHTING_STATUS ? &report->status : NULL,
        .unreachable = report->sighting == SIGHTING_FAILED,
        .status_age_ms = age_ms,
        .now = (int64_t)time(NULL),
    };
}
