/* The answer to a pod's preStop hook. */
#ifndef BOWOUT_RUN_PRE_STOP_H
#define BOWOUT_RUN_PRE_STOP_H

#include "run/run.h"

/* If the kubelet is stopping its pods for a shutdown, does the gate's work before it answers. At
 * any other time it answers at once and changes nothing. So the caller need not prove who it is,
 * and a pod that is only being replaced leaves no slot held. */
void pre_stop_answer(const struct server_choice *choice, struct outcome *outcome);

#endif
