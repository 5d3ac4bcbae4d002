/* The kernel's tables of listening TCP sockets. */
#ifndef BOWOUT_OS_LINUX_INSPECT_SOCKETS_H
#define BOWOUT_OS_LINUX_INSPECT_SOCKETS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct linux_listener {
    struct in6_addr address; /* an IPv4 address is mapped */
    unsigned port;
    uint64_t inode;
};

/* Calls `visit` for each listener in a table such as /proc/self/net/tcp6. */
bool linux_listeners_read(const char *table,
                          void (*visit)(void *context, const struct linux_listener *listener),
                          void *context);

#endif
