/* inih tells comments, sections and keys apart. Only Debian's can be told at run time to take a
 * line of over 200 bytes, or to leave a ';' in quotes alone, so a value is taken from the whole
 * line. */
#include "config/sources.h"

#include <ini.h>
#include <string.h>

#include "os/file.h"
#include "os/textfile.h"

#define CONFIG_LINE_MAX 8192
#define CONFIG_KEYS_MAX 1000
#define SECTION_MAX 48 /* inih cuts a name of 50 bytes short */

struct reading {
    const char *name;
    char *rest;
    char *line; /* the whole of the line that inih is working on */
    unsigned number;
    unsigned keys;
    bool bad_section; /* its keys must not be taken for those of the section above */
    struct option_values *values;
    struct error *err;
    unsigned first_fault; /* its line; 0 if there is none */
};

static bool is_first_fault(struct reading *reading)
{
    bool first = !reading->first_fault || reading->number < reading->first_fault;
    if (first)
        reading->first_fault = reading->number;
    return first;
}

static void complain(struct reading *reading, const char *format, ...) PRINTF_LIKE(2, 3);
static void complain(struct reading *reading, const char *format, ...)
{
    char text[ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    text_vformat(text, sizeof text, format, args);
    va_end(args);
    if (is_first_fault(reading))
        error_set(reading->err, ERR_USAGE, "%s:%u: %s", reading->name, reading->number, text);
}

static bool is_blank_or_comment(const char *text)
{
    text += strspn(text, " \t");
    return !*text || *text == '#' || *text == ';';
}

static bool check_section(struct reading *reading, const char *line)
{
    size_t length = strcspn(line, "]");
    const char *comment = memchr(line, ';', length);
    if (!line[length] || (comment && strchr(" \t", comment[-1])) ||
        !is_blank_or_comment(line + length + 1))
        complain(reading, "a section is written [NAME], on a line of its own");
    else if (length > SECTION_MAX)
        complain(reading, "a section's name may have at most %d bytes", SECTION_MAX - 1);
    else
        return true;
    return false;
}

/* Text from a web page has no-break spaces. They stay only inside quotes. */
static char *with_plain_spaces(char *line)
{
    char *to = line;
    char quote = 0;
    for (const char *at = line; *at; at++) {
        if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = quote ? 0 : *at;
        bool no_break = !quote && text_starts_with(at, "\xc2\xa0");
        *to++ = no_break ? ' ' : *at;
        at += no_break;
    }
    *to = '\0';
    return text_trim(line);
}

static char *next_line(char *out, int size, void *context)
{
    struct reading *reading = context;
    if (!reading->rest || reading->keys > CONFIG_KEYS_MAX)
        return NULL;
    char *line = reading->rest;
    reading->rest = strchr(line, '\n');
    if (reading->rest)
        *reading->rest++ = '\0';
    reading->number++;
    /* Trimmed, since inih takes an indented line to continue the one above; and short of the
     * buffer's end, since it takes a full buffer for part of a longer line. */
    reading->line = with_plain_spaces(line);
    text_copy(out, (size_t)size - 2, reading->line);
    if (*reading->line == '[')
        reading->bad_section = !check_section(reading, reading->line);
    return out;
}

/* A backslash is an ordinary character, as Windows paths need. NULL if the quotes are wrong. */
static const char *unquote(char *value)
{
    char *start = value + strspn(value, " \t");
    if (*start == '"' || *start == '\'') {
        char *close = strchr(start + 1, *start);
        if (!close || !is_blank_or_comment(close + 1))
            return NULL;
        *close = '\0';
        return start + 1;
    }
    for (char *at = value; *at; at++)
        if ((*at == ' ' || *at == '\t') && (at[1] == '#' || at[1] == ';'))
            at[1] = '\0';
    return text_trim(value);
}

/* The key may also be spelt as the flag or as the variable. */
static const struct option_spec *find_key(struct reading *reading, const char *key)
{
    char prefix[sizeof "bowout_"];
    if (text_starts_with(key, "export ") || text_starts_with(key, "export\t"))
        key += strlen("export") + strspn(key + strlen("export"), " \t");
    text_copy(prefix, sizeof prefix, key);
    const char *name = key + (text_equal_nocase(prefix, "bowout_") ? strlen(prefix) : 0);
    name += strspn(name, "-");
    const struct option_spec *spec = options_find(name);
    const char *nearest = spec ? NULL : options_nearest(name);
    if (text_equal_nocase(name, "token") || text_equal_nocase(name, "password"))
        complain(reading, "no secret goes in this file: put it in one of its own, named by %s-file",
                 text_equal_nocase(name, "token") ? "token" : "password");
    else if (nearest)
        complain(reading, "unknown key '%.60s'; did you mean '%s'?", key, nearest);
    else if (!spec)
        complain(reading, "unknown key '%.60s'", key);
    else if (spec->flag_only)
        complain(reading, "%s can only be given as a flag, --%s", spec->name, spec->name);
    else
        return spec;
    return NULL;
}

static const struct option_value *find_earlier(const struct option_values *values,
                                               const struct option_spec *spec, const char *section)
{
    for (size_t i = 0; i < values->count; i++) {
        const struct option_value *item = &values->items[i];
        if (item->spec == spec &&
            (section ? item->section && text_equal_nocase(item->section, section) : !item->section))
            return item;
    }
    return NULL;
}

static void add_value(struct reading *reading, const struct option_spec *spec, const char *section,
                      const char *value)
{
    char origin[OS_PATH_MAX + 16];
    struct error err;
    text_format(origin, sizeof origin, "%s:%u", reading->name, reading->number);
    if (!options_add(reading->values, spec, section, value, origin, &err)) {
        if (is_first_fault(reading))
            *reading->err = err;
        return;
    }
    const struct option_value *added = &reading->values->items[reading->values->count - 1];
    const struct option_value *first = find_earlier(reading->values, spec, section);
    if (first && !text_equal(first->value, added->value))
        complain(reading, "%s was set to another value at %s; remove one of them", spec->name,
                 first->origin);
}

static int take_key(void *context, const char *section, const char *key, const char *cut_value)
{
    struct reading *reading = context;
    char *separator = strpbrk(reading->line, "=:");
    char name[SECTION_MAX];
    (void)cut_value;
    if (strlen(reading->line) > CONFIG_LINE_MAX) {
        complain(reading, "the line is over the limit of %d bytes", CONFIG_LINE_MAX);
        return 1;
    }
    if (++reading->keys > CONFIG_KEYS_MAX) {
        complain(reading, "the file has more than %d keys", CONFIG_KEYS_MAX);
        return 1;
    }
    const struct option_spec *spec = find_key(reading, key);
    if (!spec || !separator || reading->bad_section)
        return 1;
    const char *value = unquote(separator + 1);
    text_copy(name, sizeof name, section);
    section = text_trim(name);
    if (!value)
        complain(reading, "the quote around the value of %s is not closed at its end", spec->name);
    else if (*value)
        add_value(reading, spec, *section && !text_equal_nocase(section, "bowout") ? section : NULL,
                  value);
    return 1;
}

static bool parse_text(char *text, const char *name, struct option_values *values,
                       struct error *err)
{
    struct reading reading = {.name = name, .rest = text, .values = values, .err = err};
    int bad_line = ini_parse_stream(next_line, &reading, take_key, &reading);
    if (bad_line < 0)
        return error_set(err, ERR_USAGE, "%s: out of memory", name);
    reading.number = (unsigned)bad_line;
    if (bad_line)
        complain(&reading, "expected KEY = VALUE, [SECTION] or a comment");
    return !reading.first_fault;
}

bool config_file_parse(const void *data, size_t size, const char *name,
                       struct option_values *values, struct error *err)
{
    struct buffer text;
    bool ok =
        textfile_decode(data, size, name, &text, err) && parse_text(text.data, name, values, err);
    buffer_free(&text);
    return ok;
}

bool config_file_read(const char *path, struct option_values *values, struct error *err)
{
    struct buffer text;
    bool ok = textfile_read(path, &text, err) && parse_text(text.data, path, values, err);
    struct error later;
    buffer_free(&text);
    ok = options_drop_untrusted(values, path, ok ? err : &later) && ok;
    if (!ok && err->kind != ERR_NOT_FOUND)
        err->kind = ERR_USAGE;
    return ok;
}
