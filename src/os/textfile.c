#include "os/textfile.h"

#include <stdlib.h>
#include <string.h>

#include "os/file.h"

static bool skip_mark(const char **data, size_t *size, const char *mark)
{
    size_t length = strlen(mark);
    if (*size < length || memcmp(*data, mark, length) != 0)
        return false;
    *data += length;
    *size -= length;
    return true;
}

/* Bytes that are not UTF-8 stay as they are: in a comment they do no harm, and in a path they are
 * the file's name. */
static bool take_text(const char *data, size_t size, const char *name, struct buffer *out,
                      struct error *err)
{
    while (skip_mark(&data, &size, "\xef\xbb\xbf"))
        continue;
    if (!buffer_append(out, data, size))
        return error_set(err, ERR_SYSTEM, "out of memory");
    unsigned line = 1;
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        if (data[i] == '\0')
            return error_set(err, ERR_USAGE,
                             "%s:%u: a zero byte: this is not text, or is UTF-32, or UTF-16 with "
                             "no byte-order mark; save it as UTF-8",
                             name, line);
        if (data[i] == '\n' && i > 0 && data[i - 1] == '\r')
            continue;
        out->data[kept] = data[i] == '\r' ? '\n' : data[i];
        line += out->data[kept++] == '\n';
    }
    memset(out->data + kept, 0, size - kept);
    out->length = kept;
    return true;
}

bool textfile_decode(const void *data, size_t size, const char *name, struct buffer *out,
                     struct error *err)
{
    *out = (struct buffer){.limit = 2 * TEXTFILE_MAX};
    if (size > TEXTFILE_MAX)
        return error_set(err, ERR_USAGE, "%s is over the limit of %zu bytes", name, TEXTFILE_MAX);
    const char *bytes = data;
    bool big_endian = skip_mark(&bytes, &size, "\xfe\xff");
    if (!big_endian && !skip_mark(&bytes, &size, "\xff\xfe"))
        return take_text(bytes, size, name, out, err);
    size_t length = size / 2 * 3 + 1;
    char *text = malloc(length);
    if (!text)
        return error_set(err, ERR_SYSTEM, "out of memory");
    size_t room = length;
    bool ok = os_utf16_to_text(bytes, size, big_endian, text, &length, err)
                  ? take_text(text, length, name, out, err)
                  : error_wrap(err, "%s", name);
    text_wipe(text, room);
    free(text);
    return ok;
}

bool textfile_read(const char *path, struct buffer *out, struct error *err)
{
    struct buffer raw = {.limit = TEXTFILE_MAX};
    *out = (struct buffer){0};
    bool ok =
        os_file_read(path, &raw, err) && textfile_decode(raw.data, raw.length, path, out, err);
    buffer_free(&raw);
    return ok;
}

bool textfile_take_secret(struct buffer *text, const char *path, char *out, size_t size,
                          struct error *err)
{
    const char *secret = text->data ? text_trim(text->data) : "";
    if (!*secret)
        return error_set(err, ERR_USAGE, "%s is empty", path);
    for (const char *at = secret; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\t')
            return error_set(err, ERR_USAGE, "%s must hold the secret alone, on one line", path);
    if (text_copy(out, size, secret))
        return true;
    text_wipe(out, size);
    return error_set(err, ERR_USAGE, "%s holds more than %zu bytes", path, size - 1);
}

bool textfile_read_secret(const char *path, char *out, size_t size, struct error *err)
{
    struct buffer text;
    bool ok = textfile_read(path, &text, err) && textfile_take_secret(&text, path, out, size, err);
    buffer_free(&text);
    if (!ok)
        err->kind = ERR_USAGE;
    return ok;
}
