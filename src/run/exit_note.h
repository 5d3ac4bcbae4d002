/* `hook stop` and the sidecar tell `hook stopped` how the server went, in one file for each unit.
 * A note names the run of the unit, systemd's invocation id, so that an old one says nothing. */
#ifndef BOWOUT_RUN_EXIT_NOTE_H
#define BOWOUT_RUN_EXIT_NOTE_H

#include "core/request.h"

enum exit_note {
    EXIT_NOTE_NONE,
    EXIT_NOTE_STOPPED,
    EXIT_NOTE_DIED,
};

/* For a server that has gone by the end of a stop event. */
enum exit_note exit_note_for(const struct outcome *outcome);

/* `unit` may be NULL. With no `run` there is no note. */
void exit_note_leave(const char *unit, const char *run, enum exit_note note);
enum exit_note exit_note_take(const char *unit, const char *run);

#endif
