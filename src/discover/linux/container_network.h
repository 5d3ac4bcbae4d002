/* A container's own network, as /proc shows it. */
#ifndef BOWOUT_DISCOVER_LINUX_CONTAINER_NETWORK_H
#define BOWOUT_DISCOVER_LINUX_CONTAINER_NETWORK_H

#include <stddef.h>

/* The process's IPv4 address on a network whose gateway is this host, as a runtime's bridge is.
 * "" if it has none. On another network, such as a macvlan, the host may not reach it. */
void container_network_address(long pid, char *out, size_t size);

#endif
