/* Bytes that the system's own library turns into UTF-8. */
#ifndef BOWOUT_OS_TO_TEXT_H
#define BOWOUT_OS_TO_TEXT_H

#include "util/error.h"

/* `*length` is the room in `out`, and becomes what was used of it; no terminator is added. Three
 * bytes for every two are enough. ERR_USAGE if the data is malformed. */
bool os_utf16_to_text(const void *data, size_t size, bool big_endian, char *out, size_t *length,
                      struct error *err);

/* An address of 4 or 16 bytes, in the short form that people write. False for any other size. */
bool os_ip_to_text(const void *ip, size_t size, char *out, size_t out_size);

#endif
