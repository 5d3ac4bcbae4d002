#include "os/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <stddef.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "os/linux/linux.h"

#define SOCKET_TYPE (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

union native_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

bool os_socket_parse_ip(const char *text, struct os_address *address)
{
    bool v6 = strchr(text, ':') != NULL;
    address->family = v6 ? OS_FAMILY_IPV6 : OS_FAMILY_IPV4;
    return inet_pton(v6 ? AF_INET6 : AF_INET, text, address->ip) == 1;
}

static socklen_t to_native(const struct os_address *address, union native_address *native)
{
    memset(native, 0, sizeof *native);
    if (address->family == OS_FAMILY_UNIX) {
        native->local.sun_family = AF_UNIX;
        text_copy(native->local.sun_path, sizeof native->local.sun_path, address->path);
        return sizeof native->local;
    }
    if (address->family == OS_FAMILY_IPV6) {
        native->v6.sin6_family = AF_INET6;
        native->v6.sin6_port = htons((uint16_t)address->port);
        memcpy(&native->v6.sin6_addr, address->ip, sizeof native->v6.sin6_addr);
        return sizeof native->v6;
    }
    native->v4.sin_family = AF_INET;
    native->v4.sin_port = htons((uint16_t)address->port);
    memcpy(&native->v4.sin_addr, address->ip, sizeof native->v4.sin_addr);
    return sizeof native->v4;
}

/* A socket file outlives a process that was killed. */
static void remove_if_abandoned(const union native_address *native)
{
    struct stat file;
    if (lstat(native->local.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return;
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (probe < 0)
        return;
    if (connect(probe, &native->any, sizeof native->local) != 0 && errno == ECONNREFUSED)
        unlink(native->local.sun_path);
    close(probe);
}

static bool bind_to(int descriptor, struct os_address *address, union native_address *native,
                    socklen_t size)
{
    if (address->family == OS_FAMILY_UNIX) {
        remove_if_abandoned(native);
        /* Nobody can connect before listen(), so the mode is never too wide. */
        return bind(descriptor, &native->any, size) == 0 && chmod(address->path, 0660) == 0;
    }
    int on = 1;
    if (setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(descriptor, &native->any, size) != 0 ||
        getsockname(descriptor, &native->any, &size) != 0)
        return false;
    address->port =
        ntohs(address->family == OS_FAMILY_IPV6 ? native->v6.sin6_port : native->v4.sin_port);
    return true;
}

bool os_socket_source(const char *to, char *out, size_t size)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
    struct addrinfo *address = NULL;
    struct sockaddr_storage own;
    socklen_t length = sizeof own;
    if (getaddrinfo(to, "9", &hints, &address) != 0)
        return false;
    int probe = socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool ok = probe >= 0 && connect(probe, address->ai_addr, address->ai_addrlen) == 0 &&
              getsockname(probe, (struct sockaddr *)&own, &length) == 0 &&
              getnameinfo((struct sockaddr *)&own, length, out, (socklen_t)size, NULL, 0,
                          NI_NUMERICHOST) == 0;
    if (probe >= 0)
        close(probe);
    freeaddrinfo(address);
    return ok;
}

bool os_socket_listen(struct os_address *address, intptr_t *handle, struct error *err)
{
    union native_address native;
    socklen_t size = to_native(address, &native);
    int descriptor = socket(native.any.sa_family, SOCKET_TYPE, 0);
    if (descriptor >= 0 && bind_to(descriptor, address, &native, size) &&
        listen(descriptor, SOMAXCONN) == 0) {
        *handle = descriptor;
        return true;
    }
    error_set(err, ERR_SYSTEM, "%s", strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return false;
}

void os_socket_close(intptr_t handle)
{
    close((int)handle);
}

unsigned os_socket_allowance(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < UINT_MAX
               ? (unsigned)limit.rlim_cur
               : UINT_MAX;
}

int64_t os_socket_refusal_ms(void)
{
    return 0;
}

void linux_send_datagram(const char *name, const char *message)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || !strchr("/@", name[0]) ||
        !text_copy(address.sun_path, sizeof address.sun_path, name))
        return;
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return;
    (void)sendto(descriptor, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name)));
    close(descriptor);
}
