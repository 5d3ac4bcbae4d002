#include "check/roll.h"

#include <stdlib.h>
#include <string.h>

#include "core/quorum.h"
#include "server/records.h"
#include "state/report.h"
#include "util/duration.h"

/* A turn that ended this shortly before the roll began still belongs to it. Times are to the
 * second, and by different clocks. */
#define GAP_S 3

static bool has_owner(const struct slot *slot)
{
    return slot->state == SLOT_OWNED && slot->record.kind != SLOT_FREEZE;
}

/* NULL unless that member waits. */
static const struct protection_entry *find_wait(const struct roll_facts *facts,
                                                const struct member *member)
{
    const struct protection_entry *entry = protection_find(facts->protection, member->id);
    return entry && entry->waiting_since ? entry : NULL;
}

static bool is_under_way(const struct roll_facts *facts)
{
    for (size_t i = 0; i < facts->view->count; i++)
        if (find_wait(facts, &facts->view->members[i]))
            return true;
    return has_owner(facts->slot) || facts->slot->state == SLOT_UNREADABLE;
}

/* False if it has a part already. */
static bool enlist(struct roll *roll, const char *name, enum roll_part part)
{
    struct roll_member member = {.part = part};
    text_copy_printable(member.name, sizeof member.name, name);
    for (size_t i = 0; i < roll->listed; i++)
        if (text_equal(roll->members[i].name, member.name))
            return false;
    if (roll->listed == VIEW_MEMBERS_MAX)
        return false;
    roll->members[roll->listed++] = member;
    roll->total++;
    roll->done += part == ROLL_DONE;
    return true;
}

/* A leader leaves a free slot to its followers. Among those it is a race. */
static void enlist_waiters(const struct roll_facts *facts, struct roll *roll, int64_t *began)
{
    const struct cluster_view *view = facts->view;
    for (int leads = 0; leads <= 1; leads++) {
        for (const struct member *it = view->members; it < view->members + view->count; it++) {
            const struct protection_entry *wait = find_wait(facts, it);
            if (!wait || text_equal(it->id, view->leader) != leads)
                continue;
            enlist(roll, it->name, ROLL_WAITING);
            *began = duration_min(*began, wait->waiting_since);
        }
    }
}

static int64_t time_of(const struct history_entry *entry)
{
    int64_t at = 0;
    return calendar_parse(entry->at, &at) ? at : 0;
}

static bool is_of_owner(const struct roll_facts *facts, const struct history_entry *entry)
{
    return has_owner(facts->slot) && text_equal(entry->epoch, slot_epoch(facts->slot));
}

/* Goes back through the history until a gap, or until a member's turn in an earlier roll. Returns
 * when the latest turn ended; 0 if none is found. */
static int64_t enlist_earlier(const struct roll_facts *facts, struct roll *roll, int64_t began)
{
    int64_t latest = 0;
    for (size_t i = facts->entry_count; i-- > 0;) {
        const struct history_entry *entry = &facts->entries[i];
        int64_t at = time_of(entry);
        int64_t end = entry->ended ? entry->ended : at + duration_max(entry->down_ms, 0) / 1000;
        bool is_over = history_is_turn(entry) && entry->down_ms != HISTORY_UNKNOWN;
        if (!is_over && entry->result != TURN_GAVE_UP && !is_of_owner(facts, entry))
            continue;
        if (end + GAP_S < began && !is_of_owner(facts, entry))
            break;
        if (is_over && !enlist(roll, entry->member, ROLL_DONE))
            break;
        if (entry->result == TURN_GAVE_UP &&
            (end < began || !enlist(roll, entry->member, ROLL_GAVE_UP)))
            continue;
        latest = is_over ? duration_max(latest, end) : latest;
        began = duration_min(began, at - duration_max(entry->queued_ms, 0) / 1000);
    }
    return latest;
}

/* NULL until the owner has been drained. */
static const struct history_entry *find_turn(const struct roll_facts *facts)
{
    for (size_t i = facts->entry_count; i-- > 0;)
        if (is_of_owner(facts, &facts->entries[i]))
            return &facts->entries[i];
    return NULL;
}

/* As the owner's resume has reported it in this turn; NULL if it has not. */
static const char *find_reported_phase(const struct roll_facts *facts, struct roll *roll)
{
    const struct protection_entry *entry =
        protection_find(facts->protection, facts->slot->record.owner_id);
    if (!entry || !text_equal(entry->epoch, slot_epoch(facts->slot)))
        return NULL;
    for (size_t i = PHASE_CATCHING_UP; i < COUNT_OF(PHASE_WORDS); i++) {
        if (text_equal(entry->phase, PHASE_WORDS[i])) {
            text_copy(roll->why, sizeof roll->why, entry->why);
            return PHASE_WORDS[i];
        }
    }
    return NULL;
}

