/* Runs the sequence of src/core against one real server. Commands, hooks, the daemon and the
 * Windows service all come through here. */
#ifndef BOWOUT_SERVER_SERVER_H
#define BOWOUT_SERVER_SERVER_H

#include "os/manager.h"
#include "server/target.h"
#include "state/state.h"

struct server {
    const struct settings *settings;
    struct target target;
    struct net *net;
    struct backend *backend;    /* NULL for --backend none, or if there is only a process */
    struct error trouble;       /* for a supervised server, why there is no backend */
    struct os_process *process; /* NULL if none was named, or it is gone */
    bool owns_process;
    bool is_wrapper;     /* the process is a `bowout run`, and the server its child */
    struct os_unit unit; /* who would revive the process; looked up for commands only */
    struct state_store store;
    struct local_state state;
    struct endpoint routes[2 * VIEW_MEMBERS_MAX];
    size_t route_count;
    bool read_only; /* writes no local state */

    /* A run is interrupted by each stop request (os/events.h) past this count, which it then
     * raises. It starts at 0; for a stop event, set it to the count that announced the event. */
    unsigned stops_seen;
    /* If set, it is asked at each wake-up, and a yes interrupts a run that is no stop event. */
    bool (*cancelled)(void *context);
    void *cancelled_context;
    bool uninterruptible; /* the action in hand must finish */
    bool in_stop_event;
};

/* Resolves the target and makes no call. `settings` must outlive the agent. */
struct server *server_open(const struct settings *settings, struct error *err);

/* The same for a process that is the server beyond doubt: our child, or the manager's main process.
 * The handle stays the caller's. If the target cannot be resolved this still succeeds, with the
 * cause in agent->trouble, so that a stop event can stop the process. Discovery reads the running
 * process, so open an agent when it is needed rather than right after the spawn. */
struct server *server_open_for(const struct settings *settings, struct os_process *process,
                               struct error *err);

void server_close(struct server *server);

/* The deadline for one call that starts now. */
int64_t server_call_deadline(const struct server *server);

/* Asks the endpoint who it is, and checks that the target's process, if it has one, is that
 * server: ERR_REFUSED if it is not. */
bool server_identify(struct server *server, int64_t deadline, struct identity *self,
                     struct error *err);

/* Is another member's address known, from --peers or from the local state? */
bool server_has_peers(const struct server *server);

/* Reads and decodes the slot. With no leader it may be one member's stale copy, marked as such. */
bool server_peek_slot(struct server *server, int64_t deadline, struct slot *slot,
                      struct error *err);
/* The same for a decision: a stale copy is ERR_UNAVAILABLE. */
bool server_read_slot(struct server *server, int64_t deadline, struct slot *slot,
                      struct error *err);

#endif
