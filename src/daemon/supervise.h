/* `bowout run`: the daemon as the server's parent. */
#ifndef BOWOUT_DAEMON_SUPERVISE_H
#define BOWOUT_DAEMON_SUPERVISE_H

#include "daemon/daemon.h"

struct supervised {
    char *const *argv;
    char *const *extra_env; /* as in struct os_spawn */
};

/* Starts a struct supervised, and returns once it is gone: 0 if we stopped it on request, and
 * otherwise its own status. 126 or 127, as from a shell, if it cannot be started. */
int supervise(struct daemon *daemon, void *supervised);

#endif
