#include "util/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 256

/* Makes room for `extra` bytes and a terminator. */
static bool reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->failed || extra > buffer->limit - buffer->length ||
        buffer->length + extra >= SIZE_MAX / 2) {
        buffer->failed = true;
        return false;
    }
    size_t needed = buffer->length + extra + 1;
    if (buffer->data && needed <= buffer->capacity)
        return true;
    size_t capacity = buffer->capacity ? buffer->capacity : FIRST_CAPACITY;
    while (capacity < needed)
        capacity *= 2;
    char *data = realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    if (!reserve(buffer, length))
        return false;
    if (length > 0)
        memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
    return true;
}

bool buffer_append_text(struct buffer *buffer, const char *text)
{
    return buffer_append(buffer, text, strlen(text));
}

bool buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (length < 0 || !reserve(buffer, (size_t)length)) {
        buffer->failed = true;
        return false;
    }
    va_start(args, format);
    text_vformat(buffer->data + buffer->length, (size_t)length + 1, format, args);
    va_end(args);
    buffer->length += (size_t)length;
    return true;
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_free(struct buffer *buffer)
{
    if (buffer->data)
        text_wipe(buffer->data, buffer->length);
    free(buffer->data);
    *buffer = (struct buffer){.limit = buffer->limit};
}

const char *buffer_next_string(const struct buffer *list, const char *string)
{
    const char *next = string ? string + strlen(string) + 1 : list->data;
    return next && next < list->data + list->length ? next : NULL;
}

void buffer_append_shell_word(struct buffer *buffer, const char *word)
{
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-";
    const char *quote = word[0] && word[strspn(word, PLAIN)] == '\0' ? "" : "'";
    buffer_append_text(buffer, quote);
    for (; *word != '\0'; word++)
        if (*word == '\'')
            buffer_append_text(buffer, "'\\''");
        else
            buffer_append(buffer, (unsigned char)*word < ' ' ? "?" : word, 1);
    buffer_append_text(buffer, quote);
}
