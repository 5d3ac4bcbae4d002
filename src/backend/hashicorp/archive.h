/* Checks a snapshot of Consul, Nomad or Vault as it streams by, in constant memory. It is a gzipped
 * tar file of meta.json, state.bin, and SHA256SUMS, which covers the other two. */
#ifndef BOWOUT_BACKEND_HASHICORP_ARCHIVE_H
#define BOWOUT_BACKEND_HASHICORP_ARCHIVE_H

#include "util/error.h"

struct archive;

struct archive *archive_new(struct error *err);
void archive_free(struct archive *archive);

/* Takes the next bytes, in pieces of any size. ERR_REPLY as soon as they are plainly wrong. */
bool archive_feed(struct archive *archive, const void *data, size_t size, struct error *err);

/* After the last bytes: is it whole, and does every checksum match? */
bool archive_verify(const struct archive *archive, struct error *err);

#endif
