/* What an etcd user needs, which differs by patch release. No I/O. */
#ifndef BOWOUT_BACKEND_ETCD_RIGHTS_H
#define BOWOUT_BACKEND_ETCD_RIGHTS_H

#include "util/buffer.h"

/* Is a transfer for the role root alone? So it is on any release that we do not know. */
bool etcd_transfer_needs_root(const char *version);

/* Appends the commands that give `user` the least that bowout needs. With no user it is the
 * CommonName of `cert`, and with neither, a new one. */
void etcd_write_role(struct buffer *out, const char *user, const char *cert, bool root);

#endif
