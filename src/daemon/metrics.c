#include "config.h"

#include "daemon/metrics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "check/proof.h"
#include "util/calendar.h"
#include "util/log.h"

struct page {
    const struct metrics_source *source;
    struct buffer *out;
    const char *family;
};

static void family(struct page *page, const char *name, const char *type, const char *help)
{
    page->family = name;
    buffer_format(page->out, "# HELP bowout_%s %s\n# TYPE bowout_%s %s\n", name, help, name, type);
}

static void label(struct buffer *out, bool first, const char *name, const char *value)
{
    char printable[LOG_LINE_MAX];
    text_copy_printable(printable, sizeof printable, value);
    buffer_format(out, "%c%s=\"", first ? '{' : ',', name);
    for (const char *c = printable; *c; c++) {
        if (*c == '\\' || *c == '"')
            buffer_append_text(out, "\\");
        buffer_append(out, c, 1);
    }
    buffer_append_text(out, "\"");
}

/* `labels` is NULL, or names and values in turn, ended by NULL. */
static void series(struct page *page, const char *suffix, const char *const *labels)
{
    bool first = true;
    buffer_format(page->out, "bowout_%s%s", page->family, suffix);
    if (page->source->endpoint) {
        label(page->out, first, "endpoint", page->source->endpoint);
        first = false;
    }
    for (; labels && *labels; labels += 2, first = false)
        label(page->out, first, labels[0], labels[1]);
    buffer_append_text(page->out, first ? " " : "} ");
}

static void sample(struct page *page, const char *const *labels, uint64_t value)
{
    series(page, "", labels);
    buffer_format(page->out, "%" PRIu64 "\n", value);
}

static void sample_seconds(struct page *page, const char *suffix, uint64_t ms)
{
    series(page, suffix, NULL);
    buffer_format(page->out, "%" PRIu64 ".%03u\n", ms / 1000, (unsigned)(ms % 1000));
}

static void gauge(struct page *page, const char *name, const char *help, uint64_t value)
{
    family(page, name, "gauge", help);
    sample(page, NULL, value);
}

bool metrics_drained(const struct local_state *state, const struct status *status)
{
    return state->drained ||
           (status && status->slot_known && slot_owned_by(&status->slot, status->self.id));
}

static void render_local(struct page *page, const struct local_state *state)
{
    const struct stop_counts *counts = &state->counts;
    gauge(page, "drained", "Whether this member is drained or stopped, and not yet resumed.",
          metrics_drained(state, page->source->status));
    family(page, "stops_total", "counter", "Drains, stops and leaves of this member, by outcome.");
    sample(page, (const char *[]){"outcome", "done", NULL}, counts->done);
    sample(page, (const char *[]){"outcome", "degraded", NULL}, counts->degraded);
    sample(page, (const char *[]){"outcome", "refused", NULL}, counts->refused);
    sample(page, (const char *[]){"outcome", "failed", NULL}, counts->failed);
    family(page, "handoff_duration_seconds", "summary", "Time taken to hand over leadership.");
    sample_seconds(page, "_sum", counts->transfer_ms);
    series(page, "_count", NULL);
    buffer_format(page->out, "%" PRIu64 "\n", counts->handoffs);
    int64_t when = 0;
    if (!calendar_parse(state->last_stop.when, &when))
        return;
    gauge(page, "last_stop_timestamp_seconds", "When this member was last stopped.",
          (uint64_t)when);
    gauge(page, "last_stop_degraded", "Whether that stop skipped a step or killed the server.",
          state->last_stop.skipped != 0 || state->last_stop.killed);
}

static void render_waiting(struct page *page, const struct hold_note *note)
{
    int64_t since = 0;
    gauge(page, "stop_held", "Whether a stop is held past --wait. `bowout proceed` lets it go.",
          note && note->held);
    if (!note || !calendar_parse(note->since, &since))
        return;
    family(page, "stop_waiting_info", "gauge", "Why the server is to stop, and what it waits for.");
    sample(page, (const char *[]){"reason", note->reason, "waiting_for", note->waiting_for, NULL},
           1);
    gauge(page, "stop_waiting_since_timestamp_seconds", "When that wait began.", (uint64_t)since);
}

