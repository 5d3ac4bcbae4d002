/* What joining needs beyond the table of operations. `backend` must be of BACKEND_ETCD. */
#ifndef BOWOUT_BACKEND_ETCD_MEMBERSHIP_H
#define BOWOUT_BACKEND_ETCD_MEMBERSHIP_H

#include "backend/backend.h"
#include "backend/etcd/reply.h"

/* The backend's `view`, but a named peer that is slow gets a second to show a split. */
bool etcd_view_patiently(struct backend *backend, int64_t deadline, struct cluster_view *view,
                         struct error *err);

/* The member list, as of a barrier made now. It is valid until the backend's next operation. */
const struct etcd_raft_config *etcd_current_raft_config(struct backend *backend, int64_t deadline,
                                                        struct error *err);

/* Asks for a learner at these URLs, which commas separate. ERR_UNAVAILABLE if that is turned down
 * for now. After any error it may have been added all the same: read the list. */
bool etcd_add_learner(struct backend *backend, int64_t deadline, const char *peer_urls,
                      struct error *err);

#endif
