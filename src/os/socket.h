/* The socket that the daemon's API listens on, and what the system's sockets allow. */
#ifndef BOWOUT_OS_SOCKET_H
#define BOWOUT_OS_SOCKET_H

#include "util/error.h"

#define OS_SOCKET_PATH_MAX 108

enum os_family {
    OS_FAMILY_IPV4,
    OS_FAMILY_IPV6,
    OS_FAMILY_UNIX,
};

struct os_address {
    enum os_family family;
    unsigned char ip[16]; /* in network order */
    unsigned port;
    char path[OS_SOCKET_PATH_MAX];
};

/* Sets `family` and `ip` from a numeric address. No name is looked up. */
bool os_socket_parse_ip(const char *text, struct os_address *address);

/* The address of ours from which this machine would call a numeric address. Only its routing table
 * is asked, and nothing is sent. False for a name, or if there is no route. */
bool os_socket_source(const char *to, char *out, size_t size);

/* Opens a listening socket that children do not inherit. Port 0 is replaced by the one that the
 * system chose. A unix socket gets mode 0660, and replaces only a socket that nobody listens on. */
bool os_socket_listen(struct os_address *address, intptr_t *handle, struct error *err);

/* How many files and sockets this process may have open at once. */
unsigned os_socket_allowance(void);

/* How much longer than a round trip the system may take to report a refused connection. */
int64_t os_socket_refusal_ms(void);

void os_socket_close(intptr_t handle);

#endif
