/* The cluster's records of history and protection. A failure to write one changes no outcome.
 * Only the intended size bears on a decision, and a stop event that cannot read that waits.
 *
 * A reading fails with ERR_REPLY if the record is damaged or oversized, and the next write replaces
 * such a record. One of a newer format is ERR_UNSUPPORTED, and is left alone. */
#ifndef BOWOUT_SERVER_RECORDS_H
#define BOWOUT_SERVER_RECORDS_H

#include "server/server.h"
#include "state/protection.h"

#define RECORDS_HISTORY_MAX 100
#define RECORDS_OLD_PAGES (RECORDS_HISTORY_MAX / HISTORY_PAGE_ENTRIES)

/* It is too large for the stack. */
struct history {
    size_t count;
    struct history_entry entries[RECORDS_HISTORY_MAX]; /* the oldest first */
    size_t unreadable_count;
    char unreadable[RECORDS_OLD_PAGES + 1][MEMBER_WHY_MAX];
    bool stale; /* from one member's own copy, since the cluster has no leader */
};

/* The deadline for a write that starts now, and that nobody has asked for. */
int64_t records_deadline(const struct server *server);

/* Fails only if the cluster does not serve us. */
bool records_read_history(struct server *server, struct history *history, struct error *err);
/* The same for the two newest pages. */
bool records_read_recent(struct server *server, struct history *history, struct error *err);
bool records_read_restarted(struct server *server, int64_t deadline,
                            struct restarted_members *restarted, struct error *err);
/* Adds the entry, or replaces the one with its id. `restarted_id`, unless "", is whose turn it is.
 */
bool records_add_history(struct server *server, int64_t deadline, const struct history_entry *entry,
                         const char *restarted_id, struct error *err);

bool records_read_protection(struct server *server, int64_t deadline, struct protection *protection,
                             struct error *err);
/* `change` may be called several times. Nothing is written if it changes nothing. */
typedef void protection_change(struct protection *protection, const void *context);
bool records_change_protection(struct server *server, int64_t deadline, protection_change *change,
                               const void *context, struct error *err);

/* The same reading, with the time of each member's latest proof as `confirmed`. */
bool records_read_proofs(struct server *server, struct protection *protection, struct error *err);

/* Would a store that is left alone grow with each write? Then a proof that only repeats the last is
 * not written, and records_renew_proof() stands for it. */
bool records_keep_old_values(const struct server *server);
/* `entry` is as it is stored. */
bool records_renew_proof(struct server *server, int64_t deadline,
                         const struct protection_entry *entry, struct error *err);

/* Deletes the history and the record of protection. Adds to `removed` how many keys there were. */
bool records_purge(struct server *server, size_t *removed, struct error *err);

#endif
