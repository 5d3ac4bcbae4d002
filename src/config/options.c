#include "config/options.h"

#include <stdlib.h>
#include <string.h>

#include "core/group.h"
#include "net/endpoint.h"
#include "os/system.h"
#include "util/duration.h"

#define NAME_MAX_LENGTH 64
#define VALUE_MAX 16384
#define VALUES_MAX 4096

static void normalise(const char *name, char out[NAME_MAX_LENGTH])
{
    text_copy(out, NAME_MAX_LENGTH, name);
    for (char *at = strchr(out, '_'); at; at = strchr(at, '_'))
        *at = '-';
}

const struct option_spec *options_find(const char *name)
{
    char wanted[NAME_MAX_LENGTH];
    normalise(name, wanted);
    for (size_t i = 0; i < OPTION_COUNT; i++)
        if (text_equal_nocase(OPTIONS[i].name, wanted))
            return &OPTIONS[i];
    return NULL;
}

void options_variable(const char *name, char out[OPTION_VARIABLE_MAX])
{
    text_format(out, OPTION_VARIABLE_MAX, "BOWOUT_%s", name);
    for (char *at = out; *at; at++) {
        if (*at == '-')
            *at = '_';
        else if (*at >= 'a' && *at <= 'z')
            *at = (char)(*at - 'a' + 'A');
    }
}

const char *options_nearest(const char *name)
{
    char wanted[NAME_MAX_LENGTH];
    normalise(name, wanted);
    const char *nearest = NULL;
    size_t best = 2 + strlen(wanted) / 4;
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        size_t distance = text_distance(OPTIONS[i].name, wanted);
        if (distance > 1 && strlen(wanted) >= 4 && text_starts_with(OPTIONS[i].name, wanted))
            distance = 1;
        if (distance < best) {
            best = distance;
            nearest = OPTIONS[i].name;
        }
    }
    return nearest;
}

/* Finds `value` among words that '|' separates, and copies it as it is spelt there. */
static bool match_word(const char *words, const char *value, char out[NAME_MAX_LENGTH])
{
    while (*words) {
        size_t length = strcspn(words, "|");
        text_copy_n(out, NAME_MAX_LENGTH, words, length);
        if (text_equal_nocase(out, value))
            return true;
        words += length + (words[length] == '|');
    }
    return false;
}

static bool check_flag(const char *value, char word[NAME_MAX_LENGTH], struct error *err)
{
    if (match_word("true|yes|on|1", value, word))
        return text_copy(word, NAME_MAX_LENGTH, "true");
    if (match_word("false|no|off|0", value, word))
        return text_copy(word, NAME_MAX_LENGTH, "false");
    return error_set(err, ERR_USAGE, "'%s' is neither true nor false", value);
}

static bool check_duration(const struct option_spec *spec, const char *value, struct error *err)
{
    int64_t ms = 0;
    if (!duration_parse(value, &ms, err))
        return false;
    bool may_be_0 = spec->offset != offsetof(struct settings, timeout_ms) &&
                    spec->offset != offsetof(struct settings, step_timeout_ms) &&
                    spec->offset != offsetof(struct settings, freeze_ms);
    return ms > 0 || may_be_0 || error_set(err, ERR_USAGE, "it must be more than 0");
}

static bool parse_limit(const char *value, int64_t *ms, struct error *err)
{
    *ms = NEVER;
    if (text_equal_nocase(value, "forever") || duration_parse(value, ms, err))
        return true;
    text_append(err->text, sizeof err->text, "; or write forever");
    return false;
}

/* `word` is set where the value has one spelling that is stored instead. */
static bool check_value(const struct option_spec *spec, const char *value,
                        char word[NAME_MAX_LENGTH], struct error *err)
{
    struct endpoint endpoints[VIEW_MEMBERS_MAX];
    uint64_t number = 0;
    int64_t ms = 0;
    size_t count = 0;
    if (!value[0])
        return error_set(err, ERR_USAGE, "the value is empty");
    if (strlen(value) > VALUE_MAX)
        return error_set(err, ERR_USAGE, "the value is over the limit of %d bytes", VALUE_MAX);
    if (spec->offset == offsetof(struct settings, group))
        return group_check_name(value, word, err);
    int most =
        spec->offset == offsetof(struct settings, concurrency) ? GROUP_CONCURRENCY_MAX : INT32_MAX;
    switch (spec->type) {
    case OPTION_FLAG:
        return check_flag(value, word, err);
    case OPTION_CHOICE:
        return match_word(spec->argument, value, word) ||
               error_set(err, ERR_USAGE, "'%s' is not one of %s", value, spec->argument);
    case OPTION_NUMBER:
        return (text_to_u64(value, 10, &number) && number >= 1 && number <= (uint64_t)most) ||
               error_set(err, ERR_USAGE, "'%s' is not a whole number from 1 to %d", value, most);
    case OPTION_LIMIT:
        return parse_limit(value, &ms, err);
    case OPTION_DURATION:
        return check_duration(spec, value, err);
    case OPTION_URL:
        return endpoint_parse(value, &endpoints[0], err);
    case OPTION_URLS:
        return endpoint_parse_list(value, endpoints, COUNT_OF(endpoints), &count, err);
    case OPTION_TEXT:
    case OPTION_PATH:
    case OPTION_COMMAND:
        break;
    }
    return true;
}

