#include "check/group_status.h"

#include <stdlib.h>
#include <string.h>

#include "server/group.h"
#include "server/records.h"
#include "state/report.h"
#include "util/duration.h"

/* A waiter that lives takes a free place, or writes why it has not, well within this time. */
#define QUEUE_IS_DEAD_S 120
#define WAITERS_NAMED 5

static size_t count_waiting(const struct group_facts *facts)
{
    const struct places *places = facts->places;
    size_t count = 0;
    if (places->count < facts->limit && !places->freeze.id[0] && !places->unreadable[0] &&
        facts->now - duration_max(places->at, facts->queue->at) > QUEUE_IS_DEAD_S)
        return 0;
    for (size_t i = 0; i < facts->queue->count; i++)
        count += !group_has_left_queue(places, &facts->queue->entries[i]);
    return count;
}

static void judge_owner(const struct group_facts *facts, struct group_owner *owner)
{
    const struct slot_record *record = &owner->record;
    int64_t since = facts->now;
    (void)calendar_parse(record->since, &since);
    if (facts->now - since > ROLL_DOWN_TOO_LONG_S)
        text_format(owner->stuck, sizeof owner->stuck, "%s is not back, and its turn began at %s",
                    record->owner_name, record->since);
    for (const struct history_entry *it = facts->entries; it < facts->entries + facts->entry_count;
         it++)
        if (text_equal(it->epoch, record->epoch) && it->result == TURN_FAILED)
            text_format(owner->stuck, sizeof owner->stuck, "the turn of %s has failed: %s",
                        record->owner_name, it->cause);
}

/* One host that is stuck only slows the roll, for as long as another place is in use or free. */
static void find_halt(const struct group_facts *facts, const struct group_status *status,
                      char halted[ERROR_TEXT_MAX])
{
    const struct places *places = facts->places;
    for (size_t i = 0; i < status->owner_count; i++)
        if (!status->owners[i].stuck[0])
            return;
    if (places->unreadable[0])
        text_format(halted, ERROR_TEXT_MAX, "the group's record is unreadable (%s)",
                    places->unreadable);
    else if (status->waiting > 0 && places->freeze.id[0])
        slot_describe_freeze(&places->freeze, halted, ERROR_TEXT_MAX);
    else if (status->waiting == 0 || status->owner_count >= facts->limit)
        for (size_t i = 0; i < status->owner_count; i++)
            text_append(halted, ERROR_TEXT_MAX, "%s%s", i ? "; " : "", status->owners[i].stuck);
    else if (facts->now - places->ended > ROLL_STUCK_S)
        text_copy(halted, ERROR_TEXT_MAX, facts->queue->blocked_why);
}

static void enlist(struct roll *roll, const char *name, enum roll_part part)
{
    struct roll_member *member = &roll->members[roll->listed++];
    member->part = part;
    text_copy_printable(member->name, sizeof member->name, name);
}

void group_status_work_out(const struct group_facts *facts, struct group_status *status,
                           struct roll *roll)
{
    const struct places *places = facts->places;
    const struct group_queue *queue = facts->queue;
    _Static_assert(COUNT_OF(status->owners) + WAITERS_NAMED <= COUNT_OF(roll->members), "room");
    memset(status, 0, sizeof *status);
    memset(roll, 0, sizeof *roll);
    status->limit = facts->limit;
    status->waiting = count_waiting(facts);
    roll->under_way = places->count > 0 || status->waiting > 0 || places->unreadable[0];
    if (!roll->under_way)
        return;
    for (const struct place *it = places->items; it < places->items + places->count; it++) {
        struct group_owner *owner = &status->owners[status->owner_count++];
        owner->record = it->record;
        text_copy(owner->address, sizeof owner->address, it->address);
        judge_owner(facts, owner);
        enlist(roll, it->record.owner_name, ROLL_OWNER);
    }
    for (const struct queue_entry *it = queue->entries;
         status->waiting && it < queue->entries + queue->count &&
         roll->listed < places->count + WAITERS_NAMED;
         it++)
        if (!group_has_left_queue(places, it))
            enlist(roll, it->name[0] ? it->name : it->id, ROLL_WAITING);
    roll->done = places->done;
    roll->total = places->done + places->count + status->waiting;
    find_halt(facts, status, roll->halted);
}

bool group_status_read(struct server *server, struct group_status *status, struct roll *roll,
                       struct error *err)
{
    const struct group *group = server->group;
    struct history *history = group->places.count > 0 ? malloc(sizeof *history) : NULL;
    /* A host that only looks has no say in the number, unless it was given one. */
    bool has_own = settings_origin(&server->settings, "concurrency") ||
                   group->places.count + group->queue.count == 0;
    struct group_facts facts = {
        .places = &group->places,
        .queue = &group->queue,
        .limit = group_limit(&group->places, &group->queue,
                             has_own ? group->host.concurrency : GROUP_CONCURRENCY_MAX),
        .now = calendar_now_ms() / 1000};
    bool ok = !history || records_read_history(server, history, err);
    if (ok && history) {
        facts.entries = history->entries;
        facts.entry_count = history->count;
    }
    group_status_work_out(&facts, status, roll);
    text_copy(status->name, sizeof status->name, group->name);
    free(history);
    return ok;
}

json_t *group_status_report(const struct group_status *status)
{
    if (!status->name[0])
        return json_null();
    json_t *owners = json_array();
    for (const struct group_owner *it = status->owners; it < status->owners + status->owner_count;
         it++)
        json_array_append_new(
            owners, json_pack("{s:o, s:o, s:o, s:s, s:o, s:o, s:o}", "name",
                              report_string(it->record.owner_name), "id",
                              report_string(it->record.owner_id), "address",
                              report_text(it->address), "kind", slot_kind_word(it->record.kind),
                              "reason", report_string(it->record.reason), "since",
                              report_text(it->record.since), "stuck", report_text(it->stuck)));
    return json_pack("{s:s, s:I, s:o, s:I}", "name", status->name, "concurrency",
                     (json_int_t)status->limit, "owners", owners, "waiting",
                     (json_int_t)status->waiting);
}
