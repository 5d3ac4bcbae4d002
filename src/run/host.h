/* Drains and resumes of all the servers on this host together. */
#ifndef BOWOUT_RUN_HOST_H
#define BOWOUT_RUN_HOST_H

#include "run/run.h"
#include "server/local_servers.h"

struct host {
    struct local_servers local_servers;
    struct os_lock *locks[LOCAL_SERVERS_MAX];
    struct outcome outcomes[LOCAL_SERVERS_MAX];
    /* For the host as a whole: the first failure, else the last success. */
    struct outcome outcome;
};

/* The caller closes it, after a failure too. That ends its drain locks. */
bool host_open(const struct server_choice *choice, enum goal goal, struct host *host,
               struct error *err);
void host_close(struct host *host);

/* All or none: no leadership moves until every slot is owned, and none is kept in a wait or after a
 * refusal. `program`, for a guard, is named in the default reason. */
bool host_drain(struct host *host, const char *program);

/* What host_drain() asks of one server. */
void host_drain_request(struct server *server, const char *program, struct request *request);

/* Gives back the slots that host_drain() took, when nothing has been stopped. */
void host_give_back(struct host *host);
void host_give_back_slot(struct server *server, struct outcome *outcome);

/* Runs one goal on each server, whatever becomes of the others. A resume first waits for a server
 * that has not started. */
bool host_each(struct host *host, enum goal goal, enum run_kind kind);

#endif
