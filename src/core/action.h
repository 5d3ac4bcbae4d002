/* What the sequence asks to have done, and how it is told the result. */
#ifndef BOWOUT_CORE_ACTION_H
#define BOWOUT_CORE_ACTION_H

#include "core/request.h"
#include "core/successor.h"

/* Each is the backend's operation of the same name, unless a comment says more. */
enum action_type {
    ACTION_NONE,     /* of a state that only decides, or runs another machine */
    ACTION_IDENTIFY, /* and look at the process */
    ACTION_VIEW,
    ACTION_SNAPSHOT,
    ACTION_BARRIER,
    ACTION_PROBE,
    ACTION_SERVE, /* and see that its peers can dial it */
    ACTION_LEADER,
    ACTION_PROMOTE,   /* this and those before it can always be interrupted */
    ACTION_SLOT_READ, /* and then see whether the process that it marks runs here */
    ACTION_SLOT_WRITE,
    ACTION_SLOT_DELETE,
    ACTION_ENQUEUE, /* these two change a group's queue, in one try */
    ACTION_DEQUEUE,
    ACTION_MAINTENANCE,
    ACTION_TRANSFER,
    ACTION_TRANSFER_CANCEL,
    ACTION_LEAVE,
    ACTION_WATCH_CLIENT,
    ACTION_REMOVE,     /* of a member that is down, which may be ourselves */
    ACTION_SIGNAL,     /* through the service manager if the process is managed; a kill never is */
    ACTION_AWAIT_EXIT, /* ERR_TIMEOUT if it still runs at the deadline */
    /* The site's own. Each does nothing where an earlier run has done it for the same turn. */
    ACTION_BEFORE_STOP,
    ACTION_VACATE,   /* waits until a client agent's work has moved away */
    ACTION_GRACE,    /* says that the member is not ready, and waits */
    ACTION_CALL_OFF, /* takes those back, with --after-start */
    ACTION_AFTER_START,
    ACTION_AWAIT_HOST, /* core/together.h gives its result */
    ACTION_FINISH,
};

/* How far a run has come that waits for the other servers of its host. */
enum host_stage {
    STAGE_MAY_TAKE, /* nothing keeps it from the slot */
    STAGE_PROVED,   /* it has the slot and its proof, and has changed nothing else */
    STAGE_READY,    /* it has only to finish */
};

struct action {
    enum action_type type;
    int64_t not_before;    /* sleep until then first */
    bool between_attempts; /* in that sleep, the run owns nothing and has changed nothing */
    bool awaits_slot;   /* but a change of the slot may end that sleep: see sequence_end_pause() */
    bool yields;        /* it is not to be carried out: the run is over, or see core/together.h */
    int64_t deadline;   /* once that has passed, a call fails with ERR_TIMEOUT and is not made */
    bool interruptible; /* else it must not end with ERR_INTERRUPTED */
    char waiting_for[ERROR_TEXT_MAX]; /* for the live line; "" if it is expected to be quick */
    int64_t waiting_until;            /* when that wait runs out; NEVER if it does not */
    bool held;                        /* that wait is a stop event's, and is past --wait */

    struct slot_record record;  /* ACTION_SLOT_WRITE */
    struct slot_record lender;  /* ACTION_SLOT_WRITE */
    struct freeze freeze;       /* ACTION_SLOT_WRITE */
    uint64_t expected;          /* ACTION_SLOT_WRITE, ACTION_SLOT_DELETE */
    struct probe_goal goal;     /* ACTION_PROBE */
    char member[MEMBER_ID_MAX]; /* ACTION_TRANSFER, ACTION_LEAVE, ACTION_REMOVE, ACTION_PROMOTE */
    bool on;                    /* ACTION_MAINTENANCE */
    bool can_cancel;            /* ACTION_ENQUEUE */
    bool first; /* ACTION_ENQUEUE: at the front. ACTION_DEQUEUE: with all who are ahead */
    char blocked_by[MEMBER_WHY_MAX]; /* ACTION_ENQUEUE; "" if it waits only for a place */
    enum stop_signal signal;         /* ACTION_SIGNAL */
    bool leads;                      /* ACTION_TRANSFER: the local server does */
    enum host_stage stage;           /* ACTION_AWAIT_HOST */
};

