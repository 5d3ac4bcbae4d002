/* The `bowout run` that a server is the child of. */
#ifndef BOWOUT_SERVER_WRAPPER_H
#define BOWOUT_SERVER_WRAPPER_H

#include "os/file.h"

struct wrapper {
    os_account account;
    char state_dir[OS_PATH_MAX]; /* "" unless it has one of its own */
};

/* False unless the process is one. Its folder is the process's own word, and so is to be used
 * with its account's rights alone. */
bool wrapper_find(long pid, struct wrapper *wrapper);

#endif
