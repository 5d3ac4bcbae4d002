/* The loop of `run` and `daemon`. One thread does everything here: the automatic resume, the work
 * that the API asks for, and keeping leadership off a drained member. A stop request or the
 * server's exit ends any of that at once. */
#ifndef BOWOUT_DAEMON_DAEMON_H
#define BOWOUT_DAEMON_DAEMON_H

#include "daemon/daemon_board.h"
#include "daemon/metrics.h"
#include "run/stop_event.h"

struct daemon {
    struct server_choice choice;
    struct settings settings; /* as they were at the start; each opening has its own */
    struct board *board;
    /* Unless NULL, opens the API's socket. It is called now and then until it succeeds. */
    bool (*listen)(void *context);
    void *listen_context;
    int64_t listen_at;

    struct os_process *process; /* NULL while its process is not known */
    bool trusted;               /* it is the server beyond doubt: our child, or the unit's */
    int64_t ready_by;           /* when to tell the manager that we are up; NEVER once it is told */

    struct {
        int64_t at; /* NEVER unless one is due */
        int64_t due_since;
        char complaint[ERROR_TEXT_MAX]; /* the last that was logged */
    } resume;
    int64_t tend_at;
    int64_t seek_at; /* without its process: when to see whether the server has restarted */
    int64_t step_down_at;
    int64_t prove_at;

    /* Of daemon_look.c. */
    struct server *watcher; /* only reads; kept open so that a look needs no discovery */
    int64_t watcher_since;
    char endpoint[ENDPOINT_URL_MAX]; /* these two are where the server was last found */
    struct state_store store;
    char member_id[MEMBER_ID_MAX]; /* of its last answer */
    struct daemon_report report;
    struct status next_status;
    int64_t fresh_until;
    int64_t textfile_at;
};

/* NULL when out of memory. What the two point to must outlive it. */
struct daemon *daemon_new(const struct server_choice *choice, const struct settings *settings);
void daemon_free(struct daemon *daemon);

/* The server has started, or is about to: the automatic resume is due. The daemon takes over the
 * handle, which must be the server's beyond doubt. With NULL, the options say where to find it. */
void daemon_expect(struct daemon *daemon, struct os_process *process);

/* Has a stop request come, or has the server's process exited? `context` is the daemon. */
bool daemon_must_end(void *context);

/* Works until daemon_must_end() or the deadline. */
void daemon_serve(struct daemon *daemon, int64_t deadline);

/* The server as it is now, whatever its trouble. The caller closes it. */
struct server *daemon_find_server(struct daemon *daemon, struct error *err);

/* The same for a call. NULL if it cannot be called. */
struct server *daemon_open_server(struct daemon *daemon, struct error *err);

/* Stops the loop's other work, runs the event, and logs its failure if it fails. */
void daemon_stop_event(struct daemon *daemon, const struct stop_event *event,
                       struct outcome *outcome);

/* daemon_look.c: the report that the API serves. */

/* The server, for calls that only read. It stays the daemon's. */
struct server *daemon_watcher(struct daemon *daemon, struct error *err);

/* Closes the watcher, and lets the next look ask the server whatever the cache holds. */
void daemon_forget_view(struct daemon *daemon);

/* Rereads the local state, which commands in other processes change. */
void daemon_reload_state(struct daemon *daemon);

/* Before work during which the API serves the last report, which may be older than a drain. */
void daemon_renew_view(struct daemon *daemon);

/* Answers the looks that wait, and writes the textfile when that is due. A status is reused for
 * `cache_ms`. */
void daemon_look(struct daemon *daemon, int64_t cache_ms);

/* The metrics of a report whose sighting is `age_ms` old. Any thread may call it. */
void daemon_metrics_source(const struct daemon_report *report, int64_t age_ms,
                           struct metrics_source *source);

/* daemon_sidecar.c: `bowout daemon`. Returns the exit code. */
int daemon_accompany(struct daemon *daemon, void *unused);

/* hook.c: what an init system runs around a server that it starts and stops itself. */

/* What hook_stopped() fails with. Not 1: SuccessExitStatus=1 covers ExecStopPost= too. */
#define HOOK_EXIT_SERVER_FAILED 70

/* The stop event. Returns when the server has gone, or cannot be stopped from here. A container is
 * left for its unit to stop. */
void hook_stop(const struct server_choice *choice, struct outcome *outcome);

/* The same up to the signal, before the unit's own stop commands. `hook stop` follows those. */
void hook_drain(const struct server_choice *choice, struct outcome *outcome);

/* After the server's exit: false if its status 1 was a failure, not its answer to a stop. */
bool hook_stopped(const struct settings *settings);

/* The automatic resume. Returns when it is done, the server has gone, or we are told to stop. */
bool hook_started(const struct server_choice *choice, struct error *err);

/* supervise.c: `bowout run`: the daemon as the server's parent. */

struct supervised {
    char *const *argv;
    char *const *extra_env; /* as in struct os_spawn */
};

/* Starts a struct supervised, and returns once it is gone: 0 if we stopped it on request, and
 * otherwise its own status. 126 or 127, as from a shell, if it cannot be started. */
int supervise(struct daemon *daemon, void *supervised);

/* api/server.c: the daemon's HTTP API, on one thread of libmicrohttpd's. */

/* Checks the API's options: ERR_USAGE if they cannot work. Opens nothing. */
bool api_check(const struct settings *settings, struct error *err);

/* Runs a daemon's `loop` and returns its result. If --listen is set, the API is served meanwhile.
 * Its socket is opened when the loop asks, and a failure to open it is only logged. */
int api_serve_during(const struct server_choice *choice, const struct settings *settings,
                     int (*loop)(struct daemon *daemon, void *context), void *context);

#endif
