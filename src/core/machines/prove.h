/* For the states that run MACHINE_PROVE to see whether the local member may stop. */
#ifndef BOWOUT_CORE_MACHINES_PROVE_H
#define BOWOUT_CORE_MACHINES_PROVE_H

#include "core/machine.h"

/* Has the probe wait for enough other voters, and for the one that we would choose to lead. */
void prove_aim(struct sequence *seq);
/* Judges that probe, and notes whether the proof has passed. */
struct verdict prove_judge(struct sequence *seq);
/* Returns BLOCKED, for a verdict that says no. */
int prove_refuse(struct sequence *seq, const struct verdict *verdict);

/* How many other voters must be caught up for it to stop as a member. */
size_t prove_voters_needed(const struct sequence *seq);
/* The same for what the run is to do, which may be to leave. */
size_t prove_voters_needed_to_go(const struct sequence *seq);
/* The voters that the last probe found fit to succeed `leader`, as successor_rank() gives them. */
size_t prove_rank(const struct sequence *seq, const char *leader, size_t ranked[VIEW_MEMBERS_MAX]);

#endif
