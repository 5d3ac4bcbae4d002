/* The history as it is stored: pages of ten entries, so that a turn writes little. docs/history.md
 * describes the format, which every later release must go on reading. */
#ifndef BOWOUT_STATE_HISTORY_H
#define BOWOUT_STATE_HISTORY_H

#include <jansson.h>

#include "core/request.h"
#include "core/successor.h"
#include "util/calendar.h"

#define HISTORY_PAGE_ENTRIES 10
#define HISTORY_UNKNOWN (-1)

/* The sizes keep a page under BACKEND_VALUE_MAX, even if every character needs an escape. */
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
};

struct history_page {
    uint64_t number; /* counts up for as long as the cluster lives */
    struct restarted_members restarted;
    size_t count;
    struct history_entry entries[HISTORY_PAGE_ENTRIES];
};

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
