/* The history as it is stored: pages of ten entries, so that a turn writes little.
 * docs/internals/slot.md describes the format, which every later release must go on reading. */
#ifndef BOWOUT_STATE_HISTORY_H
#define BOWOUT_STATE_HISTORY_H

#include <jansson.h>

#include "core/request.h"
#include "core/successor.h"
#include "util/calendar.h"

#define HISTORY_PAGE_ENTRIES 10
#define HISTORY_UNKNOWN (-1)

enum turn_result {
    TURN_OPEN, /* it has yet to end, or this is no turn, or an earlier release wrote it */
    TURN_OK,
    TURN_FAILED,    /* `cause` says how */
    TURN_RETRYING,  /* it had failed, and is open again */
    TURN_RECOVERED, /* it had failed, and has ended well */
    TURN_GAVE_UP,   /* it waited, and never began */
};

struct history_entry {
    char id[SLOT_NONCE_MAX / 2]; /* of the run that began it; "" in no entry */
    char at[CALENDAR_TEXT_MAX];
    char member[64];
    char user[USER_NAME_MAX];
    char kind[16];
    char reason[256];
    char successor[64];
    char detail[160];
    int64_t queued_ms; /* these two may be HISTORY_UNKNOWN */
    int64_t down_ms;
    unsigned skipped;
    bool forced;
    bool killed;
    enum turn_result result;
    char cause[256];
    bool ran_command;
    int exit_status; /* of that command */
    char version_before[MEMBER_VERSION_MAX];
    char version_after[MEMBER_VERSION_MAX];
    int64_t ended;              /* in seconds since 1970; 0 if it has not */
    char epoch[SLOT_NONCE_MAX]; /* of the slot in that turn; "" if it went without */
};

struct history_page {
    uint64_t number; /* counts up for as long as the cluster lives */
    struct restarted_members restarted;
    size_t count;
    struct history_entry entries[HISTORY_PAGE_ENTRIES];
};

/* NULL for TURN_OPEN. */
const char *history_result_word(enum turn_result result);

/* Did the member go out of service for it? */
bool history_is_turn(const struct history_entry *entry);

/* As `history --json` prints it, and as it is stored. The caller owns it. */
json_t *history_entry_report(const struct history_entry *entry);
/* False, and zeroed, if that is no entry. */
bool history_entry_read(const json_t *json, struct history_entry *entry);

/* Where the entry with that id is in a list; `count` if it is not. */
size_t history_find(const struct history_entry *entries, size_t count, const char *id);

/* The caller frees the text, which is NULL when memory runs out. */
char *history_page_encode(const struct history_page *page);
/* ERR_UNSUPPORTED if a newer release wrote it, and ERR_REPLY if it is damaged. */
bool history_page_decode(const char *text, size_t size, struct history_page *page,
                         struct error *err);

/* Puts that member first. */
void history_note_restart(struct restarted_members *restarted, const char *id);

#endif