static const char *role_of(const struct status *status)
{
    const struct member *self = view_find(&status->view, status->self.id);
    if (status->self.client)
        return "client";
    if (!self)
        return "removed";
    if (!self->voter)
        return "non-voter";
    return text_equal(status->view.leader, self->id) ? "leader" : "follower";
}

static void render_cluster(struct page *page, const struct status *status)
{
    static const char *const ROLES[] = {"leader", "follower", "non-voter", "client", "removed"};
    const struct cluster_view *view = &status->view;
    const struct identity *self = &status->self;
    family(page, "member_info", "gauge", "The local server.");
    sample(page,
           (const char *[]){"backend", status->backend, "name",
                            self->name[0] ? self->name : view_name(view, self->id), "id", self->id,
                            "version", self->version, NULL},
           1);
    family(page, "role", "gauge", "The part that the local server has in its cluster.");
    for (size_t i = 0; i < COUNT_OF(ROLES); i++)
        sample(page, (const char *[]){"role", ROLES[i], NULL},
               text_equal(role_of(status), ROLES[i]));
    gauge(page, "safe_to_stop", "Whether a drain of this member would probably succeed now.",
          status->safe_to_stop);
    if (view->count == 0)
        return; /* a client agent need not know the servers */
    size_t healthy = 0;
    for (size_t i = 0; i < view->count; i++)
        healthy += view->members[i].voter && status_member_healthy(status, &view->members[i]);
    gauge(page, "has_leader", "Whether the cluster has a leader.", view->leader[0] != '\0');
    gauge(page, "voters", "Voting members of the cluster.", view_voters(view));
    gauge(page, "healthy_voters", "Voting members that are healthy.", healthy);
}

static void render_protection(struct page *page, const struct status *status)
{
    char why[ERROR_TEXT_MAX];
    if (status->view.count == 0)
        return;
    gauge(page, "protection_known", "Whether the record of who is protected could be read.",
          status->protection_known);
    if (!status->protection_known)
        return;
    family(page, "member_protected", "gauge", "Whether that member has recently passed its proof.");
    for (size_t i = 0; i < status->view.count; i++) {
        const struct member *member = &status->view.members[i];
        sample(page, (const char *[]){"member", member->name, "id", member->id, NULL},
               status_is_protected(status, member, why));
    }
}

static void render_proof(struct page *page, const char *problem)
{
    gauge(page, "proof_failed", "Whether this host's last proof has failed.", text_is_set(problem));
    if (!text_is_set(problem))
        return;
    family(page, "proof_failed_info", "gauge", "Why it has.");
    sample(page, (const char *[]){"why", problem, NULL}, 1);
}

static void render_roll(struct page *page, const struct roll *roll)
{
    gauge(page, "roll_members", "Members in the roll that is under way; 0 if there is none.",
          roll->total);
    gauge(page, "roll_done_members", "Those of them that have had their turn.", roll->done);
    gauge(page, "roll_halted", "Whether that roll has halted.", roll->halted[0] != '\0');
    if (!roll->halted[0])
        return;
    family(page, "roll_halted_info", "gauge", "Why it has.");
    sample(page, (const char *[]){"cause", roll->halted, NULL}, 1);
}

static void render_freeze(struct page *page, const struct slot *slot)
{
    gauge(page, "frozen", "Whether a freeze keeps turns from beginning.", slot_is_frozen(slot));
    if (!slot_is_frozen(slot))
        return;
    family(page, "freeze_info", "gauge", "Who froze the cluster, and why.");
    sample(page, (const char *[]){"user", slot->freeze.user, "reason", slot->freeze.reason, NULL},
           1);
}

