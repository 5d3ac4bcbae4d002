/* What a run leaves in the local state. A failure to write it is a warning, no more. */
#ifndef BOWOUT_RUN_MEMORY_H
#define BOWOUT_RUN_MEMORY_H

#include "core/sequence.h"
#include "run/run.h"

/* Noted before it is turned on and after it is turned off, so that a crash cannot hide it. */
void memory_note_maintenance(struct server *server, bool on);

/* Noted at once, since the server now exits by itself, and its wrapper must know why. */
void memory_note_left(struct server *server, const struct sequence *seq);

/* Tells the stop event that our signal is about to cause that its work has been done. */
void memory_note_prepared(struct server *server, const struct sequence *seq);

void memory_note_outcome(struct server *server, const struct sequence *seq);
/* Noted before the removal, so that a repeat after a crash is known for one. */
void memory_note_eviction(const struct server *server, const char *id, const char *name);
bool memory_was_evicted(const struct server *server, const char *name_or_id);

#endif
