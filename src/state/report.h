/* The JSON that commands print and the API serves. The caller owns each result, which is NULL when
 * memory runs out. */
#ifndef BOWOUT_STATE_REPORT_H
#define BOWOUT_STATE_REPORT_H

#include <jansson.h>

#include "core/request.h"

json_t *report_outcome(const struct outcome *outcome);

/* The names of the steps whose bits are set. */
json_t *report_steps(unsigned steps);

/* A JSON string of any bytes, made printable; null for NULL or "". */
json_t *report_text(const char *text);
/* The same for a field that is always a string. */
json_t *report_string(const char *text);

#endif
