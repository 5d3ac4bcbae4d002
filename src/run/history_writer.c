#include "run/history_writer.h"

#include <string.h>

#include "os/console.h"
#include "run/notes.h"
#include "server/memory.h"
#include "server/records.h"
#include "util/duration.h"

/* A resume has halted once its trouble has stayed the same for the first of these, or has lasted
 * for the second. While a member catches up, the words for its trouble keep changing. */
#define HALT_IF_UNCHANGED_MS SECONDS(30)
#define HALT_MS MINUTES(5)

/* A client agent takes no turn outside a group, and a command that prepared a stop tells of
 * that stop itself. */
static bool has_part(const struct server *server, const struct event *event)
{
    return server->backend && (!event->self->client || server->group) && !event->request->dry_run &&
           !(request_is_stop_event(event->request) && event->process->prepared);
}

static struct local_history *load(struct history_writer *writer, struct server *server)
{
    if (!writer->loaded) {
        memory_reload(server);
        writer->local_history = server->state.local_history;
        writer->loaded = true;
    }
    return &writer->local_history;
}

static void drop_oldest(struct local_history *local_history)
{
    memmove(local_history->pending, local_history->pending + 1,
            --local_history->pending_count * sizeof *local_history->pending);
}

static void enqueue(struct local_history *local_history, const struct history_entry *entry)
{
    size_t at = history_find(local_history->pending, local_history->pending_count, entry->id);
    if (at == HISTORY_PENDING_MAX) {
        drop_oldest(local_history);
        at--;
    }
    local_history->pending_count += at == local_history->pending_count;
    local_history->pending[at] = *entry;
}

static void write_pending(struct local_history *local_history, struct server *server,
                          const char *id, int64_t deadline)
{
    struct error error;
    while (local_history->pending_count > 0) {
        const struct history_entry *entry = local_history->pending;
        if (!records_add_history(server, deadline, entry, history_is_turn(entry) ? id : "",
                                 &error)) {
            log_info("the history will be written later: %s", error.text);
            return;
        }
        drop_oldest(local_history);
    }
}

static void flush(struct local_history *local_history, struct server *server,
                  const struct event *event)
{
    if (!(event->outcome->skipped & STEP_IDENTIFY))
        write_pending(local_history, server, event->self->id,
                      duration_min(records_deadline(server), event->hard_end));
}

/* etcd does not say its own name, and is found in the member list. */
static const char *name_of(const struct server *server, const struct identity *self,
                           const struct cluster_view *view)
{
    const struct member *listed = view ? view_find(view, self->id) : NULL;
    const char *const names[] = {
        self->name, listed ? listed->name : "", server->state.self.name, server->target.member,
        self->id,   server->state.self.id};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i][0])
            return names[i];
    return server->target.endpoint.url;
}

static struct history_entry make_entry(const struct server *server, const struct event *event)
{
    const struct request *request = event->request;
    struct history_entry entry = {
        .queued_ms = HISTORY_UNKNOWN, .down_ms = HISTORY_UNKNOWN, .forced = request->force};
    text_copy(entry.id, sizeof entry.id, request->run_id);
    calendar_now(entry.at);
    text_copy(entry.member, sizeof entry.member, name_of(server, event->self, event->view));
    text_copy(entry.user, sizeof entry.user, request->user);
    text_copy(entry.kind, sizeof entry.kind, request->occasion);
    text_copy(entry.reason, sizeof entry.reason, request->reason);
    return entry;
}

static void tell_journal(const struct history_entry *entry)
{
    char message[LOG_LINE_MAX];
    text_format(message, sizeof message, "%s on %s by %s: %s", entry->kind, entry->member,
                entry->user[0] ? entry->user : "an unknown user", entry->reason);
    os_console_record_fields(message,
                             (const char *const[]){"BOWOUT_MEMBER", entry->member, "BOWOUT_KIND",
                                                   entry->kind, "BOWOUT_USER", entry->user,
                                                   "BOWOUT_REASON", entry->reason, NULL});
}

