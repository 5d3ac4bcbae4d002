/* All that a run knows. It is for src/core: a caller uses sequence.h, and an observer event.h. */
#ifndef BOWOUT_CORE_STATE_H
#define BOWOUT_CORE_STATE_H

#include "core/event.h"
#include "core/evict.h"
#include "core/timer.h"
#include "util/log.h"

#define MACHINE_DEPTH_MAX 4

/* Is told each decision and its reason. `say` may be NULL. */
struct narrator {
    void (*say)(void *context, enum log_level level, const char *line);
    void *context;
};

/* Why a step cannot be done. */
enum cause {
    CAUSE_CLUSTER,   /* a call on the cluster has failed; it is 0, and so the default */
    CAUSE_SERVER,    /* the local server does not say who it is */
    CAUSE_TURN,      /* it is not our turn */
    CAUSE_HOST,      /* another server of this host is blocked */
    CAUSE_QUORUM,    /* the proof has failed */
    CAUSE_SUCCESSOR, /* the proof has failed under the leader that we chose */
    CAUSE_TRANSFER,  /* nobody has taken leadership over */
    CAUSE_SITE_STEP,
    CAUSE_NO_RETURN, /* the server is sure not to come back */
    CAUSE_NOT_BACK,  /* a resume's member */
    CAUSE_TOO_FEW,   /* the cluster is meant to have one or two voters, so no proof can pass */
    CAUSE_OPTIONAL,  /* no quorum rests on this step */
    CAUSE_TIDYING,   /* the outcome is settled, and this step only tidies up */
    CAUSE_FINAL,     /* no run goes on from here */
    CAUSE_COUNT,
};

struct block {
    enum cause cause;
    struct error error;
    bool passing; /* the same step may well succeed in a moment */
    /* For a refusal. */
    const char *code;                /* NULL for the error's own */
    char doing[2 * MEMBER_NAME_MAX]; /* unless "", it goes before the error's text */
    char fix[ERROR_TEXT_MAX];
};

/* The run's time. */
struct budget {
    int64_t wait_end;      /* of the wait and the hold together, or of a resume */
    int64_t phase_end;     /* no call on the cluster goes past this */
    int64_t hard_end;      /* nor, in a stop event, past this */
    int64_t overtime_from; /* if later than `wait_end`, `hard_end` is counted from this */
    int64_t changed_hands;
    bool permitted; /* a person has said that it need not wait */
    unsigned interrupts;
};

/* What the failure policy goes by. */
struct evidence {
    struct timer trouble; /* one step is blocked, for one cause */
    const struct machine *trouble_in;
    int trouble_at;
    enum cause trouble_cause;
    bool retrying;
    struct timer first[CAUSE_COUNT]; /* since the first wait for each cause */
    struct timer silent;             /* the server answers on no port */
    struct timer leaderless;
    bool had_leader;
    size_t most_voters;
    struct intended_size intended;
};

/* The run's dealings with the slot. */
struct turn {
    struct slot seen;   /* the last reading, or our own last write */
    struct slot before; /* what that write replaced */
    bool current;       /* no write has failed since */
    bool wrote;         /* the last update changed it */
    bool owned;
    bool asked;     /* a write to take it was sent, so there may be something to put back */
    bool confirmed; /* and we know that one arrived */
    unsigned writes;
    char epoch[SLOT_NONCE_MAX]; /* under which we own it */
    char sent[SLOT_NONCE_MAX];  /* the nonce of our last write */
    struct slot_record entered; /* what another run of this member had written */
    size_t owner_count;
    char owners[VIEW_MEMBERS_MAX][MEMBER_ID_MAX]; /* whom we have waited for */
    char last_turn[SLOT_NONCE_MAX];               /* the last epoch that was counted as a turn */
};

/* Steps that are never reported as skipped. */
#define STEP_GRACE (1U << STEP_COUNT)
#define STEP_PREFLIGHT (2U << STEP_COUNT)
#define STEPS_ON_CLUSTER (STEP_SLOT | STEP_PROOF | STEP_TRANSFER)
#define STEPS_OF_SITE (STEP_BEFORE_STOP | STEP_GRACE)

/* Each attempt starts with this zeroed. */
struct attempt {
    unsigned due; /* the steps that are still to be done */
    bool identified;
    bool bypassed; /* it goes straight to the signal */
    bool guessed;  /* `self` is only the member that advertises our endpoint */
    bool borrows;
    bool host_proved;   /* it is past STAGE_PROVED */
    bool renewed_again; /* after a long stay at STAGE_READY */
    struct {
        bool probed;
        bool passed;
        char leader[MEMBER_ID_MAX]; /* under whom it did */
    } proof;
    struct {
        size_t tries;
        int64_t began;
        bool moved;
        struct error failure;
    } transfer;
    struct {
        bool pending;       /* it is removed after the signal */
        bool removed;       /* by this run */
        struct error doubt; /* why the servers were not seen to hear a client agent leave */
    } leave;
    struct {
        enum stop_signal signal;
        bool signalled;
        bool gone;
        int64_t began; /* when it was given cause to exit */
        int64_t until; /* when the wait for its exit ends */
    } stop;
};

