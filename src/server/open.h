/* Which server is meant, and what is known of it. Every command, hook and daemon asks here, and
 * nowhere else: for one server with server_open(), and for all of a host's with local_servers.h.
 *
 * In order: find the process or unit, identify the product, merge its section of bowout.conf and
 * the options that `install` was given, load the credentials, and open the member's state. */
#ifndef BOWOUT_SERVER_OPEN_H
#define BOWOUT_SERVER_OPEN_H

#include "server/server.h"

/* The settings as far as they can be told before the server has been looked for. */
void server_settings(const struct server_choice *choice, struct settings *settings);

/* Sends the server no request. NULL only if memory or descriptors run out. */
struct server *server_open(const struct server_choice *choice, struct error *err);
void server_close(struct server *server);

/* The rider beside a server for which server_has_rider() holds. The caller closes it. */
struct server *server_open_rider(const struct server *server, struct error *err);

/* For a run that waits, before each new attempt after a failure. Reads again the credentials, their
 * settings in bowout.conf, the server's own files and the local state, and opens the backend anew,
 * which drops any login. So `backend` is replaced, and server_ask() is the next call. `trouble` is
 * cleared once its cause is gone. The process stays the same, and the log stays quiet. */
void server_reread(struct server *server);

/* Looks for it again, as after a restart, and takes up the result if that is any better. */
void server_follow(struct server *server);

/* coverage.c: would bowout, once installed in a unit, find a server to protect when that unit
 * stops? */

/* `server` was opened for the unit. If not, `err` is a refusal that says what would work. True also
 * where the manager cannot tell. It gives a unit that has only just started a few seconds. */
bool coverage_check(const struct server *server, struct error *err);

#endif
