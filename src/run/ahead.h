/* The one way in which a host takes the turn for the servers that are about to stop, ahead of their
 * own stop events. It stops nothing: each of those follows, finds the slot its own, and proves
 * quorum again. */
#ifndef BOWOUT_RUN_AHEAD_H
#define BOWOUT_RUN_AHEAD_H

#include "run/run.h"
#include "run/turn_record.h"

struct ahead {
    struct local_servers local_servers;
    size_t count;
    struct server *servers[LOCAL_SERVERS_MAX];
    struct request requests[LOCAL_SERVERS_MAX];
    struct outcome outcomes[LOCAL_SERVERS_MAX];
};

/* Opens the installed servers that run: with NULL all of them, and otherwise those whose restart
 * waits in that record. The caller closes it. */
void ahead_open(struct ahead *ahead, const struct server_choice *choice,
                struct turn_record *restarts);
void ahead_close(struct ahead *ahead);

/* Fills the requests, which the caller may then adjust. */
void ahead_prepare(struct ahead *ahead, enum init_stop_reason reason);

/* False if `watch` has called it off, and everything is as it was. */
bool ahead_run(struct ahead *ahead, struct run_watch *watch);

/* Gives each server that has its turn a pass in the record. */
void ahead_admit(const struct ahead *ahead, struct turn_record *record);

#endif
