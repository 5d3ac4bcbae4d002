/* A server's configuration in one form, whatever it was written in: a list of dotted keys, each
 * with its text and the place that it came from. */
#ifndef BOWOUT_DISCOVER_VALUES_H
#define BOWOUT_DISCOVER_VALUES_H

#include "util/error.h"

#define VALUES_MAX 100000
#define VALUES_BYTES_MAX ((size_t)32 << 20)
#define VALUES_DEPTH_MAX 32
#define VALUES_KEY_MAX 256

struct value {
    char *key;
    char *text;
    char *origin; /* "FILE:LINE", or other words for people */
    size_t block; /* the same for the values of one block of HCL or object of JSON */
};

/* Start it zeroed; values_free() wipes and frees it. */
struct values {
    struct value *items;
    size_t count;
    size_t capacity;
    size_t bytes;
    size_t block;  /* that is being read */
    size_t blocks; /* that have been begun */
};

/* Adds copies. The origin is `name`, with the line unless that is 0. */
bool values_add(struct values *values, const char *key, const char *text, const char *name,
                size_t line, struct error *err);
void values_free(struct values *values);

/* The last value of a key, whatever its case; NULL if there is none, or if that one is empty. It
 * is valid until the next values_add(). */
const struct value *values_find(const struct values *values, const char *key);

/* The same for the first of several keys that has a value. The list ends with NULL. */
const struct value *values_first(const struct values *values, const char *const *keys);

/* The same among the values of the block that `sibling` is in, for blocks that share a name. */
const struct value *values_find_beside(const struct values *values, const struct value *sibling,
                                       const char *key);

bool values_have_prefix(const struct values *values, const char *prefix);

const char *values_text(const struct values *values, const char *key, const char *fallback);

/* 0 if there is none, or if it is no whole number below a million. */
int64_t values_number(const struct values *values, const char *key);

/* Whether the text is a spelling of "true" in Go or YAML. */
bool values_is_true(const char *text);
bool values_flag(const struct values *values, const char *key, bool fallback);

/* "PARENT.NAME", or NAME at the top. A key that is too long is none that we look for, and stays so
 * when it is cut. */
void values_join(char out[VALUES_KEY_MAX], const char *parent, const char *name);

#endif
