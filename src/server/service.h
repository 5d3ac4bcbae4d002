/* Is a server that has caught up of any use, and is it the one that was last seen to be? */
#ifndef BOWOUT_SERVER_SERVICE_H
#define BOWOUT_SERVER_SERVICE_H

#include "server/server.h"

/* Succeeds if the local server serves a request by itself, and its peers can dial it. `self` is its
 * entry in `view`. */
bool service_check(struct server *server, const struct cluster_view *view,
                   const struct member *self, int64_t deadline, struct error *err);

/* Brings server->setup up to date with the process that runs now. Each process is read once. */
void service_read_setup(struct server *server);

/* Has its program or configuration changed since it last completed a turn, or since it was first
 * seen? True too if that cannot be told of a process that is in sight. */
bool service_has_changed(const struct server *server, const struct identity *self);

/* Makes `setup` what later processes are compared with. */
void service_accept_setup(struct local_state *state, const struct setup_record *setup);

#endif
