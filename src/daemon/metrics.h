/* Metrics for /metrics and --textfile, in Prometheus's format. docs/monitoring.md lists them. */
#ifndef BOWOUT_DAEMON_METRICS_H
#define BOWOUT_DAEMON_METRICS_H

#include "check/status.h"
#include "run/hold_note.h"

#define METRICS_TEXT_MAX ((size_t)128 << 10)

struct metrics_source {
    const struct local_state *state;
    const struct hold_note *waiting;
    const char *proof_problem;   /* why this host's last proof failed; NULL or "" if it did not */
    const struct status *status; /* NULL if there is none */
    bool unreachable;            /* there is none because the server could not be asked */
    int64_t status_age_ms;
    int64_t now;          /* seconds since 1970 */
    const char *endpoint; /* unless NULL, a label of every sample */
};

bool metrics_render(const struct metrics_source *source, struct buffer *out);

/* Is this member drained, by what is known here or by the slot? `status` may be NULL. */
bool metrics_drained(const struct local_state *state, const struct status *status);

/* Replaces a file in one step. A failure is only logged. */
void metrics_write_file(const char *path, const struct metrics_source *source);

/* Replaces the file that --textfile names, if it names one: with the local counters, and with the
 * cluster's gauges too if there is a `status`. Calls no server. A failure is only logged. */
void metrics_write_textfile(struct server *server, const struct status *status);

/* The same, after a look at the cluster. */
void metrics_refresh_textfile(struct server *server);

/* The same, as a server_choice's on_wait. It looks at the cluster itself if it `may_call`. */
void metrics_on_wait(void *unused, struct server *server, const struct hold_note *note,
                     bool may_call);

#endif
