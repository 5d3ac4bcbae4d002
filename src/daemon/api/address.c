#include "daemon/api/route.h"

#include <string.h>

static const char *after(const char *text, const char *prefix)
{
    return text_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

static bool parse_path(const char *path, struct os_address *address, struct error *err)
{
    address->family = OS_FAMILY_UNIX;
    if (!path[0] || !text_copy(address->path, sizeof address->path, path))
        return error_set(err, ERR_USAGE, "the path of a unix socket takes 1 to %d bytes",
                         OS_SOCKET_PATH_MAX - 1);
    return true;
}

static bool parse_host(const char *text, size_t length, struct os_address *address)
{
    char host[64];
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    if (!text_copy_n(host, sizeof host, text + bracketed, bracketed ? length - 2 : length))
        return false;
    if (length == 0)
        return os_socket_parse_ip("0.0.0.0", address);
    return os_socket_parse_ip(text_equal(host, "localhost") ? "127.0.0.1" : host, address) &&
           bracketed == (address->family == OS_FAMILY_IPV6);
}

bool api_address_parse(const char *text, struct os_address *address, struct error *err)
{
    *address = (struct os_address){0};
    if (text[0] == '/' || text_starts_with(text, "unix:"))
        return parse_path(after(after(text, "unix://"), "unix:"), address, err);
    text = after(text, "http://");
    const char *colon = strrchr(text, ':');
    uint64_t port = 0;
    if (!colon || !parse_host(text, (size_t)(colon - text), address))
        return error_set(err, ERR_USAGE,
                         "expected a numeric address and port, such as 127.0.0.1:9479 or "
                         "[::1]:9479, or unix:PATH");
    if (!text_to_u64(colon + 1, 10, &port) || port > UINT16_MAX)
        return error_set(err, ERR_USAGE, "the port must be a number up to 65535");
    address->port = (unsigned)port;
    return true;
}

bool api_address_is_local(const struct os_address *address)
{
    static const unsigned char LOOPBACK_V6[16] = {[15] = 1};
    if (address->family == OS_FAMILY_IPV6)
        return memcmp(address->ip, LOOPBACK_V6, sizeof LOOPBACK_V6) == 0;
    return address->family == OS_FAMILY_UNIX || address->ip[0] == 127;
}
