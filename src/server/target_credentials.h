/* The part of target_resolve() that finds what we log in with. */
#ifndef BOWOUT_SERVER_TARGET_CREDENTIALS_H
#define BOWOUT_SERVER_TARGET_CREDENTIALS_H

#include "server/target.h"

/* Adds the peers and the credentials to a target that has its product and endpoint. Each value
 * comes from our own options, else the product's variables, else the server's configuration. After
 * a failure it has those that could be had. */
bool target_complete(const struct settings *settings, const struct profile *profile,
                     struct target *target, struct error *err);

/* Loads its credentials again without the server's configuration. What that gave stays. */
bool target_reload(const struct settings *settings, struct target *target, struct error *err);

/* Sends the target another way, where the route's TLS files stand for the server's configuration.
 * `origin` says where it came from. */
bool target_take_route(const struct settings *settings, const struct server_route *route,
                       const char *origin, struct target *target, struct error *err);

/* The way that it goes now. False if a path is too long for a route. */
bool target_route(const struct target *target, struct server_route *route);

#endif
