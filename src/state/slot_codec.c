#include "state/slot_codec.h"

#include <inttypes.h>
#include <string.h>

#include "util/duration.h"

json_t *mark_encode(const struct mark *mark)
{
    if (mark->pid == 0)
        return json_null();
    char start[24]; /* as text, since many JSON readers round a 64-bit number */
    text_format(start, sizeof start, "%" PRIu64, mark->start);
    return json_pack("{s:s, s:I, s:s}", "boot", mark->boot, "pid", (json_int_t)mark->pid, "start",
                     start);
}

bool mark_decode(json_t *json, struct mark *mark)
{
    const char *boot = NULL;
    const char *start = NULL;
    json_int_t pid = 0;
    memset(mark, 0, sizeof *mark);
    if (!json || json_is_null(json))
        return true;
    if (json_unpack(json, "{s:s, s:I, s:s}", "boot", &boot, "pid", &pid, "start", &start) != 0 ||
        pid <= 0 || pid > INT32_MAX)
        return false;
    mark->pid = (long)pid;
    return text_copy(mark->boot, sizeof mark->boot, boot) && text_to_u64(start, 10, &mark->start);
}

bool mark_equal(const struct mark *a, const struct mark *b)
{
    return a->pid != 0 && a->pid == b->pid && a->start == b->start && text_equal(a->boot, b->boot);
}

/* In format 1, a freeze and a pinned `stop` are both stored as a `drain`: the first that of a
 * member which can never be replaced, and the second from no boot. */
json_t *slot_record_encode(const struct slot_record *record)
{
    bool frozen = record->kind == SLOT_FREEZE;
    json_t *json =
        json_pack("{s:i, s:{s:s, s:s, s:b}, s:s, s:s, s:s, s:s, s:s, s:s, s:I, s:I, s:o}", "format",
                  SLOT_FORMAT, "holder", "id", record->owner_id, "name", record->owner_name,
                  "voter", record->owner_voter, "kind",
                  slot_kind_word(frozen || record->pinned ? SLOT_DRAIN : record->kind), "reason",
                  record->reason, "since", record->since, "nonce", record->nonce, "tenure",
                  record->epoch, "boot", record->pinned ? "" : record->boot, "voters",
                  (json_int_t)(frozen ? VIEW_MEMBERS_MAX : record->voters), "allowance_ms",
                  (json_int_t)record->allowance_ms, "mark", mark_encode(&record->mark));
    if (record->settle_ms)
        json_object_set_new(json, "settle_ms", json_integer(record->settle_ms));
    if (record->pinned)
        json_object_set_new(json, "pinned", json_true());
    return json;
}

json_t *freeze_encode(const struct freeze *freeze)
{
    if (!freeze->id[0])
        return json_null();
    return json_pack("{s:s, s:s, s:s, s:s, s:I}", "id", freeze->id, "user", freeze->user, "reason",
                     freeze->reason, "since", freeze->since, "until", (json_int_t)freeze->until);
}

char *slot_encode(const struct slot_record *record, const struct slot_record *lender,
                  const struct freeze *freeze)
{
    json_t *json = slot_record_encode(record);
    bool whole = json_object_set_new(json, "freeze", freeze_encode(freeze)) == 0 &&
                 (!lender->owner_id[0] ||
                  json_object_set_new(json, "lender", slot_record_encode(lender)) == 0);
    char *text = whole ? json_dumps(json, JSON_COMPACT) : NULL;
    json_decref(json);
    return text;
}

/* A freeze is stored as a drain. */
static bool read_kind(const char *word, enum slot_kind *kind)
{
    for (*kind = SLOT_STOP; *kind < SLOT_FREEZE; (*kind)++)
        if (text_equal(word, slot_kind_word(*kind)))
            return true;
    return false;
}

