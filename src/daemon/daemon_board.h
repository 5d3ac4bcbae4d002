/* All that the daemon's loop and its API's thread share: a report to read, and tickets that ask
 * the loop for work. No call here waits for the other thread to do anything. */
#ifndef BOWOUT_DAEMON_DAEMON_BOARD_H
#define BOWOUT_DAEMON_DAEMON_BOARD_H

#include "check/status.h"
#include "run/hold_note.h"

enum activity {
    ACTIVITY_STARTING, /* from the server's start to the end of the automatic resume */
    ACTIVITY_IDLE,
    ACTIVITY_DRAINING,
    ACTIVITY_RESUMING,
    ACTIVITY_STOPPING,
};

const char *board_activity_word(enum activity activity);

enum sighting {
    SIGHTING_NONE,       /* the server has not been asked yet */
    SIGHTING_NO_CLUSTER, /* --backend none: there is nothing to ask */
    SIGHTING_FAILED,     /* `trouble` says why */
    SIGHTING_STATUS,
};

/* How far the daemon's own drain or stop event has come. */
enum progress {
    PROGRESS_NONE,
    PROGRESS_QUEUED, /* the member goes on serving */
    PROGRESS_WITHDRAWN,
};

struct daemon_report {
    enum activity activity;
    enum progress progress;
    enum sighting sighting;
    int64_t sighted_at; /* on os_clock_ms() */
    struct status status;
    struct error trouble;
    struct local_state state;
    char proof_problem[ERROR_TEXT_MAX];
    struct hold_note waiting; /* our own stop event, or a hook's */
};

enum job_kind {
    JOB_LOOK, /* bring the report up to date */
    JOB_DRAIN,
    JOB_RESUME,
};

struct job {
    enum job_kind kind;
    bool fleetlock; /* a resume then ends only a drain that has the same reason */
    bool force;
    bool dry_run;
    int64_t wait_ms; /* -1 for the default */
    char reason[SLOT_REASON_MAX];
    char to[MEMBER_NAME_MAX];
    char group[MEMBER_NAME_MAX]; /* that a FleetLock client has named; "" for its default */
};

/* The submitter owns it, and keeps it alive from `park` to `wake`. Both are called with the board
 * locked, so that `wake` never comes first. */
struct ticket {
    struct job job;
    struct outcome outcome; /* of a drain or resume, once it is answered */
    void (*park)(struct ticket *ticket);
    void (*wake)(struct ticket *ticket);
    struct ticket *next;
};

struct board;

struct board *board_new(void); /* NULL when out of memory */
void board_free(struct board *board);

/* For the API's thread. */

/* True if the ticket was parked. Otherwise it is answered already: a look by the report as it
 * stands, since the loop must not be disturbed, and other work by a refusal. */
bool board_submit(struct board *board, struct ticket *ticket);
void board_read(struct board *board, struct daemon_report *report);

/* For the loop. */

/* While it drains or stops, no look waits. Once it stops, it does so for good, and work that was
 * asked for is refused. */
void board_set_activity(struct board *board, enum activity activity);

/* Replaces the report, but for its activity. */
void board_publish(struct board *board, const struct daemon_report *report);

bool board_has_looks(struct board *board);

/* Hands over the looks that wait now, to be answered by a report that is made after this call. */
struct ticket *board_take_looks(struct board *board);
void board_answer_looks(struct board *board, struct ticket *looks);

/* Copies the drain or resume that waits, if one does. It waits until board_answer_job(). */
bool board_peek_job(struct board *board, struct job *job);
void board_answer_job(struct board *board, const struct outcome *outcome);

#endif
