#include "state/record.h"

#define RECORD_FORMAT 1
#define KEPT_WHOLE 8

/* The fields that only people read. */
static const char *const SENTENCES[] = {"reason", "detail", "cause", "problem", "why"};

/* Of the sentences in the objects in the record's lists; NULL if none may be shortened. */
static json_t *find_longest(json_t *record)
{
    json_t *longest = NULL;
    size_t most = KEPT_WHOLE;
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at)) {
        json_t *list = json_object_iter_value(at);
        for (size_t i = 0; i < json_array_size(list); i++) {
            for (size_t j = 0; j < COUNT_OF(SENTENCES); j++) {
                json_t *text = json_object_get(json_array_get(list, i), SENTENCES[j]);
                if (json_string_length(text) > most) {
                    longest = text;
                    most = json_string_length(text);
                }
            }
        }
    }
    return longest;
}

static bool shorten(json_t *record)
{
    char shorter[ERROR_TEXT_MAX];
    json_t *longest = find_longest(record);
    size_t size = json_string_length(longest) * 3 / 4;
    if (!longest)
        return false;
    text_copy(shorter, size < sizeof shorter ? size : sizeof shorter, json_string_value(longest));
    return json_string_set(longest, shorter) == 0;
}

char *record_encode(json_t *object)
{
    bool whole = json_object_set_new(object, "format", json_integer(RECORD_FORMAT)) == 0;
    while (whole && json_dumpb(object, NULL, 0, JSON_COMPACT) >= RECORD_MAX && shorten(object))
        continue;
    char *text = whole ? json_dumps(object, JSON_COMPACT) : NULL;
    json_decref(object);
    return text;
}

json_t *record_decode(const char *text, size_t size, struct error *err)
{
    json_t *json = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    json_int_t format = json_integer_value(json_object_get(json, "format"));
    if (format == RECORD_FORMAT)
        return json;
    if (format > RECORD_FORMAT)
        error_set(err, ERR_UNSUPPORTED, "a newer bowout wrote it");
    else
        error_set(err, ERR_REPLY, "%s", json ? "it has no format version" : "it is not JSON");
    json_decref(json);
    return NULL;
}
