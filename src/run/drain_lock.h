/* Drains of one member run one at a time, however each of them names it. */
#ifndef BOWOUT_RUN_DRAIN_LOCK_H
#define BOWOUT_RUN_DRAIN_LOCK_H

#include "server/open.h"

/* Waits up to request->wait_ms, and takes the time spent off it. NULL, with the refusal in
 * `outcome`, if it cannot be had. The caller calls os_lock_release(). */
struct os_lock *drain_lock_take(struct server *server, struct request *request,
                                struct outcome *outcome);

#endif
