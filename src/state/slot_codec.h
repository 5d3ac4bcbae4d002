/* The slot record as it is stored. docs/internals/slot.md describes the format, which every later
 * release must go on reading. */
#ifndef BOWOUT_STATE_SLOT_CODEC_H
#define BOWOUT_STATE_SLOT_CODEC_H

#include <jansson.h>

#include "core/slot.h"

#define SLOT_FORMAT 1

/* `lender` and `freeze` are zeroed if there is none. The caller frees the text, which is NULL when
 * memory runs out. */
char *slot_encode(const struct slot_record *record, const struct slot_record *lender,
                  const struct freeze *freeze);

/* Sets slot->state to SLOT_OWNED and fills the record, or to SLOT_UNREADABLE and says why. */
void slot_decode(const char *text, size_t size, struct slot *slot);

/* The parts that a group's record has too. Each reader returns what is wrong, or NULL. */
json_t *slot_record_encode(const struct slot_record *record);
const char *slot_record_decode(json_t *json, struct slot_record *record, json_error_t *error);
json_t *freeze_encode(const struct freeze *freeze);
const char *freeze_decode(json_t *json, struct freeze *freeze);

/* A mark, which the local state holds too: null if it names no process. */
json_t *mark_encode(const struct mark *mark);
bool mark_decode(json_t *json, struct mark *mark);
bool mark_equal(const struct mark *a, const struct mark *b);

#endif
