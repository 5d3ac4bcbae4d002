#include "run/notes.h"

#include "os/system.h"
#include "server/memory.h"
#include "server/node.h"
#include "state/slot_codec.h"
#include "util/calendar.h"

struct note {
    const struct sequence *seq;
    const struct server_record *sighting;
    bool is_pod; /* so that no stop event of its own follows the gate's */
    const struct local_history *local_history;
};

static void update(struct server *server, store_change *change, const void *context)
{
    struct error error;
    if (server->backend && !server->read_only && !memory_update(server, change, context, &error))
        log_warning("could not keep the local state: %s", error.text);
}

static struct note make_note(struct server *server, const struct sequence *seq)
{
    return (struct note){.seq = seq,
                         .sighting = &server->sighting,
                         .is_pod = seq->request.ahead && node_runs(server)};
}

static void update_by(struct server *server, store_change *change, const struct sequence *seq)
{
    struct note note = make_note(server, seq);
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

static void set_member(struct local_state *state, const struct note *note)
{
    const struct sequence *seq = note->seq;
    if (seq->silence.kind != ERR_NONE || !seq->self.id[0] || seq->process.state == PROCESS_FOREIGN)
        return;
    bool same = text_equal(state->self.id, seq->self.id);
    struct identity known = state->self;
    state->self = seq->self;
    if (same && !seq->self.name[0])
        text_copy(state->self.name, sizeof state->self.name, known.name);
    if (!same || seq->self.client || view_find(&seq->view, seq->self.id))
        state->left = false;
    if (seq->process.state == PROCESS_SERVER && !state->left)
        state->process = seq->process.mark;
    if (note->sighting->product[0] && seq->process.state != PROCESS_GONE)
        state->server = *note->sighting;
    if (!same || seq->view.count > 0)
        state->peer_count = 0;
    for (size_t i = 0; i < seq->view.count; i++) {
        const struct member *member = &seq->view.members[i];
        struct error ignored;
        if (!text_equal(member->id, seq->self.id) && member->url[0] &&
            endpoint_parse(member->url, &state->peers[state->peer_count], &ignored))
            state->peer_count++;
    }
}

static void set_met(struct local_state *state, const void *context)
{
    set_member(state, context);
}

void notes_met(struct server *server, const struct sequence *seq)
{
    if (server->sighting.product[0] &&
        !mark_equal(&server->sighting.process, &server->state.server.process))
        update_by(server, set_met, seq);
}

static void set_membership(struct local_state *state, const void *context)
{
    const struct sequence *seq = ((const struct note *)context)->seq;
    set_member(state, context);
    state->left = seq->outcome.left;
    if (seq->process.state == PROCESS_SERVER)
        state->process = seq->process.mark;
}

void notes_left(struct server *server, const struct sequence *seq)
{
    update_by(server, set_membership, seq);
}

static void waive(struct local_state *state, const struct sequence *seq)
{
    text_copy(state->waiver.boot, sizeof state->waiver.boot, seq->request.boot);
    text_copy(state->waiver.epoch, sizeof state->waiver.epoch,
              seq->request.ahead ? WAIVED_ALWAYS : slot_epoch(&seq->slot.seen));
}

static void set_prepared(struct local_state *state, const void *context)
{
    const struct sequence *seq = ((const struct note *)context)->seq;
    set_membership(state, context);
    state->prepared.process = seq->process.mark;
    state->prepared.until = seq->action.deadline;
    state->prepared.signal = seq->action.signal;
    if (seq->request.force)
        waive(state, seq);
}

void notes_prepared(struct server *server, const struct sequence *seq)
{
    update_by(server, set_prepared, seq);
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
    const struct sequence *seq = note->seq;
    const struct request *request = &seq->request;
    const struct outcome *outcome = &seq->outcome;
    bool is_echo = request->stop_event && seq->process.prepared; /* the command records it */
    bool is_last = !request->hold_only && (!request->ahead || note->is_pod);
    if (!is_echo && is_last)
        count(&state->counts, outcome);
    state->left |= outcome->left;
    state->drained |= outcome->drained;
    if (!outcome->drained)
        return;
    if (!is_echo)
        state->waiver = (struct waiver){0};
    if (request->goal == GOAL_DRAIN || request->ahead) {
        if (request->preflight == PREFLIGHT_ALLOW || request->ahead)
            text_copy(state->no_return_boot, sizeof state->no_return_boot, request->boot);
        /* The gate has waited for all that the server's own stop event could wait for. */
        bool spent = outcome->out_of_time || (outcome->skipped & (STEP_SLOT | STEP_PROOF));
        if (request->ahead ? spent : request->force)
            waive(state, seq);
    }
    if (request->goal != GOAL_DRAIN && !is_echo && (is_last || !request->ahead)) {
        calendar_now(state->last_stop.when);
        text_copy(state->last_stop.why, sizeof state->last_stop.why, outcome->why);
        state->last_stop.skipped = outcome->skipped & ~outcome->moot;
        state->last_stop.killed = outcome->killed;
    }
}

static void set_outcome(struct local_state *state, const void *context)
{
    const struct sequence *seq = ((const struct note *)context)->seq;
    const struct outcome *outcome = &seq->outcome;
    enum goal goal = seq->request.goal;
    set_member(state, context);
    set_local_history(state, ((const struct note *)context)->local_history);
    if (outcome->transfer == TRANSFER_DONE) {
        state->counts.handoffs++;
        state->counts.transfer_ms += (uint64_t)outcome->transfer_ms;
    }
    if (request_takes_turn(&seq->request)) {
        set_stop(state, context);
    } else if (goal == GOAL_RESUME && outcome->exit_code == EXIT_DONE) {
        const struct member *self = view_find(&seq->view, seq->self.id);
        state->drained = outcome->drained;
        state->promote &= !(self && self->voter);
        if (!outcome->drained) {
            state->waiver = (struct waiver){0};
            state->no_return_boot[0] = '\0';
            state->site = (struct site_progress){0};
        }
    }
}

void notes_outcome(struct server *server, const struct sequence *seq,
                   const struct local_history *local_history)
{
    struct note note = make_note(server, seq);
    note.local_history = local_history;
    update(server, set_outcome, &note);
}
