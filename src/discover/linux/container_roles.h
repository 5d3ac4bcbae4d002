/* The parts that processes play around a container. */
#ifndef BOWOUT_DISCOVER_LINUX_CONTAINER_ROLES_H
#define BOWOUT_DISCOVER_LINUX_CONTAINER_ROLES_H

#include "os/inspect.h"

/* How many processes may stand between two that belong together. */
#define ROLE_GENERATIONS_MAX 8

enum role {
    ROLE_NONE,
    ROLE_SHELL,
    ROLE_INIT, /* a small one, that starts a single program and reaps orphans */
    /* Only a process of root's, from a program that root installed, is one of these. */
    ROLE_CONMON,
    ROLE_SHIM,
    ROLE_DOCKER,
    ROLE_PODMAN,
    ROLE_CTR,
};

/* Goes by the file that it runs, since a process can give itself any name. `facts` may be NULL;
 * else the caller frees it. */
enum role role_of(long pid, struct os_facts *facts);

/* The value of a flag, given as `NAME VALUE` or `NAME=VALUE`; NULL if it has none. */
const char *role_flag(const struct os_facts *facts, const char *name);

#endif
