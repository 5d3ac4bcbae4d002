#include "os/windows/win32.h"

#include <shellapi.h>
#include <stdlib.h>
#include <string.h>

#include "os/system.h"

#define HIDDEN_PERCENT "\xEF\x80\xA5" /* U+F025 */

void command_line_start(struct buffer *line, const char *program)
{
    buffer_format(line, "\"%s\"", program);
}

void command_line_add(struct buffer *line, const char *word)
{
    if (*word && !strpbrk(word, " \t\n\r\v\"")) {
        buffer_format(line, " %s", word);
        return;
    }
    buffer_append_text(line, " \"");
    while (*word) {
        size_t backslashes = strspn(word, "\\");
        buffer_append(line, word, backslashes);
        /* They are special only before a quote, and the closing one counts. */
        if (word[backslashes] == '"' || word[backslashes] == '\0')
            buffer_append(line, word, backslashes);
        word += backslashes;
        if (*word == '"')
            buffer_append_text(line, "\\");
        if (*word)
            buffer_append(line, word++, 1);
    }
    buffer_append_text(line, "\"");
}

void command_line_add_all(struct buffer *line, char *const *words)
{
    for (; words && *words; words++)
        command_line_add(line, *words);
}

bool command_line_hide_percents(struct buffer *line, struct error *err)
{
    const char *rest = strchr(line->data + 1, '"'); /* the end of the program */
    struct buffer hidden = {.limit = line->limit};

    if (strstr(rest, HIDDEN_PERCENT))
        return error_set(err, ERR_USAGE, "a service's arguments cannot hold the character U+F025");
    buffer_append(&hidden, line->data, (size_t)(rest - line->data));
    for (; *rest; rest++) {
        if (*rest == '%')
            buffer_append_text(&hidden, HIDDEN_PERCENT);
        else
            buffer_append(&hidden, rest, 1);
    }
    buffer_free(line);
    *line = hidden;
    return true;
}

void command_line_restore_percents(char **words)
{
    for (; *words; words++) {
        for (char *at = *words; (at = strstr(at, HIDDEN_PERCENT));) {
            const char *rest = at + strlen(HIDDEN_PERCENT);
            *at++ = '%';
            memmove(at, rest, strlen(rest) + 1);
        }
    }
}

char **command_line_split(const wchar_t *line, int *count)
{
    wchar_t **wide = CommandLineToArgvW(line, count);
    if (!wide)
        return NULL;
    size_t room = 0;
    for (int i = 0; i < *count; i++)
        room += 3 * wcslen(wide[i]) + 1;
    char **words = calloc(1, ((size_t)*count + 1) * sizeof *words + room);
    if (words) {
        char *text = (char *)&words[*count + 1];
        for (int i = 0; i < *count; i++) {
            words[i] = text;
            win32_utf8(text, 3 * wcslen(wide[i]) + 1, wide[i]);
            text += strlen(text) + 1;
        }
    }
    LocalFree(wide);
    return words;
}

static bool has_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(win32_base_name(path), '.');
    return dot && text_equal_nocase(dot, suffix);
}

static bool is_file(const char *path)
{
    wchar_t wide[OS_PATH_MAX];
    /* The value for "no such file" has every bit set. */
    return win32_wide(wide, COUNT_OF(wide), path) &&
           !(GetFileAttributesW(wide) & FILE_ATTRIBUTE_DIRECTORY);
}

static bool find_in(const char *folder, size_t length, const char *name, char out[OS_PATH_MAX])
{
    char path[OS_PATH_MAX];
    struct error ignored;

    if (length >= 2 && folder[0] == '"' && folder[length - 1] == '"') {
        folder++;
        length -= 2;
    }
    if (!text_format(path, sizeof path, "%.*s%s%s", (int)length, folder, length ? "\\" : "",
                     name) ||
        !win32_full_path(path, out, &ignored))
        return false;
    if (strchr(win32_base_name(out), '.') && is_file(out))
        return true;
    return text_append(out, OS_PATH_MAX, ".exe") && is_file(out);
}

static bool find(const char *name, char out[OS_PATH_MAX])
{
    const char *folders = win32_base_name(name) == name ? os_getenv("PATH") : NULL;
    while (folders && *folders) {
        size_t length = strcspn(folders, ";");
        if (length > 0 && find_in(folders, length, name, out))
            return true;
        folders += length + (folders[length] == ';');
    }
    return find_in("", 0, name, out);
}

bool command_line_find_program(const char *name, char out[OS_PATH_MAX], struct error *err)
{
    if (!find(name, out))
        return error_set(err, ERR_NOT_FOUND, "cannot run %s: there is no such program", name);
    /* Windows would hand it to cmd.exe, which reads the arguments as commands. */
    if (has_suffix(out, ".bat") || has_suffix(out, ".cmd"))
        return error_set(err, ERR_USAGE,
                         "cannot run %s: it is a batch file; name the program that it starts, or "
                         "put `cmd /c` before it",
                         out);
    return true;
}
