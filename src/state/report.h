/* The JSON that commands print, the API serves and records hold. The caller owns each result, which
 * is NULL when memory runs out. */
#ifndef BOWOUT_STATE_REPORT_H
#define BOWOUT_STATE_REPORT_H

#include <jansson.h>

#include "core/request.h"

json_t *report_outcome(const struct outcome *outcome);

/* The names of the steps whose bits are set. */
json_t *report_steps(unsigned steps);

/* The bits of such a list. Names that this release does not know are passed over. */
unsigned report_read_steps(const json_t *names);

/* A string field of an object that anyone may have written, made printable; "" if there is none. */
void report_read_text(const json_t *object, const char *key, char *out, size_t size);

/* Null unless it is more than 0. */
json_t *report_time(int64_t seconds);
/* Such a field, in seconds since 1970; 0 if there is none. */
int64_t report_read_time(const json_t *object, const char *key);

/* A JSON string of any bytes, made printable; null for NULL or "". */
json_t *report_text(const char *text);
/* The same for a field that is always a string. */
json_t *report_string(const char *text);

/* The words of JSON output. */
const char *outcome_word(const struct outcome *outcome); /* "done", "refused" or "failed" */
const char *outcome_transfer_word(enum transfer transfer);
const char *outcome_step_word(enum step step);
/* "slot, proof" */
void outcome_list_steps(unsigned steps, char *out, size_t size);

#endif
