#include "state/record.h"

#define RECORD_FORMAT 1

char *record_encode(json_t *object)
{
    bool whole = json_object_set_new(object, "format", json_integer(RECORD_FORMAT)) == 0;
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
