#include "os/textfile.h"

#include <stdlib.h>
#include <string.h>
#include <winsock2.h>
#include <ws2tcpip.h>

bool os_utf16_to_text(const void *data, size_t size, bool big_endian, char *out, size_t *length,
                      struct error *err)
{
    wchar_t *wide = malloc(size + sizeof *wide);
    if (!wide)
        return error_set(err, ERR_SYSTEM, "out of memory");
    if (big_endian)
        _swab((char *)data, (char *)wide, (int)size);
    else
        memcpy(wide, data, size);
    int count = (int)(size / sizeof *wide);
    *length = (size_t)WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, count, out,
                                          (int)*length, NULL, NULL);
    text_wipe(wide, size);
    free(wide);
    return (size % sizeof *wide == 0 && (*length > 0 || count == 0)) ||
           error_set(err, ERR_USAGE, "its UTF-16 is cut short or damaged");
}

bool os_ip_to_text(const void *ip, size_t size, char *out, size_t out_size)
{
    return (size == 4 || size == 16) &&
           inet_ntop(size == 4 ? AF_INET : AF_INET6, ip, out, out_size);
}
