/* The kubelet's graceful shutdown. It has logind delay a shutdown, and stops the pods meanwhile,
 * before systemd stops any unit. A pod's preStop hook can call us first. */
#ifndef BOWOUT_OS_KUBELET_H
#define BOWOUT_OS_KUBELET_H

#include "os/manager.h"

/* Where `install` has systemd take that call. */
#define OS_KUBELET_HOOK_HOST "127.0.0.1"
#define OS_KUBELET_HOOK_PORT "2378"

/* The kubelet that would delay a shutdown, or does; 0 if there is none, or no telling. */
long os_kubelet_delayer(void);

/* What is being delayed; OS_STOP_NONE if nothing is. Before systemd 251, logind does not say which
 * kind of shutdown it is, and it counts as a reboot. */
enum os_stop_reason os_kubelet_delayed(void);

/* The call is an HTTP request on standard input. Nothing in it matters. */
void os_kubelet_take_call(void);
void os_kubelet_answer_call(void);

#endif
