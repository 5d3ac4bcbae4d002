/* Bounded strings. Every result is terminated, and a cut never splits a UTF-8 character. */
#ifndef BOWOUT_UTIL_TEXT_H
#define BOWOUT_UTIL_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __clang__
#define PRINTF_LIKE(f, a) __attribute__((format(printf, f, a)))
#else
#define PRINTF_LIKE(f, a) __attribute__((format(gnu_printf, f, a)))
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Each returns whether all of the text fitted. A sentence may be cut; check the result for
 * anything that is used as an id, a path or an address. A NULL source counts as "". */
bool text_copy(char *out, size_t size, const char *text);
bool text_copy_n(char *out, size_t size, const char *text, size_t length);
bool text_format(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
bool text_vformat(char *out, size_t size, const char *format, va_list args) PRINTF_LIKE(3, 0);
bool text_append(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* In place: each control character, direction override and byte that is not UTF-8 becomes '?'.
 * What is left is one line that is safe on a terminal and valid in JSON. */
void text_make_printable(char *text);
void text_copy_printable(char *out, size_t size, const char *text);

/* In place: drops white space at both ends, and returns the new start. */
char *text_trim(char *text);

bool text_is_set(const char *text); /* neither NULL nor empty */
bool text_equal(const char *a, const char *b);
bool text_equal_nocase(const char *a, const char *b); /* ASCII only */
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* The whole text as one unsigned number in base 10 or 16: no sign, space or overflow. */
bool text_to_u64(const char *text, unsigned base, uint64_t *value);

/* The columns that printable text takes on a terminal. */
size_t text_width(const char *text);

/* The number of single-character edits between two words, for "did you mean". */
size_t text_distance(const char *a, const char *b);

/* Overwrites a secret in a way that the compiler may not drop. */
void text_wipe(void *secret, size_t size);

#endif
