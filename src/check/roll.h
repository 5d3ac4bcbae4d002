/* A roll: turns that follow each other because their members waited for one another. Nobody starts
 * one or keeps it. It is worked out from the slot, the members' reports and the history. */
#ifndef BOWOUT_CHECK_ROLL_H
#define BOWOUT_CHECK_ROLL_H

#include "server/server.h"
#include "state/protection.h"

/* With a free turn for this long, those that wait are not waiting for each other. */
#define ROLL_STUCK_S 30
/* Servers with much memory take some minutes to boot. */
#define ROLL_DOWN_TOO_LONG_S 900

enum roll_part {
    ROLL_DONE,
    ROLL_OWNER,
    ROLL_WAITING,
    ROLL_GAVE_UP,
};

/* Zeroed, there is none: no member owns or awaits a turn. */
struct roll {
    bool under_way;
    size_t done;
    size_t total;
    size_t listed; /* a group has too many to list them all */
    struct roll_member {
        char name[64]; /* as long as in the history */
        enum roll_part part;
    } members[VIEW_MEMBERS_MAX];   /* those that wait in the order in which they will probably go */
    const char *phase;             /* the owner's; NULL if there is none. Static. */
    bool is_resuming;              /* that phase is by the report of its resume */
    char why[PROTECTION_TEXT_MAX]; /* why the owner is not back; may be "" */
    char halted[ERROR_TEXT_MAX];   /* the cause; "" while it moves */
};

struct roll_facts {
    const struct cluster_view *view;
    const struct slot *slot;
    const struct protection *protection; /* without the waits that have died */
    const struct history_entry *entries; /* the latest, the oldest first */
    size_t entry_count;
    bool owner_healthy;
    int64_t now; /* in seconds since 1970 */
};

void roll_work_out(const struct roll_facts *facts, struct roll *roll);

/* The same with the cluster's history, which is read only while a roll is under way. If that fails,
 * `roll` is what can be told without it. */
bool roll_read(struct server *server, const struct roll_facts *facts, struct roll *roll,
               struct error *err);

/* "1 of 3 done; n2 is settling; next: n3", without the cause of a halt. */
void roll_describe(const struct roll *roll, char *out, size_t size);

/* Null if there is none. The caller owns it. */
json_t *roll_report(const struct roll *roll);

#endif
