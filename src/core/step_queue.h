/* Step 2: wait for the slot, and take it. */
#ifndef BOWOUT_CORE_STEP_QUEUE_H
#define BOWOUT_CORE_STEP_QUEUE_H

#include "core/action.h"
#include "core/timer.h"

struct queue_step {
    struct timer trouble; /* the cluster does not serve us */
    struct timer vacancy; /* the slot is free */
    bool met_owner;
    bool met_leave;    /* and have not listed the members since it ended */
    size_t met_voters; /* in the last slot that we met, unless it was a leave */
    size_t owner_count;
    char owners[VIEW_MEMBERS_MAX][MEMBER_ID_MAX]; /* whom we have waited for */
    uint64_t watched_revision;
    int64_t watched_since;
    int64_t watched_ms; /* when the last barrier was asked for */
    int64_t next_probe;
    unsigned overtime_changes;
    enum takeover takeover;
};

/* Goes to the back of the queue, after the slot was lost. */
void queue_rejoin(struct sequence *seq);
/* Has the slot been seen in another's hands? */
bool queue_has_met_owner(const struct sequence *seq);

/* For the steps that a stop event goes through from the queue. */
/* The cluster did not serve us: waits that out, or goes on as best it can. */
void queue_meet_trouble(struct sequence *seq, const struct error *error);
void queue_end_trouble(struct sequence *seq);
/* Takes the slot as last seen, and keeps its record to give it back. */
void queue_take_on_loan(struct sequence *seq);
void queue_go_without_slot(struct sequence *seq, const char *why);

step_handler queue_on_read, queue_on_owner_barrier, queue_on_owner_probe, queue_on_return,
    queue_on_take;

#endif