const char *slot_record_decode(json_t *json, struct slot_record *record, json_error_t *error)
{
    const char *id = NULL;
    const char *name = NULL;
    const char *kind = NULL;
    const char *reason = NULL;
    const char *since = NULL;
    const char *nonce = NULL;
    const char *epoch = NULL;
    const char *boot = NULL;
    int voter = 0;
    json_int_t voters = 0;
    json_int_t allowance = 0;
    if (json_unpack_ex(json, error, 0,
                       "{s:{s:s, s:s, s:b}, s:s, s:s, s:s, s:s, s:s, s:s, s:I, s:I}", "holder",
                       "id", &id, "name", &name, "voter", &voter, "kind", &kind, "reason", &reason,
                       "since", &since, "nonce", &nonce, "tenure", &epoch, "boot", &boot, "voters",
                       &voters, "allowance_ms", &allowance) != 0)
        return error->text;
    if (!read_kind(kind, &record->kind))
        return "its kind is unknown";
    if (!id[0] || !epoch[0] || !text_copy(record->owner_id, sizeof record->owner_id, id) ||
        !text_copy(record->nonce, sizeof record->nonce, nonce) ||
        !text_copy(record->epoch, sizeof record->epoch, epoch) ||
        !text_copy(record->boot, sizeof record->boot, boot))
        return "an id in it is empty or too long";
    record->settle_ms = json_integer_value(json_object_get(json, "settle_ms"));
    if (voters < 0 || voters > VIEW_MEMBERS_MAX || allowance < 0 || allowance > 2 * DURATION_MAX ||
        record->settle_ms < SETTLE_IF_CHANGED || record->settle_ms > DURATION_MAX)
        return "a number in it is out of range";
    if (!mark_decode(json_object_get(json, "mark"), &record->mark))
        return "its mark is malformed";
    text_copy_printable(record->owner_name, sizeof record->owner_name, name);
    text_copy_printable(record->reason, sizeof record->reason, reason);
    text_copy_printable(record->since, sizeof record->since, since);
    record->owner_voter = voter;
    record->voters = (size_t)voters;
    record->allowance_ms = allowance;
    record->pinned = record->kind == SLOT_DRAIN && json_is_true(json_object_get(json, "pinned"));
    if (record->pinned)
        record->kind = SLOT_STOP;
    if (text_equal(id, SLOT_FREEZE_ID)) {
        record->kind = SLOT_FREEZE;
        record->voters = 0;
        record->pinned = false;
    }
    return NULL;
}

const char *freeze_decode(json_t *json, struct freeze *freeze)
{
    const char *id = NULL;
    const char *user = NULL;
    const char *reason = NULL;
    const char *since = NULL;
    json_int_t until = 0;
    if (json_unpack(json, "{s:s, s:s, s:s, s:s, s:I}", "id", &id, "user", &user, "reason", &reason,
                    "since", &since, "until", &until) != 0 ||
        !id[0] || !text_copy(freeze->id, sizeof freeze->id, id) || until < 0 ||
        until > NEVER / 1000)
        return "its freeze is malformed";
    text_copy_printable(freeze->user, sizeof freeze->user, user);
    text_copy_printable(freeze->reason, sizeof freeze->reason, reason);
    text_copy_printable(freeze->since, sizeof freeze->since, since);
    freeze->until = until;
    return NULL;
}

void slot_decode(const char *text, size_t size, struct slot *slot)
{
    json_error_t error;
    json_t *json = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
    json_int_t format = json_integer_value(json_object_get(json, "format"));
    json_t *lender = json_object_get(json, "lender");
    json_t *freeze = json_object_get(json, "freeze");
    const char *problem = NULL;
    slot->freeze = (struct freeze){0};
    slot->record = slot->lender = (struct slot_record){0};
    if (!json)
        problem = "it is not JSON";
    else if (format > SLOT_FORMAT)
        problem = "a newer bowout wrote it, in a format that this one does not know";
    else if (format != SLOT_FORMAT)
        problem = "it has no format version";
    else
        problem = slot_record_decode(json, &slot->record, &error);
    if (!problem && lender)
        problem = slot_record_decode(lender, &slot->lender, &error);
    if (!problem && (slot->record.kind == SLOT_FREEZE || (freeze && !json_is_null(freeze))))
        problem = freeze_decode(freeze, &slot->freeze);
    slot->state = problem ? SLOT_UNREADABLE : SLOT_OWNED;
    text_copy_printable(slot->why, sizeof slot->why, problem);
    if (problem) {
        slot->record = slot->lender = (struct slot_record){0};
        slot->freeze = (struct freeze){0};
    }
    json_decref(json);
}
