/* Would bowout, once installed in a unit, find a server to protect when that unit stops? */
#ifndef BOWOUT_SERVER_COVERAGE_H
#define BOWOUT_SERVER_COVERAGE_H

#include "server/server.h"

/* `server` was opened for the unit. If not, `err` is a refusal that says what would work. True also
 * where the manager cannot tell. It gives a unit that has only just started a few seconds. */
bool coverage_check(const struct server *server, struct error *err);

#endif
