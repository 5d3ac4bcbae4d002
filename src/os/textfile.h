/* Text files as people save them. */
#ifndef BOWOUT_OS_TEXTFILE_H
#define BOWOUT_OS_TEXTFILE_H

#include "util/buffer.h"
#include "util/error.h"

#define TEXTFILE_MAX ((size_t)4 << 20)

/* Turns bytes into text with no byte-order mark, no zero byte and '\n' for every line end. After
 * the mark of UTF-16 they are converted to UTF-8; any others are taken as they are. `out` is
 * overwritten; the caller frees it, after a failure too. `name` is for messages. */
bool textfile_decode(const void *data, size_t size, const char *name, struct buffer *out,
                     struct error *err);

/* The same for a file of up to TEXTFILE_MAX bytes. */
bool textfile_read(const char *path, struct buffer *out, struct error *err);

/* The one line of a file that holds a password or token. No message repeats any of it. */
bool textfile_read_secret(const char *path, char *out, size_t size, struct error *err);

/* The same for text that has been read, which it alters. */
bool textfile_take_secret(struct buffer *text, const char *path, char *out, size_t size,
                          struct error *err);

/* Bytes that the system's own library turns into UTF-8. */

/* `*length` is the room in `out`, and becomes what was used of it; no terminator is added. Three
 * bytes for every two are enough. ERR_USAGE if the data is malformed. */
bool os_utf16_to_text(const void *data, size_t size, bool big_endian, char *out, size_t *length,
                      struct error *err);

/* An address of 4 or 16 bytes, in the short form that people write. False for any other size. */
bool os_ip_to_text(const void *ip, size_t size, char *out, size_t out_size);

#endif