/* A freeze is no turn that has gone on for too long. */
static void render_slot(struct page *page, const struct slot *slot)
{
    bool held = slot->state != SLOT_FREE && !slot_is_kind(slot, SLOT_FREEZE);
    render_freeze(page, slot);
    gauge(page, "slot_held", "Whether the cluster's slot is held.", held);
    if (!held)
        return;
    bool readable = slot->state == SLOT_OWNED;
    family(page, "slot_info", "gauge", "Who owns the slot, and for what.");
    sample(page,
           (const char *[]){"holder", readable ? slot->record.owner_name : "", "kind",
                            readable ? slot_kind_word(slot->record.kind) : "unreadable", NULL},
           1);
    int64_t since = 0;
    if (!readable || !calendar_parse(slot->record.since, &since))
        return;
    gauge(page, "slot_since_timestamp_seconds", "When the slot was taken, by its holder's clock.",
          (uint64_t)since);
    gauge(page, "slot_age_seconds", "How long the slot has been held.",
          page->source->now > since ? (uint64_t)(page->source->now - since) : 0);
}

bool metrics_render(const struct metrics_source *source, struct buffer *out)
{
    struct page page = {.source = source, .out = out};
    const struct status *status = source->status;
    family(&page, "build_info", "gauge", "The version of bowout.");
    sample(&page, (const char *[]){"version", PACKAGE_VERSION, NULL}, 1);
    render_local(&page, source->state);
    render_waiting(&page, source->waiting);
    render_proof(&page, source->proof_problem);
    if (status || source->unreachable) {
        gauge(&page, "server_up", "Whether the local server answers bowout.",
              status && status->answers);
        gauge(&page, "status_timestamp_seconds", "When the server was asked.",
              (uint64_t)(source->now - source->status_age_ms / 1000));
    }
    if (status) {
        render_cluster(&page, status);
        render_protection(&page, status);
    }
    if (status && status->slot_known) {
        render_slot(&page, &status->slot);
        render_roll(&page, &status->roll);
    }
    return !out->failed;
}

void metrics_write_file(const char *path, const struct metrics_source *source)
{
    struct buffer text = {.limit = METRICS_TEXT_MAX};
    struct error err;
    struct page page = {.source = source, .out = &text};
    gauge(&page, "textfile_timestamp_seconds", "When this file was written.",
          (uint64_t)source->now);
    if (!metrics_render(source, &text))
        log_warning("cannot write the metrics to %s: out of memory", path);
    else if (!os_file_write(path, text.data, text.length, 0644, &err))
        log_warning("cannot write the metrics: %s", err.text);
    buffer_free(&text);
}

/* `asked` is whether we tried for a `status`. */
static void write_textfile(struct server *server, const struct status *status, bool asked,
                           const struct hold_note *waiting)
{
    char problem[ERROR_TEXT_MAX];
    struct hold_note found;
    if (!server->settings.textfile)
        return;
    if (!waiting)
        hold_note_of(server, &found);
    proof_read_note(&server->store, problem);
    /* The label keeps apart the files of several servers, which one exporter merges. */
    struct metrics_source source = {.state = &server->state,
                                    .waiting = waiting ? waiting : &found,
                                    .proof_problem = problem,
                                    .status = status,
                                    .unreachable = asked && !status,
                                    .now = (int64_t)time(NULL),
                                    .endpoint = server->target.endpoint.url};
    if (!source.endpoint[0])
        source.endpoint = NULL;
    metrics_write_file(server->settings.textfile, &source);
}

static void look_and_write(struct server *server, const struct hold_note *waiting)
{
    struct error ignored;
    struct status *status =
        server->settings.textfile && server_has_cluster(server) ? malloc(sizeof *status) : NULL;
    write_textfile(server, status && status_gather(server, status, &ignored) ? status : NULL,
                   status != NULL, waiting);
    free(status);
}

void metrics_write_textfile(struct server *server, const struct status *status)
{
    write_textfile(server, status, false, NULL);
}

void metrics_refresh_textfile(struct server *server)
{
    look_and_write(server, NULL);
}

void metrics_on_wait(void *unused, struct server *server, const struct hold_note *note,
                     bool may_call)
{
    (void)unused;
    if (may_call)
        look_and_write(server, note);
    else
        write_textfile(server, NULL, false, note);
}
