#include "init/systemd/systemd_settings.h"

#include <stdlib.h>
#include <string.h>

#include "util/duration.h"

#define VALUE_MAX ((size_t)1024 * 1024) /* systemd's own limit on a line */

#define UNIT "[Unit]"
#define SERVICE "[Service]"

static const struct {
    const char *section;
    const char *name;
    enum systemd_key key;
} KEYS[] = {
    {SERVICE, "ExecStart", SYSTEMD_EXEC_START},
    {SERVICE, "ExecStop", SYSTEMD_EXEC_STOP},
    {SERVICE, "Type", SYSTEMD_TYPE},
    {SERVICE, "User", SYSTEMD_USER},
    {SERVICE, "DynamicUser", SYSTEMD_DYNAMIC_USER},
    {SERVICE, "NotifyAccess", SYSTEMD_NOTIFY_ACCESS},
    {SERVICE, "ProtectSystem", SYSTEMD_PROTECT_SYSTEM},
    {SERVICE, "RootDirectory", SYSTEMD_ROOT_DIRECTORY},
    {SERVICE, "RootImage", SYSTEMD_ROOT_IMAGE},
    {SERVICE, "TimeoutStopSec", SYSTEMD_STOP_LIMIT},
    {SERVICE, "TimeoutSec", SYSTEMD_STOP_LIMIT},
    {UNIT, "X-BowoutExecStop", SYSTEMD_OUR_EXEC_STOP},
    {UNIT, "X-BowoutBudgetSec", SYSTEMD_OUR_BUDGET},
    {UNIT, "X-BowoutDefaults", SYSTEMD_OUR_DEFAULTS},
};

void systemd_settings_init(struct systemd_settings *settings)
{
    for (size_t key = 0; key < SYSTEMD_KEY_COUNT; key++)
        settings->values[key] = (struct buffer){.limit = VALUE_MAX};
}

void systemd_settings_free(struct systemd_settings *settings)
{
    for (size_t key = 0; key < SYSTEMD_KEY_COUNT; key++)
        buffer_free(&settings->values[key]);
}

const char *systemd_setting(const struct systemd_settings *settings, enum systemd_key key)
{
    return buffer_text(&settings->values[key]);
}

/* What one of a time span's units is worth, as in systemd.time(7). 0 if it is none. */
static double unit_ms(const char *word, size_t length)
{
    static const struct {
        const char *names;
        double ms;
    } UNITS[] = {
        {"  s sec second seconds ", 1e3},
        {" us usec ", 1e-3},
        {" ms msec ", 1},
        {" m min minute minutes ", 6e4},
        {" h hr hour hours ", 36e5},
        {" d day days ", 864e5},
        {" w week weeks ", 6048e5},
        {" M month months ", 26298e5},
        {" y year years ", 315576e5},
    };
    char name[16];
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (text_format(name, sizeof name, " %.*s ", (int)length, word) &&
            strstr(UNITS[i].names, name))
            return UNITS[i].ms;
    return 0;
}

int64_t systemd_setting_limit_ms(const struct systemd_settings *settings, enum systemd_key key)
{
    const char *at = systemd_setting(settings, key);
    double total = 0;
    if (!at[0] || text_equal(at, "infinity"))
        return at[0] ? NEVER : 0;
    while (*at) {
        char digits[32];
        size_t length = strspn(at, "0123456789.");
        if (!length || !text_copy_n(digits, sizeof digits, at, length))
            return 0;
        at += length + strspn(at + length, " \t");
        length = strcspn(at, "0123456789. \t");
        double unit = unit_ms(at, length);
        if (unit <= 0)
            return 0;
        total += strtod(digits, NULL) * unit;
        at += length + strspn(at + length, " \t");
    }
    return total <= 0 || total >= (double)NEVER ? NEVER : duration_max((int64_t)total, 1);
}

static bool assign(struct systemd_settings *settings, const char *section, const char *name,
                   const char *text)
{
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        if (!text_equal(name, KEYS[i].name) || !text_equal(section, KEYS[i].section))
            continue;
        struct buffer *value = &settings->values[KEYS[i].key];
        if (KEYS[i].key >= SYSTEMD_TYPE || !text[0])
            buffer_free(value);
        return buffer_format(value, "%s%s", value->length ? "\n" : "", text);
    }
    return true;
}

static bool apply_line(struct systemd_settings *settings, char *line, const char **section)
{
    line = text_trim(line);
    if (line[0] == '[') {
        *section = text_equal(line, SERVICE) ? SERVICE : text_equal(line, UNIT) ? UNIT : "";
        return true;
    }
    char *equals = strchr(line, '=');
    if (!equals)
        return true;
    *equals = '\0';
    return assign(settings, *section, text_trim(line), text_trim(equals + 1));
}

/* A line goes on in the next if it ends in a backslash that is not itself escaped. */
static bool is_continued(const char *line, size_t length)
{
    size_t backslashes = 0;
    while (backslashes < length && line[length - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2 == 1;
}

bool systemd_settings_parse(struct systemd_settings *settings, const char *text, struct error *err)
{
    struct buffer joined = {.limit = VALUE_MAX};
    const char *section = "";
    bool ok = true;
    if (text_starts_with(text, "\xEF\xBB\xBF"))
        text += 3;
    while (ok && *text) {
        const char *line = text;
        size_t length = strcspn(line, "\r\n");
        text += length + (line[length] == '\r');
        text += *text == '\n';
        char first = line[strspn(line, " \t")];
        if (first == '#' || first == ';')
            continue; /* also between continued lines */
        if (is_continued(line, length)) {
            ok = buffer_append(&joined, line, length - 1) && buffer_append_text(&joined, " ");
            continue;
        }
        ok = buffer_append(&joined, line, length) &&
             (!joined.data || apply_line(settings, joined.data, &section));
        buffer_free(&joined);
    }
    ok = ok && (!joined.data || apply_line(settings, joined.data, &section));
    buffer_free(&joined);
    return ok || error_set(err, ERR_USAGE, "a setting is too long");
}

/* `at` is at the opening quote. Returns what follows the closing one. */
static const char *take_quoted(const char *at, struct buffer *out)
{
    char quote = *at++;
    for (; *at && *at != quote; at++) {
        bool escaped = quote == '"' && *at == '\\' && at[1] && strchr("\"\\`$\n", at[1]);
        at += escaped;
        if (!escaped || *at != '\n')
            buffer_append(out, at, 1);
    }
    return at + (*at == quote);
}

/* Quotes count only before the first plain character, and blanks only between such characters. */
static const char *take_value(const char *at, struct buffer *out)
{
    for (at += strspn(at, " \t"); *at == '"' || *at == '\''; at += strspn(at, " \t"))
        at = take_quoted(at, out);
    while (!strchr("\r\n", at[strspn(at, " \t")])) {
        bool escaped = *at == '\\';
        at += escaped;
        if (!escaped || !strchr("\r\n", *at))
            buffer_append(out, at, 1);
        at += *at != '\0';
    }
    return at;
}

void systemd_variables_parse(const char *text, struct buffer *variables)
{
    while (*(text += strspn(text, " \t\r\n"))) {
        size_t length = strcspn(text, strchr("#;", *text) ? "\r\n" : "=\r\n");
        const char *name = text;
        text += length;
        if (*text != '=')
            continue;
        while (length && strchr(" \t", name[length - 1]))
            length--;
        buffer_format(variables, "%.*s=", (int)length, name);
        text = take_value(text + 1, variables);
        buffer_append(variables, "", 1);
    }
}