static inline bool action_is_site_step(const struct action *action)
{
    return action->type >= ACTION_BEFORE_STOP && action->type <= ACTION_AFTER_START;
}

enum process_state {
    PROCESS_NONE,    /* none was named or found */
    PROCESS_SERVER,  /* it is the server, and may be stopped */
    PROCESS_GONE,    /* one was named, and it has exited or its pid has passed to something else */
    PROCESS_FOREIGN, /* it runs, and has not been shown to be the server at the endpoint */
    PROCESS_PROTECTED, /* it is the server, but we may not or cannot stop it */
};

struct process_report {
    enum process_state state;
    char why[ERROR_TEXT_MAX]; /* unless it is PROCESS_SERVER or PROCESS_NONE */
    struct mark mark;
    bool managed;             /* it is stopped through a service manager */
    int64_t manager_limit_ms; /* which may take this long */
    char supervisor[96];      /* unless "", it is not ours to ask, and starts the server again */
    bool has_left;            /* an earlier run took this member out of the cluster */
    /* A command has just run the sequence for this very process and asked the service manager to
     * stop it. All that is left for the stop event is to send this signal. */
    bool prepared;
    enum stop_signal prepared_signal;
};

/* The gravest thing in the way of the server's next start. */
struct preflight_result {
    char why[ERROR_TEXT_MAX]; /* "" if there is none */
    const char *fix;          /* static */
    bool certain;
    bool in_configuration;
    bool allowed; /* by --allow-no-return, also that of the drain that is in force */
};
#define PREFLIGHT_FRESH_MS 1000 /* for so long, one look stands for the next */

/* How many voters the cluster's own record says that it is meant to have. */
struct intended_size {
    size_t voters; /* 0 if there is no record */
    bool decided;  /* by a `leave` or an `evict`, so that bootstrap_expect no longer counts */
};
/* With more voters than this one can be spared, and the intended size does not matter. */
#define VOTERS_TOO_FEW 2

/* The result of an action. Pointers need only last for the call. */
struct result {
    int64_t now;
    struct error error; /* ERR_NONE on success */
    bool process_gone;  /* with every result: the server's process has exited */
    bool called_off;    /* with ERR_INTERRUPTED: even a stop event is to put everything back */

    /* ACTION_IDENTIFY. After a failure `identity` is what is remembered; its id may be "". */
    const struct identity *identity;
    const struct process_report *process;
    bool shows_life;     /* it has refused or timed out, and yet answers on another port */
    bool has_peers;      /* some other member's address is known */
    bool named_peers;    /* and the operator gave it */
    bool in_maintenance; /* for a resume: it says that it is, and that we turned that on */
    struct mark server;  /* its own process, never a wrapper's; zeroed if none is in sight */
    bool has_changed;    /* its program or configuration has, since it was last in service */

    const struct preflight_result
        *preflight; /* ACTION_IDENTIFY, ACTION_VIEW; NULL if not looked for */
    const struct restarted_members
        *restarted;                  /* with any result, if a successor is soon to be chosen */
    const struct cluster_view *view; /* ACTION_VIEW, ACTION_PROBE */
    struct intended_size intended;   /* with a stop event's view that has too few voters */
    const struct slot *slot;         /* ACTION_SLOT_READ */
    bool mark_running;               /* ACTION_SLOT_READ */
    uint64_t number;                 /* the new revision, or the barrier's index */
    char leader[MEMBER_ID_MAX];      /* ACTION_LEADER, ACTION_TRANSFER */
};

#endif