void history_writer_proceed(struct history_writer *writer, struct server *server,
                            const struct event *event, const char *user)
{
    struct history_entry entry = make_entry(server, event);
    if (!has_part(server, event))
        return;
    text_append(entry.id, sizeof entry.id, "-go");
    text_copy(entry.user, sizeof entry.user, user);
    text_copy(entry.kind, sizeof entry.kind, "proceed");
    text_format(entry.detail, sizeof entry.detail, "it was waiting for %s",
                event->next->waiting_for);
    enqueue(load(writer, server), &entry);
    tell_journal(&entry);
}

void history_writer_cancel(struct server *server, const char *user, const char *what)
{
    struct history_entry entry = {.kind = "cancel",
                                  .result = TURN_GAVE_UP,
                                  .queued_ms = HISTORY_UNKNOWN,
                                  .down_ms = HISTORY_UNKNOWN};
    const struct identity *self = &server->state.self;
    if (!server->backend || (!server->group && (server->target.known_client || self->client)))
        return;
    text_format(entry.id, sizeof entry.id, "%llx-%lx", (long long)calendar_now_ms(),
                os_process_own_pid());
    calendar_now(entry.at);
    text_copy(entry.member, sizeof entry.member, name_of(server, self, NULL));
    text_copy(entry.user, sizeof entry.user, user[0] ? user : "init");
    text_format(entry.reason, sizeof entry.reason, "%s was called off", what);
    tell_journal(&entry);
    struct local_history local_history = server->state.local_history;
    enqueue(&local_history, &entry);
    write_pending(&local_history, server, self->id, records_deadline(server));
    notes_local_history(server, &local_history);
}

/* Another process may add to the turn next, so the local state has it at once. */
static void save_turn(struct server *server, struct local_history *local_history)
{
    enqueue(local_history, &local_history->turn);
    write_pending(local_history, server, server->state.self.id, records_deadline(server));
    notes_local_history(server, local_history);
}

static bool read_turn(struct server *server, struct local_history *local_history)
{
    memory_reload(server);
    *local_history = server->state.local_history;
    return server->backend && local_history->turn.id[0];
}

static void set_failed(struct history_entry *turn, const char *cause)
{
    turn->result = TURN_FAILED;
    text_copy_printable(turn->cause, sizeof turn->cause, cause);
}

static bool command_has_failed(const struct history_entry *turn)
{
    return turn->ran_command && turn->exit_status != 0;
}

/* The first cause is the one to look into. */
void history_writer_fail(struct server *server, const char *cause)
{
    struct local_history local_history;
    if (!read_turn(server, &local_history) || local_history.turn.result == TURN_FAILED)
        return;
    set_failed(&local_history.turn, cause);
    save_turn(server, &local_history);
}

static void tell_retry(struct server *server)
{
    struct local_history local_history;
    if (!read_turn(server, &local_history) || local_history.turn.result != TURN_FAILED ||
        command_has_failed(&local_history.turn))
        return;
    local_history.turn.result = TURN_RETRYING;
    save_turn(server, &local_history);
}

/* A success is written with the end of the turn. */
void history_writer_command(struct server *server, int exit_status, const char *cause)
{
    struct local_history local_history;
    if (!read_turn(server, &local_history))
        return;
    local_history.turn.ran_command = true;
    local_history.turn.exit_status = exit_status;
    if (!cause) {
        notes_local_history(server, &local_history);
        return;
    }
    set_failed(&local_history.turn, cause);
    save_turn(server, &local_history);
}

