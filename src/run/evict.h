/* Removes members that are down, through one that is up. */
#ifndef BOWOUT_RUN_EVICT_H
#define BOWOUT_RUN_EVICT_H

#include "run/run.h"

/* `member` is a name or an id; NULL for all that are down. It goes by the server's settings, logs
 * each decision, and leaves the report of a failure to the caller. */
void evict_run(struct server *server, const char *member, struct outcome *outcome);

#endif
