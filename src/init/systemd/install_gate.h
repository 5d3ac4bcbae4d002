/* The files of the host's gate: the unit whose stop comes first in a shutdown, and takes the turns
 * of all the host's servers. Decides and writes text; touches nothing. */
#ifndef BOWOUT_INIT_SYSTEMD_INSTALL_GATE_H
#define BOWOUT_INIT_SYSTEMD_INSTALL_GATE_H

#include "init/systemd/install_plan.h"

/* The targets that reboot, in the order of their files from INSTALL_REBOOT_LIMIT on. */
#define GATE_TARGET_COUNT 3
extern const char *const GATE_TARGETS[GATE_TARGET_COUNT];

/* The sums over the servers that use the gate. */
struct gate_needs {
    int64_t budget_ms; /* 0 if there are none */
    int64_t reboot_ms; /* may be NEVER */
};

void install_gate_add(struct gate_needs *preflight, int64_t budget_ms, int64_t reboot_ms);

/* `limits_ms` has each target's job limit without our drop-in: NEVER if it has none, and 0 if this
 * systemd lacks the target. */
void install_gate_fill(struct install_plan *plan, const struct gate_needs *preflight,
                       const int64_t limits_ms[GATE_TARGET_COUNT], const char *program);

#endif
