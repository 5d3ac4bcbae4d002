/* A look at a group that writes nothing. */
#ifndef BOWOUT_CHECK_GROUP_STATUS_H
#define BOWOUT_CHECK_GROUP_STATUS_H

#include "check/roll.h"

/* Zeroed, the server is in no group. */
struct group_status {
    char name[GROUP_NAME_MAX];
    size_t limit;
    size_t waiting;
    size_t owner_count;
    struct group_owner {
        struct slot_record record;
        char address[GROUP_ADDRESS_MAX];
        char stuck[PROTECTION_TEXT_MAX]; /* unless "", why its turn is not going to end by itself */
    } owners[GROUP_CONCURRENCY_MAX + 1];
};

struct group_facts {
    const struct places *places;
    const struct group_queue *queue;
    size_t limit;
    const struct history_entry *entries; /* the oldest first */
    size_t entry_count;
    int64_t now; /* in seconds since 1970 */
};

/* Fills all but the name. */
void group_status_work_out(const struct group_facts *facts, struct group_status *status,
                           struct roll *roll);

/* The same after group_read(), with the group's history. If that cannot be read, the results are
 * what can be told without it. */
bool group_status_read(struct server *server, struct group_status *status, struct roll *roll,
                       struct error *err);

/* Null outside a group. The caller owns it. */
json_t *group_status_report(const struct group_status *status);

#endif
