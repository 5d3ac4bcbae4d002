/* What a run leaves in the local state. A failure to write it is a warning, no more. */
#ifndef BOWOUT_RUN_NOTES_H
#define BOWOUT_RUN_NOTES_H

#include "core/event.h"
#include "server/server.h"

/* Noted before it is turned on and after it is turned off, so that a crash cannot hide it. */
void notes_maintenance(struct server *server, bool on);

/* Noted before the first change, so that a run that is killed leaves the server known. */
void notes_met(struct server *server, const struct event *event);

/* Noted at once, since the server now exits by itself, and its wrapper must know why. */
void notes_left(struct server *server, const struct event *event);

/* Tells the stop event that our signal is about to cause that its work has been done. */
void notes_prepared(struct server *server, const struct event *event);

void notes_site(struct server *server, const struct site_progress *progress);
void notes_local_history(struct server *server, const struct local_history *local_history);

/* `local history` is NULL if the run has not touched it. */
void notes_outcome(struct server *server, const struct event *event,
                   const struct local_history *local_history);

#endif
