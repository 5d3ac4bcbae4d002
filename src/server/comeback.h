/* Will the server come back, once it is stopped? */
#ifndef BOWOUT_SERVER_COMEBACK_H
#define BOWOUT_SERVER_COMEBACK_H

#include "core/action.h"
#include "discover/needs.h"
#include "server/server.h"

/* Looks afresh at all that its next start needs. Finds nothing for a server that does not run. */
void server_needs(struct server *server, struct needs *needs);

/* Start it zeroed. */
struct lookout {
    struct obstacle obstacle;
    int64_t stale_at;
};

/* The same as the sequence is told of it, for the server and those that go down after it. */
const struct obstacle *server_obstacle(struct server *server, bool stop_event,
                                       struct lookout *lookout);

#endif
