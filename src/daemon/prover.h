/* Repeats the proof that a member is protected, and tells its cluster, its host and the metrics. */
#ifndef BOWOUT_DAEMON_PROVER_H
#define BOWOUT_DAEMON_PROVER_H

#include "check/proof.h"

/* For a server that was opened as its stop would open it. Does nothing more with a proof that is
 * undecided, so the last one grows old. */
void prover_report(struct server *server, const struct proof *proof);

/* Makes a proof, and reports it. */
enum proof_result prover_prove(struct server *server);

/* `bowout hook prove`, for the timer: does so for the server that the options name, or else for
 * each one that is installed with a hook, and writes its textfile. A sidecar and a wrapper make
 * their own proofs. False only if the servers cannot be listed. */
bool prover_run(const struct server_choice *choice, struct error *err);

#endif
