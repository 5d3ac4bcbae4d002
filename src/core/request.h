/* What the sequence is asked to do, and what came of it. */
#ifndef BOWOUT_CORE_REQUEST_H
#define BOWOUT_CORE_REQUEST_H

#include "core/slot.h"

enum goal {
    GOAL_DRAIN,
    GOAL_STOP,
    GOAL_LEAVE,
    GOAL_SHUTDOWN, /* drain --cluster */
    GOAL_RESUME,
    GOAL_UNLOCK,
    GOAL_STEP_DOWN, /* only the transfer, for a drained member that leadership came back to */
    GOAL_EVICT,     /* of other members, whether or not the local server answers */
    GOAL_FREEZE,
    GOAL_THAW,
    GOAL_HANDOVER, /* from whichever member leads */
};

/* Who asks for the run. That decides what follows when a step is blocked: see core/policy.h. */
enum run_kind {
    RUN_COMMAND,
    RUN_GUARD,      /* a command within a larger job: a `guard`, FleetLock, a join's eviction */
    RUN_START,      /* the automatic resume, which has no deadline */
    RUN_STOP_EVENT, /* a stop, restart or reboot by the init system: it can wait, but not refuse */
    RUN_POWEROFF,   /* a stop event whose wait never starts afresh */
};

/* How far a drain or a stop goes. Each does all that those before it do. */
enum extent {
    EXTENT_GATE = -3, /* the turn for a shutdown, ahead of the server's own stop event */
    EXTENT_TURN,      /* the turn, ahead of a restart or of a unit's own stop commands */
    EXTENT_NO_SIGNAL, /* all but the signal, which the service manager sends */
    EXTENT_ALL,       /* 0, and so the default */
};

enum policy {
    POLICY_AUTO,
    POLICY_KEEP,
    POLICY_LEAVE,
    POLICY_LEAVE_ON_POWEROFF,
};

enum stop_signal {
    SIGNAL_TERMINATE,
    SIGNAL_INTERRUPT,
    SIGNAL_KILL,
};

#define WAIVED_ALWAYS "*"

/* What follows if the server is sure not to start again or rejoin. */
enum preflight_mode {
    PREFLIGHT_IGNORE, /* it is not looked into */
    PREFLIGHT_WARN,
    PREFLIGHT_ALLOW,  /* the same, and the stop event that follows this drain only warns too */
    PREFLIGHT_INSIST, /* a command refuses, and a stop event holds if it may */
};

/* The time that each of the site's own steps may take; 0 where it has no such step. */
struct site_times {
    int64_t before_stop_ms;
    int64_t vacate_ms;
    int64_t grace_ms;
    int64_t after_start_ms;
};

struct request {
    enum goal goal;
    const char *occasion; /* the word for it in the history and for the site's steps; static */
    enum run_kind kind;
    enum extent extent;
    bool together; /* with the host's other servers: see core/together.h */
    bool in_group; /* the slot stands for a group's places: see core/group.h */
    bool force;
    bool ignore_freeze;
    bool dry_run;
    bool maintenance;    /* drain and stop: turn it on. resume: we turned it on, so turn it off */
    bool snapshot;       /* take one before any change */
    bool promote;        /* this member joined as a learner, and a resume is to promote it */
    bool known_client;   /* the server's configuration says so, should it not answer us */
    bool evicted_before; /* by this host's record, so that `evictee` is no misspelt name */
    bool was_drained;    /* by this host's record, so that a resume ends a turn, slot or not */
    enum preflight_mode preflight;
    enum policy policy;
    enum stop_signal stop_signal; /* what the server would get if we were not there */
    size_t min_voters;
    size_t expect_voters; /* 0 for no check */
    int64_t wait_ms;
    int64_t silence_ms;      /* the whole of --wait, of which `wait_ms` may be what is left */
    int64_t hold_ms;         /* of a stop event, past its wait; may be NEVER */
    int64_t longest_wait_ms; /* unless 0, all that its manager allows for the wait and the hold */
    int64_t timeout_ms;
    int64_t kill_after_ms;
    int64_t settle_ms; /* may be SETTLE_IF_CHANGED */
    struct site_times site;
    int64_t freeze_ms; /* 0 for until the thaw */
    char to[MEMBER_NAME_MAX];
    char prefer[2 * MEMBER_NAME_MAX]; /* names or ids, with commas between them */
    char user[USER_NAME_MAX];
    char evictee[MEMBER_NAME_MAX]; /* a name or an id; "" for every member that is down. For an
                                      unlock in a group, whose place it frees. */
    char reason[SLOT_REASON_MAX];
    char run_id[SLOT_NONCE_MAX / 2]; /* random, and new for each run */
    /* Unless "", a stop event does not wait while slot_epoch() is this, or WAIVED_ALWAYS. */
    char waived[SLOT_NONCE_MAX];
    int64_t
        clock_offset_ms; /* the time of day, since 1970, less the time on the sequence's clock */
    char boot[BOOT_ID_MAX];
};

/* Does this signal make that server leave its cluster? */
bool request_signal_leaves(enum stop_signal signal, const struct identity *self);

/* Is that server to leave, by the request's goal, policy and stop signal? */
bool request_leaves(const struct request *request, const struct identity *self);

bool request_is_stop_event(const struct request *request);
/* Is it to end the server's process, itself or through whoever sends the signal? */
bool request_stops(const struct request *request);
/* Is it to send that signal itself? */
bool request_signals(const struct request *request);
/* May it go on without a step in the end? `leave` is never forced: it has nothing to go on to. */
bool request_may_skip(const struct request *request);

/* Is it to take the member out of service? */
bool request_takes_turn(const struct request *request);

int64_t request_site_ms(const struct request *request);

/* How long a stop may take once it has its turn: its budget, less the wait. */
int64_t request_allowance_ms(const struct request *request);

enum transfer {
    TRANSFER_SKIPPED,
    TRANSFER_DONE,
    TRANSFER_NOT_LEADER,
    TRANSFER_UNSUPPORTED,
    TRANSFER_FAILED,
    TRANSFER_ON_SIGNAL, /* it leads, and its stop signal makes it hand over */
};

/* Steps that were due and were not done, as bits. */
enum step {
    STEP_IDENTIFY = 1 << 0,
    STEP_SLOT = 1 << 1,
    STEP_PROOF = 1 << 2,
    STEP_TRANSFER = 1 << 3,
    STEP_MAINTENANCE = 1 << 4,
    STEP_LEAVE = 1 << 5,
    STEP_BEFORE_STOP = 1 << 6,
    STEP_AFTER_START = 1 << 7,
};
#define STEP_COUNT 8

struct outcome {
    enum exit_code exit_code;
    const char *code; /* a stable word; static */
    char why[ERROR_TEXT_MAX];
    char fix[ERROR_TEXT_MAX];     /* unless "", the next step for the operator */
    char leader[MEMBER_NAME_MAX]; /* "" if unknown */
    bool changed;
    bool took_slot; /* and it was free, or another member's, before */
    bool drained;   /* it is out of service, and a resume is due */
    bool stopped;   /* we ended the process, as opposed to finding it gone */
    bool left;
    bool killed;
    bool out_of_time; /* a stop event's wait and hold ran out, or were cut short */
    bool called_off;  /* by its caller, or because another server of the host was refused */
    enum transfer transfer;
    int64_t transfer_ms;
    int64_t queued_ms;
    unsigned skipped;
    unsigned moot; /* those of them that no stop of this member could do */
};

/* An outcome that reports nothing but this error. */
void outcome_from_error(struct outcome *outcome, const struct error *err);

#endif
