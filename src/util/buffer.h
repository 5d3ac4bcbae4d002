/* A growing buffer with a cap. */
#ifndef BOWOUT_UTIL_BUFFER_H
#define BOWOUT_UTIL_BUFFER_H

#include "util/text.h"

/* Start one as `struct buffer b = {.limit = N};`. The owner calls buffer_free(). */
struct buffer {
    char *data; /* NULL until the first append, then always terminated */
    size_t length;
    size_t capacity;
    size_t limit;
    bool failed; /* an append passed the limit or found no memory; later ones do nothing */
};

/* Each returns !failed, so a run of appends needs only one check, at its end. */
bool buffer_append(struct buffer *buffer, const void *data, size_t length);
bool buffer_append_text(struct buffer *buffer, const char *text);
bool buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* As one word of a POSIX shell. A control character becomes a question mark. */
void buffer_append_shell_word(struct buffer *buffer, const char *word);

/* The contents; "" if there are none. */
const char *buffer_text(const struct buffer *buffer);

/* Wipes and frees the contents. The buffer can then be used again, with the same limit. */
void buffer_free(struct buffer *buffer);

/* In a list of strings that each end in a zero byte: the one after `string` or, given NULL, the
 * first. NULL at the end. */
const char *buffer_next_string(const struct buffer *list, const char *string);

#endif
