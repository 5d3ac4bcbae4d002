#include "os/textfile.h"

#include <arpa/inet.h>
#include <errno.h>
#include <iconv.h>
#include <string.h>

bool os_utf16_to_text(const void *data, size_t size, bool big_endian, char *out, size_t *length,
                      struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)converter == -1)
        return error_set(err, ERR_SYSTEM, "this system's iconv cannot read UTF-16: %s",
                         strerror(errno));
    char *in = (char *)data; /* iconv() does not write to it */
    size_t room = *length;
    bool ok = iconv(converter, &in, &size, &out, &room) != (size_t)-1;
    iconv_close(converter);
    *length -= room;
    return ok || error_set(err, ERR_USAGE, "its UTF-16 is cut short or damaged");
}

bool os_ip_to_text(const void *ip, size_t size, char *out, size_t out_size)
{
    return (size == 4 || size == 16) &&
           inet_ntop(size == 4 ? AF_INET : AF_INET6, ip, out, (socklen_t)out_size);
}