static void watch_resume(struct history_writer *writer, struct server *server,
                         const struct event *event)
{
    char cause[ERROR_TEXT_MAX];
    if (!has_part(server, event))
        return;
    if (!text_equal(writer->trouble, event->not_back))
        writer->unchanged_since = event->now;
    if (!writer->trouble[0])
        writer->trouble_since = event->now;
    text_copy(writer->trouble, sizeof writer->trouble, event->not_back);
    bool halted =
        event->relapses > 0 ||
        (writer->trouble[0] && (event->now >= writer->unchanged_since + HALT_IF_UNCHANGED_MS ||
                                event->now >= writer->trouble_since + HALT_MS));
    text_format(cause, sizeof cause, "%s%s%s",
                event->relapses > 0 ? "it has failed while it settled" : "it is not back",
                writer->trouble[0] ? ": " : "", writer->trouble);
    if (halted && !writer->told_halt)
        history_writer_fail(server, cause);
    else if (!halted && writer->told_halt && !writer->trouble[0])
        tell_retry(server);
    else
        return;
    writer->told_halt = halted;
}

/* A resume that was only asked to stop leaves the turn as it was. */
static void tell_failed_resume(struct server *server, const struct event *event)
{
    bool has_exited = server->process && !os_process_running(server->process);
    if (has_exited && event->phase == PHASE_SETTLING)
        history_writer_fail(server, "its server has exited while it settled");
    else if (!has_exited && event->request->kind != RUN_START && event->not_back[0] &&
             !text_equal(event->outcome->code, error_word(ERR_INTERRUPTED)))
        history_writer_fail(server, event->outcome->why);
}

/* A drain, a reboot's gate and the stop event that follows are one turn. */
static bool continues_turn(const struct local_history *local_history, const struct event *event,
                           const char *epoch)
{
    bool same_slot = text_equal(local_history->epoch, epoch);
    if (!local_history->turn.id[0])
        return false;
    if (local_history->signalled)
        return same_slot && epoch[0] && slot_is_kind(event->slot, SLOT_DRAIN);
    return same_slot ||
           (request_is_stop_event(event->request) && (!epoch[0] || !local_history->epoch[0]));
}

static void tell_turn(struct history_writer *writer, struct server *server,
                      const struct event *event, bool signals)
{
    struct local_history *local_history = load(writer, server);
    struct history_entry *turn = &local_history->turn;
    const struct outcome *outcome = event->outcome;
    const char *epoch = event->epoch;
    struct history_entry own = make_entry(server, event);
    if (!continues_turn(local_history, event, epoch) || event->request->goal == GOAL_LEAVE) {
        *turn = own;
        text_copy(turn->version_before, sizeof turn->version_before, event->self->version);
        local_history->signalled = false;
        tell_journal(turn);
    } else if (!text_equal(turn->kind, own.kind)) {
        text_format(turn->detail, sizeof turn->detail, "then a %s by %s", own.kind, own.user);
    } else if (turn->result == TURN_FAILED) {
        turn->result = TURN_RETRYING;
    }
    text_copy(turn->epoch, sizeof turn->epoch, epoch);
    if (!local_history->signalled)
        local_history->down_since = calendar_now_ms();
    local_history->signalled |= signals;
    text_copy(local_history->epoch, sizeof local_history->epoch, epoch);
    turn->queued_ms = duration_max(turn->queued_ms, outcome->queued_ms);
    turn->skipped |= outcome->skipped & ~outcome->moot;
    turn->forced |= own.forced;
    if (outcome->transfer == TRANSFER_DONE)
        text_copy(turn->successor, sizeof turn->successor, outcome->leader);
    writer->told_turn = true;
    enqueue(local_history, turn);
    flush(local_history, server, event);
}

static void tell_before_stop(struct history_writer *writer, struct server *server,
                             const struct event *event)
{
    if (writer->told_turn || !has_part(server, event) || !request_takes_turn(event->request))
        return;
    tell_turn(writer, server, event, true);
    if (writer->local_history.pending_count > 0)
        notes_local_history(server, &writer->local_history);
}

