#include "run/chronicler.h"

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

static struct chronicle *load(struct chronicler *chronicler, struct server *server)
{
    if (!chronicler->loaded) {
        memory_reload(server);
        chronicler->chronicle = server->state.chronicle;
        chronicler->loaded = true;
    }
    return &chronicler->chronicle;
}

static void drop_oldest(struct chronicle *chronicle)
{
    memmove(chronicle->owed, chronicle->owed + 1,
            --chronicle->owed_count * sizeof *chronicle->owed);
}

static void owe(struct chronicle *chronicle, const struct history_entry *entry)
{
    size_t at = history_find(chronicle->owed, chronicle->owed_count, entry->id);
    if (at == CHRONICLE_OWED_MAX) {
        drop_oldest(chronicle);
        at--;
    }
    chronicle->owed_count += at == chronicle->owed_count;
    chronicle->owed[at] = *entry;
}

static void pay(struct chronicle *chronicle, struct server *server, const struct sequence *seq)
{
    int64_t deadline = duration_min(records_deadline(server), seq->hard_end);
    struct error error;
    if (seq->outcome.skipped & STEP_IDENTIFY)
        return;
    while (chronicle->owed_count > 0) {
        const struct history_entry *entry = chronicle->owed;
        bool is_turn = entry->queued_ms != HISTORY_UNKNOWN;
        if (!records_add_history(server, deadline, entry, is_turn ? seq->self.id : "", &error)) {
            log_info("the history will be written later: %s", error.text);
            return;
        }
        drop_oldest(chronicle);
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

void chronicler_proceed(struct chronicler *chronicler, struct server *server,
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
    owe(load(chronicler, server), &entry);
    tell_journal(&entry);
}

/* A drain, a reboot's gate and the stop event that follows are one turn. */
static bool continues_turn(const struct chronicle *chronicle, const struct sequence *seq,
                           const char *tenure)
{
    bool same_slot = text_equal(chronicle->tenure, tenure);
    if (!chronicle->turn.id[0])
        return false;
    if (chronicle->signalled)
        return same_slot && tenure[0] && slot_is_kind(&seq->slot.seen, SLOT_DRAIN);
    return same_slot || (seq->request.stop_event && (!tenure[0] || !chronicle->tenure[0]));
}

static void tell_turn(struct chronicler *chronicler, struct server *server,
                      const struct sequence *seq, bool signals)
{
    struct chronicle *chronicle = load(chronicler, server);
    struct history_entry *turn = &chronicle->turn;
    const struct outcome *outcome = &seq->outcome;
    const char *tenure = turn_tenure(seq);
    struct history_entry own = make_entry(server, seq);
    if (!continues_turn(chronicle, seq, tenure) || seq->request.goal == GOAL_LEAVE) {
        *turn = own;
        chronicle->signalled = false;
        tell_journal(turn);
    } else if (!text_equal(turn->kind, own.kind)) {
        text_format(turn->detail, sizeof turn->detail, "then a %s by %s", own.kind, own.user);
    }
    if (!chronicle->signalled)
        chronicle->down_since = calendar_now_ms();
    chronicle->signalled |= signals;
    text_copy(chronicle->tenure, sizeof chronicle->tenure, tenure);
    turn->queued_ms = duration_max(turn->queued_ms, outcome->queued_ms);
    turn->skipped |= outcome->skipped & ~outcome->moot;
    turn->forced |= own.forced;
    if (outcome->handoff == HANDOFF_DONE)
        text_copy(turn->successor, sizeof turn->successor, outcome->leader);
    chronicler->told_turn = true;
    owe(chronicle, turn);
    pay(chronicle, server, seq);
}

void chronicler_before_stop(struct chronicler *chronicler, struct server *server,
                            const struct sequence *seq)
{
    if (chronicler->told_turn || !has_part(server, seq) || !request_takes_turn(&seq->request))
        return;
    tell_turn(chronicler, server, seq, true);
    if (chronicler->chronicle.owed_count > 0)
        notes_chronicle(server, &chronicler->chronicle);
}

/* What happened after the entry was written. The resume adds it, unless the server still runs. */
static void amend_turn(struct chronicle *chronicle, struct server *server,
                       const struct sequence *seq)
{
    const struct outcome *outcome = &seq->outcome;
    chronicle->turn.killed |= outcome->killed;
    chronicle->turn.skipped |= outcome->skipped & ~outcome->moot;
    if (outcome->exit_code == EXIT_DONE)
        return;
    text_format(chronicle->turn.detail, sizeof chronicle->turn.detail, "failed: %s", outcome->why);
    owe(chronicle, &chronicle->turn);
    if (outcome->drained)
        return;
    chronicle->turn = (struct history_entry){0};
    pay(chronicle, server, seq);
}

static void end_turn(struct chronicle *chronicle, struct server *server, const struct sequence *seq)
{
    struct history_entry *turn = &chronicle->turn;
    if (turn->id[0] && !seq->outcome.drained) {
        turn->down_ms = duration_max(calendar_now_ms() - chronicle->down_since, HISTORY_UNKNOWN);
        turn->skipped |= seq->outcome.skipped;
        owe(chronicle, turn);
        *turn = (struct history_entry){0};
    }
    pay(chronicle, server, seq);
}

static void tell_deed(struct chronicle *chronicle, struct server *server,
                      const struct sequence *seq)
{
    struct history_entry entry = make_entry(server, seq);
    text_copy(entry.detail, sizeof entry.detail, seq->outcome.why);
    if (seq->outcome.handoff == HANDOFF_DONE)
        text_copy(entry.successor, sizeof entry.successor, seq->outcome.leader);
    tell_journal(&entry);
    owe(chronicle, &entry);
    pay(chronicle, server, seq);
}

void chronicler_outcome(struct chronicler *chronicler, struct server *server,
                        const struct sequence *seq)
{
    const struct request *request = &seq->request;
    const struct outcome *outcome = &seq->outcome;
    bool done = outcome->exit_code == EXIT_DONE;
    if (!has_part(server, seq) || request->goal == GOAL_STEP_DOWN)
        return;
    if (chronicler->told_turn) {
        amend_turn(&chronicler->chronicle, server, seq);
    } else if (request_takes_turn(request)) {
        if (done && outcome->drained && !outcome->left)
            tell_turn(chronicler, server, seq, request->stop_event && !request->ahead);
    } else if (request->goal == GOAL_RESUME) {
        if (done)
            end_turn(load(chronicler, server), server, seq);
    } else if (outcome->changed) {
        tell_deed(load(chronicler, server), server, seq);
    }
}
