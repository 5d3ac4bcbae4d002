/* The files that a Kubernetes node needs beside the gate, since its etcd is a pod and no unit.
 * Writes text; touches nothing. */
#ifndef BOWOUT_INIT_SYSTEMD_INSTALL_POD_H
#define BOWOUT_INIT_SYSTEMD_INSTALL_POD_H

#include "init/systemd/install_plan.h"

/* Gives them their paths, which are named for the plan's service. */
void install_pod_name(struct install_plan *plan);

/* `sandbox` is the lines that confine a unit of ours. */
void install_pod_fill(struct install_plan *plan, const char *program, const char *sandbox);

#endif
