/* What the records of history and protection share: a JSON object with a format number. */
#ifndef BOWOUT_STATE_RECORD_H
#define BOWOUT_STATE_RECORD_H

#include <jansson.h>

#include "util/error.h"

/* Each backend can store a value of this size. */
#define RECORD_MAX 15360

/* Takes the object over, and shortens its longest sentences until the whole is under RECORD_MAX.
 * The caller frees the text, which is NULL when memory runs out. */
char *record_encode(json_t *object);

/* NULL, with ERR_UNSUPPORTED if a newer release wrote it, or ERR_REPLY if it is damaged. The caller
 * owns it. */
json_t *record_decode(const char *text, size_t size, struct error *err);

#endif
