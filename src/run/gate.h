/* The host's one turn at the front of a reboot, while all else on it still runs. */
#ifndef BOWOUT_RUN_GATE_H
#define BOWOUT_RUN_GATE_H

#include "run/run.h"

/* Takes the turn of each installed server that runs, in the order that every host keeps, and then
 * hands their leaderships over. It stops nothing: each server's own stop event follows, and finds
 * the slot its own. Anything but a reboot passes at once, unless a server is a pod. */
void gate_pass(const struct server_choice *choice, struct outcome *outcome);

/* Answers a pod's preStop hook. If the kubelet is stopping its pods for a shutdown, does the gate's
 * work before it answers. At any other time it answers at once and changes nothing. So the caller
 * need not prove who it is, and a pod that is only being replaced leaves no slot held. */
void gate_answer_pre_stop(const struct server_choice *choice, struct outcome *outcome);

#endif
