#include "os/socket.h"

#include <limits.h>
#include <string.h>
#include <winsock2.h>
#include <ws2tcpip.h>

bool os_socket_parse_ip(const char *text, struct os_address *address)
{
    bool v6 = strchr(text, ':') != NULL;
    address->family = v6 ? OS_FAMILY_IPV6 : OS_FAMILY_IPV4;
    return inet_pton(v6 ? AF_INET6 : AF_INET, text, address->ip) == 1;
}

static bool bind_to(SOCKET listener, struct os_address *address)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons((u_short)address->port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
    memcpy(&v4.sin_addr, address->ip, sizeof v4.sin_addr);
    memcpy(&v6.sin6_addr, address->ip, sizeof v6.sin6_addr);
    bool is_v6 = address->family == OS_FAMILY_IPV6;
    struct sockaddr *native = is_v6 ? (struct sockaddr *)&v6 : (struct sockaddr *)&v4;
    int size = (int)(is_v6 ? sizeof v6 : sizeof v4);
    /* Without this, another program could bind the same port and be sent our token. */
    BOOL on = TRUE;
    if (setsockopt(listener, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, (const char *)&on, sizeof on) != 0 ||
        bind(listener, native, size) != 0 || getsockname(listener, native, &size) != 0)
        return false;
    address->port = ntohs(is_v6 ? v6.sin6_port : v4.sin_port);
    return true;
}

bool os_socket_source(const char *to, char *out, size_t size)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
    struct addrinfo *address = NULL;
    struct sockaddr_storage own;
    int length = sizeof own;
    if (getaddrinfo(to, "9", &hints, &address) != 0)
        return false;
    SOCKET probe = socket(address->ai_family, SOCK_DGRAM, 0);
    bool ok = probe != INVALID_SOCKET &&
              connect(probe, address->ai_addr, (int)address->ai_addrlen) == 0 &&
              getsockname(probe, (struct sockaddr *)&own, &length) == 0 &&
              getnameinfo((struct sockaddr *)&own, length, out, (DWORD)size, NULL, 0,
                          NI_NUMERICHOST) == 0;
    if (probe != INVALID_SOCKET)
        closesocket(probe);
    freeaddrinfo(address);
    return ok;
}

bool os_socket_listen(struct os_address *address, intptr_t *handle, struct error *err)
{
    if (address->family == OS_FAMILY_UNIX)
        return error_set(err, ERR_UNSUPPORTED, "on Windows the API needs a TCP address");
    SOCKET listener =
        WSASocketW(address->family == OS_FAMILY_IPV6 ? AF_INET6 : AF_INET, SOCK_STREAM, 0, NULL, 0,
                   WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    if (listener != INVALID_SOCKET && bind_to(listener, address) &&
        listen(listener, SOMAXCONN) == 0) {
        *handle = (intptr_t)listener;
        return true;
    }
    int code = WSAGetLastError();
    if (listener != INVALID_SOCKET)
        closesocket(listener);
    if (code == WSAEADDRINUSE || code == WSAEACCES)
        return error_set(err, ERR_SYSTEM, "the address is already in use, or reserved");
    return error_set(err, ERR_SYSTEM, "socket error %d", code);
}

void os_socket_close(intptr_t handle)
{
    closesocket((SOCKET)handle);
}

/* Only memory limits handles. */
unsigned os_socket_allowance(void)
{
    return UINT_MAX;
}

/* Windows answers a reset by trying again, for about two seconds. */
int64_t os_socket_refusal_ms(void)
{
    return 2200;
}
