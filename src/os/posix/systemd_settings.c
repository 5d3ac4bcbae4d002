#include "os/posix/systemd_settings.h"

#include <string.h>

#define VALUE_MAX ((size_t)1024 * 1024) /* systemd's own limit on a line */

static const char *const KEYS[SYSTEMD_KEY_COUNT] = {
    [SYSTEMD_EXEC_START] = "ExecStart",
    [SYSTEMD_EXEC_STOP] = "ExecStop",
    [SYSTEMD_TYPE] = "Type",
    [SYSTEMD_USER] = "User",
    [SYSTEMD_DYNAMIC_USER] = "DynamicUser",
    [SYSTEMD_NOTIFY_ACCESS] = "NotifyAccess",
    [SYSTEMD_PROTECT_SYSTEM] = "ProtectSystem",
    [SYSTEMD_ROOT_DIRECTORY] = "RootDirectory",
    [SYSTEMD_ROOT_IMAGE] = "RootImage",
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

static bool assign(struct systemd_settings *settings, const char *name, const char *text)
{
    for (size_t key = 0; key < SYSTEMD_KEY_COUNT; key++) {
        if (!text_equal(name, KEYS[key]))
            continue;
        struct buffer *value = &settings->values[key];
        if (key >= SYSTEMD_TYPE || !text[0])
            buffer_free(value);
        return buffer_format(value, "%s%s", value->length ? "\n" : "", text);
    }
    return true;
}

static bool apply_line(struct systemd_settings *settings, char *line, bool *in_service)
{
    line = text_trim(line);
    if (line[0] == '[') {
        *in_service = text_equal(line, "[Service]");
        return true;
    }
    char *equals = strchr(line, '=');
    if (!*in_service || !equals)
        return true;
    *equals = '\0';
    return assign(settings, text_trim(line), text_trim(equals + 1));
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
    bool in_service = false;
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
             (!joined.data || apply_line(settings, joined.data, &in_service));
        buffer_free(&joined);
    }
    ok = ok && (!joined.data || apply_line(settings, joined.data, &in_service));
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
