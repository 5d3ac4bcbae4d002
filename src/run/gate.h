/* The gates, which the service manager stops before any other unit. There a restart or reboot asks
 * the waiter (waiter.h) for its turn, while all else on the host still runs. */
#ifndef BOWOUT_RUN_GATE_H
#define BOWOUT_RUN_GATE_H

#include "run/run.h"

/* gate.c. Lets a reboot pass that gets its turn within seconds, and puts any other off. Where there
 * is no waiter, the reboot is held here. A power-off hands over and leaves by policy. */
void gate_pass(const struct server_choice *choice, struct outcome *outcome);

/* Answers a pod's preStop hook. If the kubelet is stopping its pods for a shutdown, takes the turn
 * before it answers. At any other time it answers at once and changes nothing. So the caller
 * need not prove who it is, and a pod that is only being replaced leaves no slot held. */
void gate_answer_pre_stop(const struct server_choice *choice, struct outcome *outcome);

/* gate_hold.c. Takes the turn for a shutdown in this very process, which keeps the shutdown
 * waiting, for servers that will be stopped by `deadline` whatever we do. That may be NEVER.
 * Returns what the shutdown has become: INIT_STOP_NONE if it was cancelled. */
enum init_stop_reason gate_hold(const struct server_choice *choice, enum init_stop_reason reason,
                                int64_t deadline, struct outcome *outcome);

/* For a reboot that has its turn: a container that is to leave must do so before the gate opens. */
void gate_leave_containers(const struct server_choice *choice);

/* gate_restart.c. Holds the restart of each installed server that has no turn yet, and returns at
 * once, since no unit can start meanwhile. */
void gate_hold_restarts(const struct server_choice *choice, struct outcome *outcome);

#endif
