/* A stop event that waits says so in a file, for `status`, the metrics and `proceed`.
 *
 * Root's notes are in the system's run-time folder, and any other account's in its state folder.
 * `proceed` renames a note, and its writer takes that as leave to go. So no process is signalled,
 * a full disk is no obstacle, and only root or the stop event's own account can do it. */
#ifndef BOWOUT_RUN_HOLD_NOTE_H
#define BOWOUT_RUN_HOLD_NOTE_H

#include <jansson.h>

#include "server/local_servers.h"

#define HOLD_NOTES_MAX (2 * LOCAL_SERVERS_MAX)

enum permit {
    PERMIT_NONE,
    PERMIT_SERVER, /* the wait for this server is to end */
    PERMIT_HOST,   /* and so are those that the same process has yet to begin */
};

/* All zero where nothing waits. */
struct hold_note {
    struct mark writer;
    char server[TARGET_NAME_MAX];
    char member[MEMBER_NAME_MAX];
    char member_id[MEMBER_ID_MAX];
    char endpoint[ENDPOINT_URL_MAX];
    char reason[SLOT_REASON_MAX];
    char waiting_for[ERROR_TEXT_MAX];
    char since[SLOT_SINCE_MAX]; /* when the wait began */
    int64_t until;              /* os_clock_ms(), or NEVER */
    bool held;                  /* it has outlasted --wait */
    bool can_cancel;
    bool put_off;
};

/* For the writer. The first write chooses `place`, which starts zeroed. */
bool hold_note_write(const struct server *server, const struct hold_note *note,
                     struct state_store *place, struct error *err);
enum permit hold_note_permit(const struct state_store *place);
void hold_note_remove(struct state_store *place);

/* For readers. Start it zeroed. It is too large for the stack. */
struct hold_notes {
    size_t count;
    struct hold_note notes[HOLD_NOTES_MAX];
    struct state_store places[HOLD_NOTES_MAX];
};

/* Adds those of living writers in the run-time folder and, unless NULL, in the store's. */
void hold_notes_gather(struct hold_notes *found, const struct state_store *store);

bool hold_note_is_about(const struct hold_note *note, const struct server *server);

/* The note on one member, by its id or else its endpoint. */
void hold_note_find(const struct state_store *store, const char *id, const char *endpoint,
                    struct hold_note *note);
void hold_note_of(const struct server *server, struct hold_note *note);

/* Who gave leave; "" if that is not known. */
void hold_note_giver(const struct state_store *place, char user[USER_NAME_MAX]);

/* Succeeds too if leave has been given already, or the wait is over. */
bool hold_note_give_permit(const struct state_store *place, enum permit permit, struct error *err);

/* "the stop of n1 is held (reboot by the init system), waiting for our turn: ..." */
void hold_note_describe(const struct hold_note *note, char *out, size_t size);
/* What a person can do about it. */
const char *hold_note_advice(const struct hold_note *note);

/* As `status --json` has it: null where nothing waits. The caller owns it. */
json_t *hold_note_report(const struct hold_note *note);

#endif
