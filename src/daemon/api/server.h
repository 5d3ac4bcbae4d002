/* The daemon's HTTP API, on one thread of libmicrohttpd's. */
#ifndef BOWOUT_DAEMON_API_SERVER_H
#define BOWOUT_DAEMON_API_SERVER_H

#include "daemon/daemon.h"

/* Checks the API's options: ERR_USAGE if they cannot work. Opens nothing. */
bool api_check(const struct settings *settings, struct error *err);

/* Runs a daemon's `loop` and returns its result. If --listen is set, the API is served meanwhile.
 * Its socket is opened when the loop asks, and a failure to open it is only logged. */
int api_serve_during(const struct server_choice *choice, const struct settings *settings,
                     int (*loop)(struct daemon *daemon, void *context), void *context);

#endif
