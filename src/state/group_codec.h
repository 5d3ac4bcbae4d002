/* A group's two records as they are stored. docs/internals/slot.md describes the formats, which
 * every later release must go on reading. */
#ifndef BOWOUT_STATE_GROUP_CODEC_H
#define BOWOUT_STATE_GROUP_CODEC_H

#include "core/group.h"

/* The caller frees each text, which is NULL when memory runs out. */
char *places_encode(const struct places *places);
char *group_queue_encode(const struct group_queue *queue);

/* Each fills a zeroed struct but for its revision. Places that cannot be read say why. */
void places_decode(const char *text, size_t size, struct places *places);
/* A queue that is damaged reads as empty, since its hosts join it again. */
void group_queue_decode(const char *text, size_t size, struct group_queue *queue);

#endif
