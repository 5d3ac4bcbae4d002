#include "state/group_codec.h"

#include <string.h>

#include "state/record.h"
#include "state/report.h"
#include "state/slot_codec.h"

/* An entry of the queue is one string: the host's id, a letter for its concurrency, and its name.
 * The letter is a capital if `cancel` can end its wait. */
#define ID_LENGTH (GROUP_HOST_ID_MAX - 1)
#define ENTRY_BYTES (ID_LENGTH + sizeof "a\"\"," - 1)
/* What is left of a record beside the entries, with every byte of `blocked_why` escaped. */
#define QUEUE_ROOM (RECORD_MAX - 2 * MEMBER_WHY_MAX - 128)

_Static_assert(GROUP_WAITING_MAX *ENTRY_BYTES <= QUEUE_ROOM, "a full queue has to fit");
_Static_assert(GROUP_CONCURRENCY_MAX <= 'z' - 'a' + 1, "a letter stands for it");

char *places_encode(const struct places *places)
{
    json_t *list = json_array();
    bool whole = true;
    for (const struct place *it = places->items; it < places->items + places->count; it++) {
        json_t *json = slot_record_encode(&it->record);
        whole &= json_object_update_new(json, json_pack("{s:s, s:I, s:b}", "address", it->address,
                                                        "concurrency", (json_int_t)it->concurrency,
                                                        "out_of_turn", it->out_of_turn)) == 0;
        whole &= json_array_append_new(list, json) == 0;
    }
    json_t *record = json_pack("{s:o, s:o, s:I, s:o, s:o}", "places", list, "freeze",
                               freeze_encode(&places->freeze), "done", (json_int_t)places->done,
                               "at", report_time(places->at), "ended", report_time(places->ended));
    if (whole)
        return record_encode(record);
    json_decref(record);
    return NULL;
}

static const char *read_place(json_t *json, struct place *place, json_error_t *error)
{
    json_int_t concurrency = json_integer_value(json_object_get(json, "concurrency"));
    const char *problem = slot_record_decode(json, &place->record, error);
    if (problem)
        return problem;
    report_read_text(json, "address", place->address, sizeof place->address);
    place->concurrency = (size_t)concurrency;
    place->out_of_turn = json_is_true(json_object_get(json, "out_of_turn"));
    bool is_turn = place->record.kind == SLOT_STOP || place->record.kind == SLOT_DRAIN;
    return is_turn && concurrency >= 1 ? NULL : "a place in it is malformed";
}

void places_decode(const char *text, size_t size, struct places *places)
{
    struct error err;
    json_error_t error;
    json_t *json = record_decode(text, size, &err);
    json_t *list = json_object_get(json, "places");
    json_t *freeze = json_object_get(json, "freeze");
    json_int_t done = json_integer_value(json_object_get(json, "done"));
    const char *problem = json ? NULL : err.text;
    if (json && (!json_is_array(list) || json_array_size(list) > COUNT_OF(places->items)))
        problem = "it has no list of places, or too long a one";
    for (; !problem && places->count < json_array_size(list); places->count++)
        problem =
            read_place(json_array_get(list, places->count), &places->items[places->count], &error);
    if (!problem && freeze && !json_is_null(freeze))
        problem = freeze_decode(freeze, &places->freeze);
    places->done = done > 0 && done < INT32_MAX ? (size_t)done : 0;
    places->ended = report_read_time(json, "ended");
    places->at = report_read_time(json, "at");
    if (problem) {
        *places = (struct places){.revision = places->revision, .stale = places->stale};
        text_copy_printable(places->unreadable, sizeof places->unreadable, problem);
    }
    json_decref(json);
}

/* Those at the back go without their names if there is no room for them. */
char *group_queue_encode(const struct group_queue *queue)
{
    json_t *list = json_array();
    size_t spare = QUEUE_ROOM - queue->count * ENTRY_BYTES;
    for (const struct queue_entry *it = queue->entries; it < queue->entries + queue->count; it++) {
        size_t length = strlen(it->name);
        bool has_room = length <= spare && !strpbrk(it->name, "\"\\");
        spare -= has_room ? length : 0;
        json_array_append_new(list,
                              json_sprintf("%s%c%s", it->id,
                                           (it->can_cancel ? 'A' : 'a') + (int)it->concurrency - 1,
                                           has_room ? it->name : ""));
    }
    return record_encode(json_pack("{s:o, s:o, s:o, s:o}", "waiting", list, "blocked",
                                   report_text(queue->blocked_id), "why",
                                   report_text(queue->blocked_why), "at", report_time(queue->at)));
}

static bool read_entry(const char *text, struct queue_entry *entry)
{
    if (!text || strspn(text, "0123456789abcdef") < ID_LENGTH)
        return false;
    char letter = text[ID_LENGTH];
    entry->can_cancel = letter < 'a';
    entry->concurrency = (size_t)(letter - (entry->can_cancel ? 'A' : 'a')) + 1;
    if (entry->concurrency < 1 || entry->concurrency > GROUP_CONCURRENCY_MAX)
        return false;
    text_copy_n(entry->id, sizeof entry->id, text, ID_LENGTH);
    text_copy_printable(entry->name, sizeof entry->name, text + ID_LENGTH + 1);
    return true;
}

void group_queue_decode(const char *text, size_t size, struct group_queue *queue)
{
    struct error ignored;
    json_t *json = record_decode(text, size, &ignored);
    json_t *list = json_object_get(json, "waiting");
    for (size_t i = 0; i < json_array_size(list) && queue->count < GROUP_WAITING_MAX; i++)
        queue->count +=
            read_entry(json_string_value(json_array_get(list, i)), &queue->entries[queue->count]);
    report_read_text(json, "blocked", queue->blocked_id, sizeof queue->blocked_id);
    report_read_text(json, "why", queue->blocked_why, sizeof queue->blocked_why);
    queue->at = report_read_time(json, "at");
    json_decref(json);
}
