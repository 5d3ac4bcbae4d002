#include "run/notes.h"

#include "os/system.h"
#include "server/memory.h"
#include "server/node.h"
#include "server/service.h"
#include "state/slot_codec.h"
#include "util/calendar.h"
#include "util/log.h"

struct note {
    const struct event *event;
    const struct server_record *sighting;
    const struct setup_record *setup;
    bool is_pod; /* so that no stop event of its own follows the gate's */
    const struct local_history *local_history;
};

static bool is_ahead(const struct request *request)
{
    return request_is_stop_event(request) && request->extent <= EXTENT_TURN;
}

static void update(struct server *server, store_change *change, const void *context)
{
    struct error error;
    if (server->backend && !server->read_only && !memory_update(server, change, context, &error))
        log_warning("could not keep the local state: %s", error.text);
}

static struct note make_note(struct server *server, const struct event *event)
{
    return (struct note){.event = event,
                         .sighting = &server->sighting,
                         .setup = &server->setup,
                         .is_pod = is_ahead(event->request) && node_runs(server)};
}

static void update_by(struct server *server, store_change *change, const struct event *event)
{
    struct note note = make_note(server, event);
    update(server, change, &note);
}

static void set_maintenance(struct local_state *state, const void *context)
{
    state->maintenance = *(const bool *)context;
}

void notes_maintenance(struct server *server, bool on)
{
    update(server, set_maintenance, &on);
}

static void set_site(struct local_state *state, const void *context)
{
    state->site = *(const struct site_progress *)context;
}

void notes_site(struct server *server, const struct site_progress *progress)
{
    update(server, set_site, progress);
}

static void set_local_history(struct local_state *state, const void *context)
{
    if (context)
        state->local_history = *(const struct local_history *)context;
}

void notes_local_history(struct server *server, const struct local_history *local_history)
{
    update(server, set_local_history, local_history);
}

static void set_member(struct local_state *state, const void *context)
{
    const struct note *note = context;
    const struct event *event = note->event;
    if (!event->answered || !event->self->id[0] || event->process->state == PROCESS_FOREIGN)
        return;
    bool same = text_equal(state->self.id, event->self->id);
    struct identity known = state->self;
    state->self = *event->self;
    if (same && !event->self->name[0])
        text_copy(state->self.name, sizeof state->self.name, known.name);
    if (!same || event->self->client || view_find(event->view, event->self->id))
        state->left = false;
    if (event->process->state == PROCESS_SERVER && !state->left)
        state->process = event->process->mark;
    if (note->sighting->product[0] && event->process->state != PROCESS_GONE)
        state->server = *note->sighting;
    if (request_takes_turn(event->request) && !state->drained)
        service_accept_setup(state, note->setup);
    if (!same || event->view->count > 0)
        state->peer_count = 0;
    for (size_t i = 0; i < event->view->count; i++) {
        const struct member *member = &event->view->members[i];
        struct error ignored;
        if (!text_equal(member->id, event->self->id) && member->url[0] &&
            endpoint_parse(member->url, &state->peers[state->peer_count], &ignored))
            state->peer_count++;
    }
}

void notes_met(struct server *server, const struct event *event)
{
    if (server->sighting.product[0] &&
        !mark_equal(&server->sighting.process, &server->state.server.process))
        update_by(server, set_member, event);
}

static void set_membership(struct local_state *state, const void *context)
{
    const struct event *event = ((const struct note *)context)->event;
    set_member(state, context);
    state->left = event->outcome->left;
    if (event->process->state == PROCESS_SERVER)
        state->process = event->process->mark;
}

void notes_left(struct server *server, const struct event *event)
{
    update_by(server, set_membership, event);
}

static void waive(struct local_state *state, const struct event *event)
{
    text_copy(state->waiver.boot, sizeof state->waiver.boot, event->request->boot);
    text_copy(state->waiver.epoch, sizeof state->waiver.epoch, slot_epoch(event->slot));
}

static void set_prepared(struct local_state *state, const void *context)
{
    const struct event *event = ((const struct note *)context)->event;
    set_membership(state, context);
    state->prepared.process = event->process->mark;
    state->prepared.until = event->next->deadline;
    state->prepared.signal = event->next->signal;
    if (event->request->force)
        waive(state, event);
}

void notes_prepared(struct server *server, const struct event *event)
{
    update_by(server, set_prepared, event);
}

static void count(struct stop_counts *counts, const struct outcome *outcome)
{
    if (outcome->exit_code == EXIT_REFUSED)
        counts->refused++;
    else if (outcome->exit_code != EXIT_DONE)
        counts->failed++;
    else if ((outcome->skipped & ~outcome->moot) || outcome->killed)
        counts->degraded++;
    else if (outcome->drained)
        counts->done++;
}

static void set_stop(struct local_state *state, const struct note *note)
{
    const struct event *event = note->event;
    const struct request *request = event->request;
    const struct outcome *outcome = event->outcome;
    bool is_echo =
        request_is_stop_event(request) && event->process->prepared; /* the command records it */
    bool is_last = !is_ahead(request) || note->is_pod;
    if (!is_echo && is_last && !outcome->called_off)
        count(&state->counts, outcome);
    state->left |= outcome->left;
    state->drained |= outcome->drained;
    if (!outcome->drained)
        return;
    if (!is_echo && !is_ahead(request))
        state->waiver = (struct waiver){0};
    if (request->goal == GOAL_DRAIN && request->preflight == PREFLIGHT_ALLOW)
        text_copy(state->no_return_boot, sizeof state->no_return_boot, request->boot);
    if (request->goal == GOAL_DRAIN && request->force)
        waive(state, event);
    if (request->goal != GOAL_DRAIN && !is_echo && is_last) {
        calendar_now(state->last_stop.when);
        text_copy(state->last_stop.why, sizeof state->last_stop.why, outcome->why);
        state->last_stop.skipped = outcome->skipped & ~outcome->moot;
        state->last_stop.killed = outcome->killed;
    }
}

static void set_outcome(struct local_state *state, const void *context)
{
    const struct event *event = ((const struct note *)context)->event;
    const struct outcome *outcome = event->outcome;
    enum goal goal = event->request->goal;
    set_member(state, context);
    set_local_history(state, ((const struct note *)context)->local_history);
    if (outcome->transfer == TRANSFER_DONE) {
        state->counts.handoffs++;
        state->counts.transfer_ms += (uint64_t)outcome->transfer_ms;
    }
    if (request_takes_turn(event->request)) {
        set_stop(state, context);
    } else if (goal == GOAL_RESUME && outcome->exit_code == EXIT_DONE) {
        const struct member *self = view_find(event->view, event->self->id);
        /* Another resume may have ended the turn since this one read the slot. */
        bool overtaken = event->request->was_drained && !state->drained;
        state->drained = outcome->drained && !overtaken;
        state->promote &= !(self && self->voter);
        if (!outcome->drained) {
            service_accept_setup(state, ((const struct note *)context)->setup);
            state->waiver = (struct waiver){0};
            state->no_return_boot[0] = '\0';
            state->site = (struct site_progress){0};
        }
    }
}

void notes_outcome(struct server *server, const struct event *event,
                   const struct local_history *local_history)
{
    struct note note = make_note(server, event);
    note.local_history = local_history;
    update(server, set_outcome, &note);
}
