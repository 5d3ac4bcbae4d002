#include "run/history_writer.h"

#include <string.h>

#include "os/console.h"
#include "run/notes.h"
#include "server/memory.h"
#include "server/records.h"
#include "util/duration.h"

/* A client agent has no part in the cluster's turns, and a command that prepared a stop tells of
 * that stop itself. */
static bool has_part(const struct server *server, const struct sequence *seq)
{
    return server->backend && !seq->self.client && !seq->request.dry_run &&
           !(seq->request.stop_event && seq->process.prepared);
}

static struct local_history *load(struct history_writer *history_writer, struct server *server)
{
    if (!history_writer->loaded) {
        memory_reload(server);
        history_writer->local_history = server->state.local_history;
        history_writer->loaded = true;
    }
    return &history_writer->local_history;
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

static void flush(struct local_history *local_history, struct server *server,
                  const struct sequence *seq)
{
    int64_t deadline = duration_min(records_deadline(server), seq->hard_end);
    struct error error;
    if (seq->outcome.skipped & STEP_IDENTIFY)
        return;
    while (local_history->pending_count > 0) {
        const struct history_entry *entry = local_history->pending;
        bool is_turn = entry->queued_ms != HISTORY_UNKNOWN;
        if (!records_add_history(server, deadline, entry, is_turn ? seq->self.id : "", &error)) {
            log_info("the history will be written later: %s", error.text);
            return;
        }
        drop_oldest(local_history);
    }
}

static struct history_entry make_entry(const struct server *server, const struct sequence *seq)
{
    const struct request *request = &seq->request;
    struct history_entry entry = {
        .queued_ms = HISTORY_UNKNOWN, .down_ms = HISTORY_UNKNOWN, .forced = request->force};
    const char *name = seq->self.name[0] ? seq->self.name : server->state.self.name;
    text_copy(entry.id, sizeof entry.id, request->run_id);
    calendar_now(entry.at);
    text_copy(entry.member, sizeof entry.member, name[0] ? name : server->target.member);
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

void history_writer_proceed(struct history_writer *history_writer, struct server *server,
                            const struct sequence *seq, const char *user)
{
    struct history_entry entry = make_entry(server, seq);
    if (!has_part(server, seq))
        return;
    text_append(entry.id, sizeof entry.id, "-go");
    text_copy(entry.user, sizeof entry.user, user);
    text_copy(entry.kind, sizeof entry.kind, "proceed");
    text_format(entry.detail, sizeof entry.detail, "it was waiting for %s",
                seq->action.waiting_for);
    enqueue(load(history_writer, server), &entry);
    tell_journal(&entry);
}

/* A drain, a reboot's gate and the stop event that follows are one turn. */
static bool continues_turn(const struct local_history *local_history, const struct sequence *seq,
                           const char *epoch)
{
    bool same_slot = text_equal(local_history->epoch, epoch);
    if (!local_history->turn.id[0])
        return false;
    if (local_history->signalled)
        return same_slot && epoch[0] && slot_is_kind(&seq->slot.seen, SLOT_DRAIN);
    return same_slot || (seq->request.stop_event && (!epoch[0] || !local_history->epoch[0]));
}

static void tell_turn(struct history_writer *history_writer, struct server *server,
                      const struct sequence *seq, bool signals)
{
    struct local_history *local_history = load(history_writer, server);
    struct history_entry *turn = &local_history->turn;
    const struct outcome *outcome = &seq->outcome;
    const char *epoch = turn_epoch(seq);
    struct history_entry own = make_entry(server, seq);
    if (!continues_turn(local_history, seq, epoch) || seq->request.goal == GOAL_LEAVE) {
        *turn = own;
        local_history->signalled = false;
        tell_journal(turn);
    } else if (!text_equal(turn->kind, own.kind)) {
        text_format(turn->detail, sizeof turn->detail, "then a %s by %s", own.kind, own.user);
    }
    if (!local_history->signalled)
        local_history->down_since = calendar_now_ms();
    local_history->signalled |= signals;
    text_copy(local_history->epoch, sizeof local_history->epoch, epoch);
    turn->queued_ms = duration_max(turn->queued_ms, outcome->queued_ms);
    turn->skipped |= outcome->skipped & ~outcome->moot;
    turn->forced |= own.forced;
    if (outcome->transfer == TRANSFER_DONE)
        text_copy(turn->successor, sizeof turn->successor, outcome->leader);
    history_writer->told_turn = true;
    enqueue(local_history, turn);
    flush(local_history, server, seq);
}

void history_writer_before_stop(struct history_writer *history_writer, struct server *server,
                                const struct sequence *seq)
{
    if (history_writer->told_turn || !has_part(server, seq) || !request_takes_turn(&seq->request))
        return;
    tell_turn(history_writer, server, seq, true);
    if (history_writer->local_history.pending_count > 0)
        notes_local_history(server, &history_writer->local_history);
}

/* What happened after the entry was written. The resume adds it, unless the server still runs. */
static void amend_turn(struct local_history *local_history, struct server *server,
                       const struct sequence *seq)
{
    const struct outcome *outcome = &seq->outcome;
    local_history->turn.killed |= outcome->killed;
    local_history->turn.skipped |= outcome->skipped & ~outcome->moot;
    if (outcome->exit_code == EXIT_DONE)
        return;
    text_format(local_history->turn.detail, sizeof local_history->turn.detail, "failed: %s",
                outcome->why);
    enqueue(local_history, &local_history->turn);
    if (outcome->drained)
        return;
    local_history->turn = (struct history_entry){0};
    flush(local_history, server, seq);
}

static void end_turn(struct local_history *local_history, struct server *server,
                     const struct sequence *seq)
{
    struct history_entry *turn = &local_history->turn;
    if (turn->id[0] && !seq->outcome.drained) {
        turn->down_ms =
            duration_max(calendar_now_ms() - local_history->down_since, HISTORY_UNKNOWN);
        turn->skipped |= seq->outcome.skipped;
        enqueue(local_history, turn);
        *turn = (struct history_entry){0};
    }
    flush(local_history, server, seq);
}

static void tell_deed(struct local_history *local_history, struct server *server,
                      const struct sequence *seq)
{
    struct history_entry entry = make_entry(server, seq);
    text_copy(entry.detail, sizeof entry.detail, seq->outcome.why);
    if (seq->outcome.transfer == TRANSFER_DONE)
        text_copy(entry.successor, sizeof entry.successor, seq->outcome.leader);
    tell_journal(&entry);
    enqueue(local_history, &entry);
    flush(local_history, server, seq);
}

void history_writer_outcome(struct history_writer *history_writer, struct server *server,
                            const struct sequence *seq)
{
    const struct request *request = &seq->request;
    const struct outcome *outcome = &seq->outcome;
    bool done = outcome->exit_code == EXIT_DONE;
    if (!has_part(server, seq) || request->goal == GOAL_STEP_DOWN)
        return;
    if (history_writer->told_turn) {
        amend_turn(&history_writer->local_history, server, seq);
    } else if (request_takes_turn(request)) {
        if (done && outcome->drained && !outcome->left)
            tell_turn(history_writer, server, seq, request->stop_event && !request->ahead);
    } else if (request->goal == GOAL_RESUME) {
        if (done)
            end_turn(load(history_writer, server), server, seq);
    } else if (outcome->changed) {
        tell_deed(load(history_writer, server), server, seq);
    }
}
