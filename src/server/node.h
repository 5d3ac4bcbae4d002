/* A Kubernetes node whose etcd is a static pod. `install` is given the unit that runs the kubelet,
 * and wherever that unit is named it stands for the pod. */
#ifndef BOWOUT_SERVER_NODE_H
#define BOWOUT_SERVER_NODE_H

#include "discover/kubelet.h"
#include "server/server.h"

struct node_kind {
    const char *unit;
    const char *manifest;
    bool rewrites_manifest; /* at each start, so that nothing can be added to it */
};

/* NULL for any other unit, and for NULL. */
const struct node_kind *node_kind(const char *unit);

/* That of the unit which is installed here, or else runs here; NULL if none does. */
const struct node_kind *node_kind_here(const struct sources *sources);

/* NULL if `install` has set up no such unit. */
const struct installation *node_installation(const struct sources *sources);

/* Is the server an etcd that the kubelet runs? */
bool node_runs(struct server *server);

/* For `install`, whose server was opened by such a unit: has the node a pod to protect, though it
 * may be down just now? Fails if the node has an etcd that this install would leave unprotected. */
bool node_has_pod(struct server *server, const struct node_kind *kind, bool *has,
                  struct error *err);

/* Fails with ERR_UNSUPPORTED if no kubelet here stops its pods in a shutdown. */
bool node_read_shutdown(const struct node_kind *kind, struct kubelet_shutdown *shutdown,
                        struct error *err);

#endif
