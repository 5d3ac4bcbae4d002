/* --snapshot FILE. */
#ifndef BOWOUT_RUN_SNAPSHOT_H
#define BOWOUT_RUN_SNAPSHOT_H

#include "backend/backend.h"

/* Streams a snapshot to `path` with progress. The file appears only once it is whole and verified,
 * with mode 0600. It fails once nothing has come for `idle_ms`. */
bool snapshot_save(struct backend *backend, const char *path, int64_t idle_ms, struct error *err);

#endif
