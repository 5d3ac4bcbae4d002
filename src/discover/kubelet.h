/* The kubelet's graceful shutdown, and how it would treat etcd's static pod. The kubelet has logind
 * delay a shutdown, and stops the pods meanwhile, before systemd stops any unit. A pod's preStop
 * hook can call us first. */
#ifndef BOWOUT_DISCOVER_KUBELET_H
#define BOWOUT_DISCOVER_KUBELET_H

#include "discover/source.h"
#include "init/init.h"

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

/* The kubelet that would delay a shutdown, or does; 0 if there is none, or no telling. */
long kubelet_delayer(void);

/* What is being delayed; INIT_STOP_NONE if nothing is. Before systemd 251, logind does not say
 * which kind of shutdown it is, and it counts as a reboot. */
enum init_stop_reason kubelet_delayed(void);

/* Where the kubelet asks logind for a longer limit on delays. A file with a later name beats it. */
#define KUBELET_LOGIND_FILE "/etc/systemd/logind.conf.d/99-kubelet.conf"

struct kubelet_delay {
    int64_t requested_ms; /* in that file; 0 if there is none */
    int64_t allowed_ms;   /* logind's InhibitDelayMaxSec=, or NEVER */
};

/* False if logind cannot be asked. */
bool kubelet_read_delay(struct kubelet_delay *delay);

/* Does this node keep the logs of a pod of that deployment, in any namespace? */
bool kubelet_has_run(const char *deployment);

/* A call is an HTTP request, and nothing in it matters. Standard input is the listening socket or,
 * in the units of release 0.2.0, one connection. The first function waits briefly for a call. In a
 * shutdown, further calls are taken in the background. The second function answers them all. */
void kubelet_take_call(void);
void kubelet_answer_call(void);

#endif
