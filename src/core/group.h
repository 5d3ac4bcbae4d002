/* A group: hosts that do not vote, and take turns N at a time. Its places are one record, so one
 * compare-and-swap decides who goes. Each host sees that record as a slot, and the machines treat
 * it as they treat the voters'.
 *
 * The queue is a second record. It only spares the store a race of all hosts for each place, so an
 * entry that is lost or left behind costs time and nothing else. */
#ifndef BOWOUT_CORE_GROUP_H
#define BOWOUT_CORE_GROUP_H

#include "core/action.h"

#define GROUP_NAME_MAX 33
/* Both records must fit the store whose values are the smallest. */
#define GROUP_CONCURRENCY_MAX 20
#define GROUP_WAITING_MAX 1000
#define GROUP_HOST_ID_MAX 9
#define GROUP_HOST_NAME_MAX 64
#define GROUP_ADDRESS_MAX 64
#define GROUP_TAKERS_MAX 4

/* The latest runs of one host that have tried to take a place, the newest first. A clone has the
 * same id as its original, but it makes other runs. */
struct group_takers {
    char run_ids[GROUP_TAKERS_MAX][SLOT_NONCE_MAX / 2];
};

struct group_host {
    char id[GROUP_HOST_ID_MAX];
    char name[GROUP_HOST_NAME_MAX];
    char address[GROUP_ADDRESS_MAX]; /* "" if it is not known */
    size_t concurrency;
    struct group_takers takers;
};

struct place {
    struct slot_record record; /* its owner is a host's id */
    char address[GROUP_ADDRESS_MAX];
    size_t concurrency;
    bool out_of_turn; /* it was taken beyond the limit or in a freeze, as a slot is borrowed */
};

/* One reading of the record. Zeroed, nobody has had a turn. */
struct places {
    uint64_t revision;
    bool stale;
    char unreadable[MEMBER_WHY_MAX]; /* unless "", why */
    size_t count;
    struct place items[GROUP_CONCURRENCY_MAX + 1]; /* the oldest first */
    struct freeze freeze;
    size_t done; /* turns that have ended since the group was last idle */
    /* When it was written, and when the last turn ended: in seconds since 1970, for display only.
     */
    int64_t at;
    int64_t ended;
};

struct group_queue {
    uint64_t revision;
    size_t count;
    struct queue_entry {
        char id[GROUP_HOST_ID_MAX];
        char name[GROUP_HOST_NAME_MAX]; /* "" where the record had no room for it */
        size_t concurrency;
        bool can_cancel;
    } entries[GROUP_WAITING_MAX];
    /* A host that waits for something other than a place, and what for. */
    char blocked_id[GROUP_HOST_ID_MAX];
    char blocked_why[MEMBER_WHY_MAX];
    int64_t at;
};

/* Gives the name in lower case. ERR_USAGE if it is not one. */
bool group_check_name(const char *text, char name[GROUP_NAME_MAX], struct error *err);

void group_note_taker(struct group_takers *takers, const char *run_id);
/* Did one of these runs take that place? */
bool group_was_taken_by(const struct place *place, const struct group_takers *takers);

/* NULL if that host has none. */
const struct place *group_find_place(const struct places *places, const struct group_host *host);

/* The lowest concurrency of `own` and of the hosts that have or await a turn. */
size_t group_limit(const struct places *places, const struct group_queue *queue, size_t own);

/* Is that host still in the queue only because it has yet to leave it with its place? */
bool group_has_left_queue(const struct places *places, const struct queue_entry *entry);

/* The places as a slot. It is the host's own, under `self_id`, if it has a place. It is free if the
 * host may take one, and else the slot of a host or a freeze that is in its way. */
void group_show(const struct places *places, const struct group_queue *queue,
                const struct group_host *host, const char *self_id, struct slot *slot);

/* Carries out an ACTION_SLOT_WRITE or ACTION_SLOT_DELETE on the slot that group_show() gave. No
 * other host's place changes. */
void group_change(struct places *places, const struct group_queue *queue,
                  const struct group_host *host, const char *self_id, const struct action *action);

void group_remove_place(struct places *places, const struct place *place);

/* Carries out an ACTION_ENQUEUE or ACTION_DEQUEUE. ERR_REFUSED if the queue is full. */
bool group_change_queue(struct group_queue *queue, const struct places *places,
                        const struct group_host *host, const struct action *action,
                        struct error *err);

#endif
