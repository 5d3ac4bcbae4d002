/* Ends a pause in the queue as soon as the slot changes. It is only a hint: every decision rests on
 * the reading that follows, and a server that cannot be watched is polled. */
#ifndef BOWOUT_RUN_SLOT_WATCH_H
#define BOWOUT_RUN_SLOT_WATCH_H

#include "core/event.h"
#include "server/server.h"

/* Starts zeroed. */
struct slot_watch {
    struct http_call *call;
    bool polls; /* the store has no watch */
    uint64_t revision;
    int64_t earliest; /* at which the end of `call` counts, or the next poll is due */
    bool has_rung;
};

/* Before each action: keeps the watch while the sequence queues, and ends it otherwise. */
void slot_watch_follow(struct slot_watch *watch, struct server *server, const struct event *event);

/* As net_sleep(), but it ends early, with `rang` set, if the slot may have changed. */
bool slot_watch_sleep(struct slot_watch *watch, const struct server *server, int64_t until,
                      bool *rang, struct error *err);

#endif
