/* Drains of one member run one at a time, however each of them names it. */
#ifndef BOWOUT_RUN_DRAIN_LOCK_H
#define BOWOUT_RUN_DRAIN_LOCK_H

#include "server/open.h"

/* Start it zeroed. */
struct drain_lock {
    struct os_lock *held;
};

/* Waits up to request->wait_ms, and takes the time spent off it. False, with the refusal in
 * `outcome`, if it cannot be had. The caller releases it either way. */
bool drain_lock_take(struct server *server, struct request *request, struct drain_lock *lock,
                     struct outcome *outcome);
void drain_lock_release(struct drain_lock *lock);

#endif
