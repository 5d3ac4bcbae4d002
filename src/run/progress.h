/* Tells everyone what a run waits for: its own terminal and the service manager; for a stop event,
 * also other commands (hold_note.h); and once that is held, the log and whoever is logged in. */
#ifndef BOWOUT_RUN_PROGRESS_H
#define BOWOUT_RUN_PROGRESS_H

#include "core/event.h"
#include "run/hold_note.h"
#include "run/run.h"
#include "util/log.h"

/* Start it zeroed but for `watch`, which may be NULL. */
struct progress {
    const struct run_watch *watch;
    char status[LOG_LINE_MAX]; /* that the service manager was last given */
    int64_t repeat_status_at;
    int64_t promised_end; /* of the run, as the manager knows it */

    char preflight[ERROR_TEXT_MAX]; /* the last warning about the next start */
    bool was_blocked;

    struct hold_note note;
    struct state_store place;
    int64_t pass_on_at; /* when the note is next given to the caller, in a pause */

    char logged[ERROR_TEXT_MAX]; /* the wait that the last warning named */
    int64_t logged_at;
    int64_t remind_at;
    int64_t remind_after_ms;
};

/* To be called before each action, and now and then during one. The call for ACTION_FINISH takes
 * everything back. */
void progress_update(struct progress *progress, struct server *server, const struct event *event);

/* To be called in the pauses between attempts, where the caller may make calls of its own. */
void progress_pause(struct progress *progress, struct server *server, const struct event *event);

/* Has `bowout proceed` been run? */
enum permit progress_permit(const struct progress *progress);
/* Takes the note of the wait away, which tells `proceed` that it has been heard. */
void progress_drop_note(struct progress *progress, struct server *server);

/* Warns of what may keep the server from coming back, whenever that changes. */
void progress_preflight(struct progress *progress, const struct preflight_result *found,
                        const char *member);

#endif
