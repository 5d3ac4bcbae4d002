/* How a kubelet's graceful shutdown would treat etcd's static pod. */
#ifndef BOWOUT_DISCOVER_KUBELET_H
#define BOWOUT_DISCOVER_KUBELET_H

#include "discover/source.h"

struct kubelet_shutdown {
    char manifest[OS_PATH_MAX];
    bool has_hook;      /* a preStop hook that calls bowout */
    int64_t pod_ms;     /* the pod's terminationGracePeriodSeconds */
    int64_t kubelet_ms; /* what the kubelet allows pods of its priority */
};

/* `kubelet` is what that was started with. `manifest` is for one that does not say where its static
 * pods are. */
bool kubelet_read_shutdown(const struct source *kubelet, const char *manifest,
                           struct kubelet_shutdown *shutdown, struct error *err);

/* The same from the kubelet's configuration and the manifest, once parsed. */
bool kubelet_judge_shutdown(const struct values *config, const struct values *pod,
                            struct kubelet_shutdown *shutdown, struct error *err);

#endif
