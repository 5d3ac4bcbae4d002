/* What each member's bowout has told the cluster about itself. docs/internals/slot.md describes the
 * format, which every later release must go on reading. */
#ifndef BOWOUT_STATE_PROTECTION_H
#define BOWOUT_STATE_PROTECTION_H

#include "core/event.h"
#include "init/install.h"

/* As an entry has them. */
extern const char *const PHASE_WORDS[PHASE_AFTER_START + 1];

/* A proof counts for two periods, so that one which comes late does no harm. */
#define PROOF_EVERY_S INSTALL_PROOF_EVERY_S
#define PROOF_LIFE_S (2 * PROOF_EVERY_S)

#define PROTECTION_TEXT_MAX 256

/* Times are in seconds since 1970, by that member's clock, and 0 where there is none. */
struct protection_entry {
    char id[MEMBER_ID_MAX];
    char set_up[16]; /* "hook", "sidecar", "wrapper", "pod" or "service"; "" if there is none */
    char version[MEMBER_VERSION_MAX];
    int64_t confirmed; /* the time of its last proof or, without one, of its report */
    bool proved;       /* that proof has passed */
    char problem[PROTECTION_TEXT_MAX]; /* unless "", why it has failed */
    int64_t waiting_since;
    int64_t waiting_until; /* a wait that is not renewed by then has died with its run */
    char occasion[16];     /* of that wait */
    /* How far its resume has come, in the turn with that epoch; "" for none. */
    char phase[16];
    char epoch[SLOT_NONCE_MAX];
    char why[PROTECTION_TEXT_MAX]; /* what that wait or that resume waits for; may be "" */
};

/* The last `cancel --all`. Zeroed, there has been none. */
struct protection_cancel {
    char id[SLOT_NONCE_MAX / 2]; /* new with each */
    char user[USER_NAME_MAX];
    int64_t at;
};

struct protection {
    struct intended_size size;
    struct protection_cancel cancel;
    size_t count;
    struct protection_entry entries[VIEW_MEMBERS_MAX];
};

/* NULL if that member has said nothing. */
const struct protection_entry *protection_find(const struct protection *protection, const char *id);

/* Is the member protected at `now`, in seconds since 1970? If not, `why` says so in a few words.
 * `entry` may be NULL. */
bool protection_holds(const struct protection_entry *entry, int64_t now, char why[ERROR_TEXT_MAX]);

/* Its entry, or a new one. If the record is full, that replaces the one confirmed longest ago. */
struct protection_entry *protection_enter(struct protection *protection, const char *id);

/* Drops the entries that say nothing, and unless the view is empty those of members that it lacks.
 */
void protection_prune(struct protection *protection, const struct cluster_view *view);

/* The caller frees the text, which is NULL when memory runs out. */
char *protection_encode(const struct protection *protection);
/* ERR_UNSUPPORTED if a newer release wrote it, and ERR_REPLY if it is damaged. */
bool protection_decode(const char *text, size_t size, struct protection *protection,
                       struct error *err);

#endif
