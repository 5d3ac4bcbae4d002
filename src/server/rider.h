/* What --group makes of a server. A client agent keeps the group's records in its own cluster. All
 * else that takes a place is a rider: a unit that is no server, a host with only an --endpoint, or
 * the second self of a voter. A rider has a process and a local state of its own, and calls the
 * cluster through its `carrier`. */
#ifndef BOWOUT_SERVER_RIDER_H
#define BOWOUT_SERVER_RIDER_H

#include "server/server.h"

/* Has the search led to a server of this host, whether or not that runs? */
bool rider_is_on_a_server(struct server *server);

/* The choice by which its carrier is opened. It points into the server. */
struct server_choice rider_choose_carrier(struct server *server);

/* Drops all that a search has found but the process. The server has its carrier, and no backend of
 * its own. */
void rider_mount(struct server *server);

/* Takes up the carrier's backend and trouble, after anything that may have replaced them. */
void rider_follow_carrier(struct server *server);

#endif
