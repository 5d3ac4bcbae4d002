#include "run/memory.h"

#include <string.h>

#include "os/system.h"

#define EVICTED_MAX ((size_t)64 << 10)
#define EVICTED_SUFFIX ".evicted"

static void update(struct server *server,
                   void (*change)(struct local_state *state, const void *context),
                   const void *context)
{
    struct error error;
    if (server->backend && !server->read_only &&
        !state_update(&server->store, &server->state, change, context, &error))
        log_warning("could not keep the local state: %s", error.text);
}

static void set_maintenance(struct local_state *state, const void *context)
{
    state->maintenance = *(const bool *)context;
}

void memory_note_maintenance(struct server *server, bool on)
{
    update(server, set_maintenance, &on);
}

static void set_member(struct local_state *state, const struct sequence *seq)
{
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

static void set_membership(struct local_state *state, const void *context)
{
    const struct sequence *seq = context;
    set_member(state, seq);
    state->left = seq->outcome.left;
    if (seq->process.state == PROCESS_SERVER)
        state->process = seq->process.mark;
}

void memory_note_left(struct server *server, const struct sequence *seq)
{
    update(server, set_membership, seq);
}

static void set_prepared(struct local_state *state, const void *context)
{
    const struct sequence *seq = context;
    set_membership(state, seq);
    state->prepared.process = seq->process.mark;
    state->prepared.until = seq->action.deadline;
    state->prepared.signal = seq->action.signal;
    if (seq->request.force)
        text_copy(state->forced_boot, sizeof state->forced_boot, seq->request.boot);
}

void memory_note_prepared(struct server *server, const struct sequence *seq)
{
    update(server, set_prepared, seq);
}

static void count(struct stop_counts *counts, const struct outcome *outcome)
{
    if (outcome->exit_code == EXIT_REFUSED)
        counts->refused++;
    else if (outcome->exit_code != EXIT_DONE)
        counts->failed++;
    else if (outcome->skipped || outcome->killed)
        counts->degraded++;
    else if (outcome->drained)
        counts->done++;
}

static void set_stop(struct local_state *state, const struct sequence *seq)
{
    const struct request *request = &seq->request;
    const struct outcome *outcome = &seq->outcome;
    bool is_echo = request->stop_event && seq->process.prepared; /* the command records it */
    if (!is_echo && !request->hold_only)
        count(&state->counts, outcome);
    state->left |= outcome->left;
    state->drained |= outcome->drained;
    if (!outcome->drained)
        return;
    if (request->goal == GOAL_DRAIN) {
        text_copy(state->forced_boot, sizeof state->forced_boot,
                  request->force ? request->boot : "");
    } else if (!is_echo) {
        state->forced_boot[0] = '\0';
        os_timestamp(state->last_stop.when);
        text_copy(state->last_stop.why, sizeof state->last_stop.why, outcome->why);
        state->last_stop.skipped = outcome->skipped;
        state->last_stop.killed = outcome->killed;
    }
}

static void set_outcome(struct local_state *state, const void *context)
{
    const struct sequence *seq = context;
    const struct outcome *outcome = &seq->outcome;
    enum goal goal = seq->request.goal;
    set_member(state, seq);
    if (outcome->handoff == HANDOFF_DONE) {
        state->counts.handoffs++;
        state->counts.handoff_ms += (uint64_t)outcome->handoff_ms;
    }
    if (goal == GOAL_DRAIN || goal == GOAL_STOP || goal == GOAL_LEAVE) {
        set_stop(state, seq);
    } else if (goal == GOAL_RESUME && outcome->exit_code == EXIT_DONE) {
        const struct member *self = view_find(&seq->view, seq->self.id);
        state->drained = outcome->drained;
        state->promote &= !(self && self->voter);
        if (!outcome->drained)
            state->forced_boot[0] = '\0';
    }
}

void memory_note_outcome(struct server *server, const struct sequence *seq)
{
    update(server, set_outcome, seq);
}

/* The names and ids that were evicted from here, one a line. Only by them can a repeat of the
 * command be told from a misspelt name. */
static void read_evicted(const struct server *server, struct buffer *record)
{
    char path[OS_PATH_MAX];
    struct error ignored;
    *record = (struct buffer){.limit = EVICTED_MAX};
    if (!state_path(&server->store, EVICTED_SUFFIX, path, &ignored) ||
        !os_file_read(path, record, &ignored) || record->length == 0) {
        buffer_free(record);
        buffer_append_text(record, "\n");
    }
}

bool memory_was_evicted(const struct server *server, const char *name_or_id)
{
    struct buffer record;
    char line[MEMBER_NAME_MAX + 2];
    read_evicted(server, &record);
    bool found =
        text_format(line, sizeof line, "\n%s\n", name_or_id) && strstr(buffer_text(&record), line);
    buffer_free(&record);
    return found;
}

void memory_note_eviction(const struct server *server, const char *id, const char *name)
{
    struct buffer record;
    char path[OS_PATH_MAX];
    struct error error;
    read_evicted(server, &record);
    size_t dropped = record.length > EVICTED_MAX / 2 ? record.length - EVICTED_MAX / 2 : 0;
    if (buffer_format(&record, "%s\n%s\n", id, name) &&
        !(state_path(&server->store, EVICTED_SUFFIX, path, &error) &&
          os_folder_make(server->store.folder, &error) &&
          os_file_write(path, record.data + dropped, record.length - dropped, 0644, &error)))
        log_debug("cannot record the eviction: %s", error.text);
    buffer_free(&record);
}
