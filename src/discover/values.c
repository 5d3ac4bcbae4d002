#include "discover/values.h"

#include <stdlib.h>
#include <string.h>

static bool make_room(struct values *values)
{
    if (values->count < values->capacity)
        return true;
    size_t capacity = values->capacity ? 2 * values->capacity : 64;
    struct value *items = realloc(values->items, capacity * sizeof *items);
    if (!items)
        return false;
    values->items = items;
    values->capacity = capacity;
    return true;
}

bool values_add(struct values *values, const char *key, const char *text, const char *name,
                size_t line, struct error *err)
{
    char suffix[32] = "";
    if (line)
        text_format(suffix, sizeof suffix, ":%zu", line);
    size_t key_size = strlen(key) + 1;
    size_t text_size = strlen(text) + 1;
    size_t origin_size = strlen(name) + strlen(suffix) + 1;
    size_t size = key_size + text_size + origin_size;
    if (values->count >= VALUES_MAX || size > VALUES_BYTES_MAX - values->bytes)
        return error_set(err, ERR_USAGE, "%s%s: over the limit of %d values or %zu MiB", name,
                         suffix, VALUES_MAX, VALUES_BYTES_MAX >> 20);
    char *block = make_room(values) ? malloc(size) : NULL;
    if (!block)
        return error_set(err, ERR_SYSTEM, "out of memory");
    struct value value = {block, block + key_size, block + key_size + text_size, values->block};
    memcpy(value.key, key, key_size);
    memcpy(value.text, text, text_size);
    text_format(value.origin, origin_size, "%s%s", name, suffix);
    values->items[values->count++] = value;
    values->bytes += size;
    return true;
}

void values_free(struct values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        text_wipe(values->items[i].text, strlen(values->items[i].text));
        free(values->items[i].key);
    }
    free(values->items);
    *values = (struct values){0};
}

const struct value *values_find_beside(const struct values *values, const struct value *sibling,
                                       const char *key)
{
    for (size_t i = values->count; i-- > 0;)
        if (text_equal_nocase(values->items[i].key, key) &&
            (!sibling || values->items[i].block == sibling->block))
            return values->items[i].text[0] ? &values->items[i] : NULL;
    return NULL;
}

const struct value *values_find(const struct values *values, const char *key)
{
    return values_find_beside(values, NULL, key);
}

bool values_have_prefix(const struct values *values, const char *prefix)
{
    for (size_t i = 0; i < values->count; i++)
        if (text_starts_with(values->items[i].key, prefix))
            return true;
    return false;
}

const struct value *values_first(const struct values *values, const char *const *keys)
{
    const struct value *value = NULL;
    for (; !value && *keys; keys++)
        value = values_find(values, *keys);
    return value;
}

const char *values_text(const struct values *values, const char *key, const char *fallback)
{
    const struct value *value = values_find(values, key);
    return value ? value->text : fallback;
}

int64_t values_number(const struct values *values, const char *key)
{
    uint64_t number = 0;
    return text_to_u64(values_text(values, key, ""), 10, &number) && number < 1000000
               ? (int64_t)number
               : 0;
}

bool values_is_true(const char *text)
{
    static const char *const WORDS[] = {"true", "t", "1", "yes", "y", "on"};
    for (size_t i = 0; text && i < COUNT_OF(WORDS); i++)
        if (text_equal_nocase(text, WORDS[i]))
            return true;
    return false;
}

bool values_flag(const struct values *values, const char *key, bool fallback)
{
    const struct value *value = values_find(values, key);
    return value ? values_is_true(value->text) : fallback;
}

void values_join(char out[VALUES_KEY_MAX], const char *parent, const char *name)
{
    text_format(out, VALUES_KEY_MAX, "%s%s%.*s", parent, *parent ? "." : "", VALUES_KEY_MAX, name);
}