/* What happened after the entry was written. The resume adds it, unless the server still runs. */
static void amend_turn(struct local_history *local_history, struct server *server,
                       const struct event *event)
{
    const struct outcome *outcome = event->outcome;
    local_history->turn.killed |= outcome->killed;
    local_history->turn.skipped |= outcome->skipped & ~outcome->moot;
    if (outcome->exit_code == EXIT_DONE)
        return;
    text_format(local_history->turn.detail, sizeof local_history->turn.detail, "failed: %s",
                outcome->why);
    set_failed(&local_history->turn, outcome->why);
    enqueue(local_history, &local_history->turn);
    if (outcome->drained)
        return;
    local_history->turn = (struct history_entry){0};
    flush(local_history, server, event);
}

static void end_turn(struct local_history *local_history, struct server *server,
                     const struct event *event)
{
    struct history_entry *turn = &local_history->turn;
    if (turn->id[0] && !event->outcome->drained) {
        turn->down_ms =
            duration_max(calendar_now_ms() - local_history->down_since, HISTORY_UNKNOWN);
        turn->skipped |= event->outcome->skipped;
        turn->ended = calendar_now_ms() / 1000;
        text_copy(turn->version_after, sizeof turn->version_after, event->self->version);
        if (command_has_failed(turn) || (event->outcome->skipped & STEP_AFTER_START))
            turn->result = TURN_FAILED;
        else
            turn->result = turn->result == TURN_OPEN ? TURN_OK : TURN_RECOVERED;
        if (turn->result == TURN_FAILED && !turn->cause[0])
            set_failed(turn, "--after-start has not succeeded");
        enqueue(local_history, turn);
        *turn = (struct history_entry){0};
    }
    flush(local_history, server, event);
}

static void tell_deed(struct local_history *local_history, struct server *server,
                      const struct event *event)
{
    struct history_entry entry = make_entry(server, event);
    text_copy(entry.detail, sizeof entry.detail, event->outcome->why);
    if (event->outcome->transfer == TRANSFER_DONE)
        text_copy(entry.successor, sizeof entry.successor, event->outcome->leader);
    tell_journal(&entry);
    enqueue(local_history, &entry);
    flush(local_history, server, event);
}

static void tell_giving_up(struct local_history *local_history, struct server *server,
                           const struct event *event)
{
    struct history_entry entry = make_entry(server, event);
    entry.result = TURN_GAVE_UP;
    entry.queued_ms = event->now - event->began;
    text_copy_printable(entry.cause, sizeof entry.cause, event->outcome->why);
    enqueue(local_history, &entry);
    flush(local_history, server, event);
}

static void tell_outcome(struct history_writer *writer, struct server *server,
                         const struct event *event)
{
    const struct request *request = event->request;
    const struct outcome *outcome = event->outcome;
    bool done = outcome->exit_code == EXIT_DONE;
    if (!has_part(server, event) || request->goal == GOAL_STEP_DOWN)
        return;
    if (writer->told_turn) {
        amend_turn(&writer->local_history, server, event);
    } else if (request_takes_turn(request)) {
        if (done && outcome->drained && !outcome->left)
            tell_turn(writer, server, event,
                      request_is_stop_event(request) && request->extent > EXTENT_TURN);
        else if (!done && writer->has_waited && !outcome->called_off)
            tell_giving_up(load(writer, server), server, event);
    } else if (request->goal == GOAL_RESUME) {
        memory_reload(server);
        /* One that keeps the turn must not write over what a `guard` is adding to it. */
        if (done && (!outcome->drained || server->state.local_history.pending_count > 0))
            end_turn(load(writer, server), server, event);
        else if (!done)
            tell_failed_resume(server, event);
    } else if (outcome->changed) {
        tell_deed(load(writer, server), server, event);
    }
}

/* Once the server has been signalled or has left, there may be nobody to ask. */
void history_writer_observe(struct history_writer *writer, struct server *server,
                            const struct event *event)
{
    if (event->type == EVENT_GOING_DOWN)
        tell_before_stop(writer, server, event);
    else if (event->type == EVENT_FINISHED)
        tell_outcome(writer, server, event);
    else if (event->type == EVENT_ACTION && event->request->goal == GOAL_RESUME)
        watch_resume(writer, server, event);
    writer->has_waited |= event->type == EVENT_PAUSED;
}
