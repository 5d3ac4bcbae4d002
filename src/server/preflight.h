/* Will the server come back, once it is stopped? */
#ifndef BOWOUT_SERVER_PREFLIGHT_H
#define BOWOUT_SERVER_PREFLIGHT_H

#include "core/action.h"
#include "discover/preflight.h"
#include "server/server.h"

/* Looks afresh at all that its next start needs. Finds nothing for a server that does not run. */
void server_preflight(struct server *server, struct preflight *preflight);

/* Zeroed, it is for the restart of one member among others. */
struct preflight_cache {
    bool reboots;
    bool alone; /* no other member is known, whom a new cluster would leave out */
    struct preflight_result result;
    int64_t stale_at;
};

/* The same as the sequence is told of it, for the server and those that go down after it. */
const struct preflight_result *server_preflight_result(struct server *server, bool stop_event,
                                                       struct preflight_cache *cache);

#endif
