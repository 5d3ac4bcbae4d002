/* Gets a call to a member that can serve it, and logs in when that is needed. Errors name the
 * server. The caller ends the call, whatever came of it. */
#ifndef BOWOUT_BACKEND_ETCD_ROUTE_H
#define BOWOUT_BACKEND_ETCD_ROUTE_H

#include "backend/etcd/call.h"

/* Asks the cluster: through etcd->route, which moves to another member if that one cannot serve
 * the call or stays silent. */
bool etcd_ask(struct etcd *etcd, struct etcd_call *call, int64_t deadline, struct error *err);

/* Asks this server and no other. */
bool etcd_ask_at(struct etcd *etcd, const struct endpoint *endpoint, struct etcd_call *call,
                 int64_t deadline, struct error *err);

/* With no endpoint, these ask the cluster. */
bool etcd_status_at(struct etcd *etcd, const struct endpoint *endpoint, int64_t deadline,
                    struct etcd_status *status, struct error *err);
bool etcd_raft_config_at(struct etcd *etcd, const struct endpoint *endpoint, int64_t deadline,
                         struct etcd_raft_config *raft_config, struct error *err);

/* Moves the route to a voter that has a leader and is not `avoid`. It stays if none is found. */
bool etcd_route_around(struct etcd *etcd, uint64_t avoid, int64_t deadline);

/* Logs in, unless there is no user, no need, or a token already. */
bool etcd_login(struct etcd *etcd, int64_t deadline, struct error *err);

/* Might a new login cure how this call failed? If so, forgets the old one. */
bool etcd_should_login(struct etcd *etcd, const struct etcd_call *failed);

#endif