static void judge_owner(const struct roll_facts *facts, struct roll *roll, int64_t since)
{
    const struct slot_record *record = &facts->slot->record;
    const struct member *owner = view_find(facts->view, record->owner_id);
    const struct history_entry *turn = find_turn(facts);
    const char *reported = find_reported_phase(facts, roll);
    bool was_back = reported && reported != PHASE_WORDS[PHASE_CATCHING_UP];
    roll->phase = reported;
    roll->is_resuming = reported && (facts->owner_healthy || !was_back);
    if (!facts->owner_healthy && (!reported || was_back)) {
        roll->phase = "down";
        text_copy(roll->why, sizeof roll->why, owner ? quorum_why_not(owner) : "it is no member");
    } else if (!reported) {
        roll->phase = !turn ? "preparing" : record->kind == SLOT_DRAIN ? "drained" : "stopping";
    }
    char *halted = roll->halted;
    if (record->kind == SLOT_SHUTDOWN)
        slot_describe(facts->slot, halted, ERROR_TEXT_MAX);
    else if (turn && turn->result == TURN_FAILED)
        text_format(halted, ERROR_TEXT_MAX, "the turn of %s has failed: %s", record->owner_name,
                    turn->cause);
    else if (was_back && owner && owner->state == MEMBER_DOWN)
        text_format(halted, ERROR_TEXT_MAX, "%s came back, and has gone down again: %s",
                    record->owner_name, roll->why);
    else if (!facts->owner_healthy &&
             facts->now - (turn ? time_of(turn) : since) > ROLL_DOWN_TOO_LONG_S)
        text_format(halted, ERROR_TEXT_MAX, "%s is not back, and its turn began at %s",
                    record->owner_name, turn ? turn->at : record->since);
    if (halted[0] && owner && owner->state == MEMBER_SEALED)
        text_append(halted, ERROR_TEXT_MAX, "; it is %s", quorum_why_not(owner));
}

static void judge_waiters(const struct roll_facts *facts, struct roll *roll, int64_t last_end)
{
    const struct cluster_view *view = facts->view;
    const struct member *first = NULL;
    if (facts->slot->state != SLOT_FREE) {
        slot_describe(facts->slot, roll->halted, sizeof roll->halted);
        return;
    }
    for (const struct member *it = view->members; it < view->members + view->count; it++) {
        const struct protection_entry *wait = find_wait(facts, it);
        if (wait && facts->now - duration_max(last_end, wait->waiting_since) < ROLL_STUCK_S)
            return;
        if (wait && !first && wait->why[0] && !text_starts_with(wait->why, "our turn"))
            first = it;
    }
    if (first)
        text_format(roll->halted, sizeof roll->halted, "%s waits for %s", first->name,
                    find_wait(facts, first)->why);
}

void roll_work_out(const struct roll_facts *facts, struct roll *roll)
{
    const struct slot_record *record = &facts->slot->record;
    int64_t since = facts->now;
    memset(roll, 0, sizeof *roll);
    roll->under_way = is_under_way(facts);
    if (!roll->under_way)
        return;
    if (has_owner(facts->slot)) {
        enlist(roll, record->owner_name, ROLL_OWNER);
        if (!calendar_parse(record->since, &since))
            since = facts->now;
    }
    int64_t began = since;
    enlist_waiters(facts, roll, &began);
    int64_t last_end = enlist_earlier(facts, roll, began);
    if (has_owner(facts->slot))
        judge_owner(facts, roll, since);
    else
        judge_waiters(facts, roll, last_end);
    text_make_printable(roll->halted);
    text_make_printable(roll->why);
}

bool roll_read(struct server *server, const struct roll_facts *facts, struct roll *roll,
               struct error *err)
{
    struct roll_facts all = *facts;
    struct history *history = NULL;
    bool ok = true;
    if (is_under_way(facts)) {
        history = malloc(sizeof *history);
        ok = history ? records_read_recent(server, history, err)
                     : error_set(err, ERR_SYSTEM, "out of memory");
    }
    if (ok && history) {
        all.entries = history->entries;
        all.entry_count = history->count;
    }
    roll_work_out(&all, roll);
    free(history);
    return ok;
}

static void list(const struct roll *roll, enum roll_part part, const char *title, char *out,
                 size_t size)
{
    for (const struct roll_member *it = roll->members; it < roll->members + roll->listed; it++) {
        if (it->part == part) {
            text_append(out, size, "%s%s", title, it->name);
            title = ", ";
        }
    }
}

void roll_describe(const struct roll *roll, char *out, size_t size)
{
    text_format(out, size, "%zu of %zu done", roll->done, roll->total);
    if (roll->phase)
        text_append(out, size, "; %s has the turn (%s%s%s)", roll->members[0].name, roll->phase,
                    roll->why[0] ? ": " : "", roll->why);
    else
        list(roll, ROLL_OWNER, "; in their turn: ", out, size);
    list(roll, ROLL_WAITING, "; next: ", out, size);
    if (roll->total > roll->listed + roll->done)
        text_append(out, size, " and %zu more", roll->total - roll->listed - roll->done);
    list(roll, ROLL_GAVE_UP, "; gave up: ", out, size);
}

static json_t *report_names(const struct roll *roll, enum roll_part part)
{
    json_t *names = json_array();
    for (size_t i = 0; i < roll->listed; i++)
        if (roll->members[i].part == part)
            json_array_append_new(names, report_string(roll->members[i].name));
    return names;
}

json_t *roll_report(const struct roll *roll)
{
    if (!roll->under_way)
        return json_null();
    return json_pack("{s:I, s:I, s:o, s:o, s:s?, s:o, s:o, s:o}", "done", (json_int_t)roll->done,
                     "total", (json_int_t)roll->total, "halted", report_text(roll->halted), "owner",
                     report_text(roll->phase ? roll->members[0].name : NULL), "phase", roll->phase,
                     "why", report_text(roll->why), "next", report_names(roll, ROLL_WAITING),
                     "gave_up", report_names(roll, ROLL_GAVE_UP));
}
