/* The one way in for a stop that the init system asks for: by a hook, a signal to the wrapper or
 * the sidecar, or a control to a Windows service. */
#ifndef BOWOUT_RUN_STOP_EVENT_H
#define BOWOUT_RUN_STOP_EVENT_H

#include "run/run.h"

struct stop_event {
    enum init_stop_reason reason;
    const char *unit;               /* of which the manager gave that reason; NULL for our own */
    const enum os_signal *received; /* the signal that a wrapper got; else NULL */
    bool no_signal; /* a sidecar's: the manager signals the server once we have exited */
    bool ahead;     /* it only takes the turn, and the server's own event follows */
};

/* Does all that can be done, whatever the server's trouble, and within its manager's limit. If
 * the reason changes during a hold, it goes on by the new one. */
void stop_event_run(struct server *server, const struct stop_event *event, struct outcome *outcome);

/* The first half of that, for a caller that adjusts the request and runs it. */
void stop_event_prepare(struct server *server, const struct stop_event *event,
                        struct request *request);

/* How long one may take with these settings, if it does not hold: wait + timeout + kill-after,
 * and the limits of the site's steps. */
int64_t stop_event_budget_ms(const struct settings *settings);

/* Shrinks one to fit a service manager's limit: `wait` first. 0 means no limit. A hold must fit
 * too, unless the manager `extends` its limit when asked. */
void stop_event_fit(struct request *request, int64_t limit_ms, bool extends);

/* exit_note.c: `hook stop` and the sidecar tell `hook stopped` how the server went, in one file for
 * each unit. A note names the run of the unit, systemd's invocation id, so that an old one says
 * nothing. */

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