/* What has to be put back if the server is not to go after all. */
struct changes {
    bool kept; /* the server may yet go down, so nothing is put back */
    bool site_steps;
    bool withdrawn;
    bool maintenance;
    bool in_force;              /* one of them could not be put back */
    bool marked_leave;          /* it was we who made the slot a `leave` */
    char unfit[ERROR_TEXT_MAX]; /* unless "", why our successor must not go on leading */
};

struct wait {
    size_t sealed; /* how many members were, when it last waited */
    enum cause cause;
    enum error_kind kind;
    char why[ERROR_TEXT_MAX]; /* completes "waiting for"; "" unless it waits */
    int64_t until;            /* of the pause */
    bool has_begun;
    bool doubted;    /* an attempt has failed with the slot, so the next is tried without it */
    unsigned losses; /* of the slot, to others */
    unsigned unfit_successors;
    int64_t step_down_at;      /* no sooner; NEVER once that is done */
    struct error interruption; /* that ends the run, once everything has been put back */
};

struct queue {
    bool has_listed;
    struct error list_error;
    char successor[MEMBER_ID_MAX]; /* that --to names */
    struct timer vacancy;          /* the slot is free */
    bool met_owner;
    bool met_leave; /* and have not listed the members since it ended */
    uint64_t watched_revision;
    int64_t watched_since;
    int64_t watched_ms; /* when the last barrier was asked for */
    struct timer owner_back;
    int64_t next_probe;
    unsigned overtime_changes;
    enum takeover takeover;
    uint64_t declined; /* the revision of a slot that could not be borrowed */
    /* In a group's queue. */
    bool in_line;
    bool has_waited_in_line; /* and has had no place since, so it is owed the next */
    bool overtakes;          /* those who are ahead have left a free place alone */
    unsigned lost_races;
};

struct resume {
    enum phase phase;
    char not_back[ERROR_TEXT_MAX];
    bool store_is_full;
    bool unserving; /* it has been seen caught up, and yet of no use */
    struct {
        struct mark process; /* as last identified, at `identified_at` */
        int64_t identified_at;
        bool has_changed;
        int64_t until; /* 0 unless that process has been back ever since it began to settle */
        bool done;
        unsigned relapses;
    } settling;
    bool said_waiting;
    bool step_failed;
    bool cleared_maintenance;
    enum release release;
    bool has_read;
    struct slot own;                  /* as last read; if we have lent it, as it would come back */
    struct slot first;                /* as it was when this resume first read it */
    int64_t watched_since;            /* when the slot was last seen to change */
    bool vouched;                     /* --after-start has succeeded */
    char vouched_for[SLOT_NONCE_MAX]; /* the slot's nonce at that time */
};

struct sequence {
    struct action action;
    struct outcome outcome;
    const struct request *request;
    const struct capabilities *capabilities; /* NULL: a process with no cluster */
    struct narrator narrator;
    int64_t began;
    int64_t now;

    /* Where it is, and what it has to tell. */
    size_t depth;
    struct frame {
        const struct machine *machine;
        int state;
    } frames[MACHINE_DEPTH_MAX];
    const struct result *result; /* for the handler that is running */
    int64_t pause_ms;            /* before the next action */
    unsigned defects;            /* transitions that no table allows */
    unsigned events;             /* a bit for each type */
    const char *removed;
    size_t resized;

    /* What it has found out. */
    struct identity self;
    struct process_report process;
    struct error silence; /* why the local server did not say who it is */
    bool named_peers;
    bool in_maintenance;
    char no_return[ERROR_TEXT_MAX]; /* unless "", why it is sure not to come back */
    struct cluster_view view;
    struct restarted_members restarted;
    uint64_t barrier; /* the last, which a probe is held against */

    struct budget budget;
    struct block block;
    struct evidence evidence;
    struct turn slot;
    struct attempt attempt;
    struct changes changes;
    struct wait wait;
    struct queue queue;
    struct resume resume;
    struct {
        char id[MEMBER_ID_MAX]; /* of request->evictee, once it is known */
        struct evict_plan plan;
        size_t removed; /* of the plan's members */
    } evict;
    struct slot found; /* on which a run that owns no slot has made its decision */
};

#endif