static char *copy_text(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

static void free_value(struct option_value *item)
{
    free(item->section);
    free(item->value);
    free(item->origin);
}

bool options_add(struct option_values *values, const struct option_spec *spec, const char *section,
                 const char *value, const char *origin, struct error *err)
{
    char word[NAME_MAX_LENGTH] = "";
    if (!check_value(spec, value, word, err)) {
        bool names_it = origin[0] == '-' || text_starts_with(origin, "BOWOUT_");
        return error_wrap(err, "%s%s%s", origin, names_it ? "" : ": ", names_it ? "" : spec->name);
    }
    if (values->count == VALUES_MAX)
        return error_set(err, ERR_USAGE, "%s: over the limit of %d values", origin, VALUES_MAX);
    struct option_value item = {spec, section ? copy_text(section) : NULL,
                                copy_text(word[0] ? word : value), copy_text(origin)};
    struct option_value *items = realloc(values->items, (values->count + 1) * sizeof *items);
    if (items)
        values->items = items;
    if (!items || (section && !item.section) || !item.value || !item.origin) {
        free_value(&item);
        return error_set(err, ERR_SYSTEM, "out of memory");
    }
    items[values->count++] = item;
    return true;
}

void options_free(struct option_values *values)
{
    for (size_t i = 0; i < values->count; i++)
        free_value(&values->items[i]);
    free(values->items);
    *values = (struct option_values){0};
}

bool options_drop_untrusted(struct option_values *values, const char *file, struct error *err)
{
    size_t count = values->count;
    values->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct option_value *item = &values->items[i];
        if (item->spec->type != OPTION_COMMAND || !os_is_privileged() ||
            (file && !os_is_open_to_others(file))) {
            values->items[values->count++] = *item;
            continue;
        }
        error_set(err, ERR_USAGE,
                  "%s: as root, bowout takes %s only from its arguments or from a file that root "
                  "alone can write%s",
                  item->origin, item->spec->name,
                  file ? ", and others can change this one or a folder above it" : "");
        free_value(item);
    }
    return values->count == count;
}

const char *options_last(const struct option_values *values, const char *name)
{
    for (size_t i = values->count; i-- > 0;)
        if (text_equal(values->items[i].spec->name, name))
            return values->items[i].value;
    return NULL;
}

void options_defaults(struct settings *settings)
{
    *settings = (struct settings){
        .policy = "auto",
        .stop_signal = "TERM",
        .min_voters = 2,
        .concurrency = 1,
        .wait_ms = -1,
        .settle_ms = -1,
        .timeout_ms = SECONDS(30),
        .kill_after_ms = SECONDS(15),
        .step_timeout_ms = MINUTES(2),
    };
}

static void store(const struct option_value *item, struct settings *settings)
{
    char *field = (char *)settings + item->spec->offset;
    bool flag = text_equal(item->value, "true");
    uint64_t number = 0;
    int64_t value = 0;
    struct error checked;
    if (item->spec->type == OPTION_FLAG) {
        memcpy(field, &flag, sizeof flag);
    } else if (item->spec->type == OPTION_NUMBER || item->spec->type == OPTION_DURATION ||
               item->spec->type == OPTION_LIMIT) {
        if (item->spec->type != OPTION_NUMBER)
            (void)parse_limit(item->value, &value, &checked);
        else if (text_to_u64(item->value, 10, &number))
            value = (int64_t)number;
        memcpy(field, &value, sizeof value);
    } else {
        memcpy(field, &item->value, sizeof item->value);
    }
}

void options_apply(const struct option_values *values, const char *section,
                   struct settings *settings)
{
    for (size_t i = 0; i < values->count; i++) {
        const struct option_value *item = &values->items[i];
        if (!text_equal_nocase(item->section, section))
            continue;
        store(item, settings);
        size_t at = 0;
        while (at < settings->origin_count && settings->origins[at].name != item->spec->name)
            at++;
        settings->origin_count += at == settings->origin_count;
        settings->origins[at].name = item->spec->name;
        settings->origins[at].origin = item->origin;
    }
}
