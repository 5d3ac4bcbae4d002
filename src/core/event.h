/* What a run tells its observers: the history, the registration, the progress lines and the local
 * state. They cannot change a decision, and they see nothing of how the machines work. */
#ifndef BOWOUT_CORE_EVENT_H
#define BOWOUT_CORE_EVENT_H

#include "core/action.h"

/* How far a resume has come with its member. */
enum phase {
    PHASE_NONE,        /* the run is no resume, or has yet to find something to wait for */
    PHASE_CATCHING_UP, /* it does not answer, is behind, does not serve, or cannot be dialled */
    PHASE_SETTLING,    /* it is back, and has to stay so for --settle */
    PHASE_AFTER_START, /* --after-start runs, or has failed and is to run again */
};

/* The events of one step come in this order. */
enum event_type {
    EVENT_REMOVED,    /* `member` is out of the cluster, by this run */
    EVENT_RESIZED,    /* a `leave` or an `evict` has left the cluster with `voters` for good */
    EVENT_CALLED_OFF, /* clients may come back to the member */
    EVENT_WITHDRAWN,  /* clients should stay away from it */
    EVENT_PHASE,      /* a resume's `phase` or `not_back` has changed */
    EVENT_ACTION,     /* `next` is about to be carried out */
    EVENT_PAUSED,     /* it pauses between two attempts, on a cluster that serves */
    EVENT_GOING_DOWN, /* the next action signals the server or removes a member */
    EVENT_FINISHED,
};

/* Every event says how the run stands. The pointers last as long as the run does. */
struct event {
    enum event_type type;
    const char *member; /* EVENT_REMOVED */
    size_t voters;      /* EVENT_RESIZED */

    const struct request *request;
    const struct action *next;
    const struct outcome *outcome; /* as far as it is known */
    const struct identity *self;
    const struct process_report *process;
    bool answered; /* the server itself said who it is */
    const struct cluster_view *view;
    const struct slot *slot; /* as last seen */
    const char *epoch;       /* under which the run owns the slot; "" if it does not */
    enum phase phase;
    const char *not_back; /* what last failed in a resume; "" once it settles or is back */
    unsigned relapses;    /* how often the member has failed, or been restarted, while it settled */
    int64_t began;
    int64_t now;
    int64_t changed_hands; /* when the slot last did, or else `began` */
    int64_t wait_end;      /* these two may be NEVER */
    int64_t hard_end;
};

#endif
