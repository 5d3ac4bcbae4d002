/* Is the process that we were given the server that answers at the endpoint? */
#ifndef BOWOUT_SERVER_OWNERSHIP_H
#define BOWOUT_SERVER_OWNERSHIP_H

#include "core/action.h"
#include "server/server.h"

/* Judges the server's process; `answered` says whether the endpoint has just identified itself.
 * False, with ERR_REFUSED, if the endpoint must not be acted on: it is not that process's although
 * the process is ours beyond doubt, or it may be another host's. */
bool ownership_judge(struct server *server, bool answered, struct process_report *report,
                     struct error *err);

/* For a process that is the server, finds out how and whether it can be stopped. */
void ownership_find_manager(struct server *server, struct process_report *report);

/* What names the process with that pid; empty if there is none. */
struct mark ownership_mark_of(long pid);

/* Does the process that this names still run here? */
bool ownership_mark_runs(const struct mark *mark);

/* Has a command on this host taken this server, which may have exited, out of the cluster? */
bool ownership_made_to_leave(const struct state_store *store, const struct os_process *process);

/* Removes the target's pidfile, unless it has come to name a new process. */
void ownership_remove_pidfile(const struct server *server);

#endif
