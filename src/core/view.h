/* What is known of a cluster at one moment. Members are matched by id, never by address. */
#ifndef BOWOUT_CORE_VIEW_H
#define BOWOUT_CORE_VIEW_H

#include "util/error.h"

#define VIEW_MEMBERS_MAX 32
#define MEMBER_ID_MAX 64
#define MEMBER_NAME_MAX 256
#define MEMBER_URL_MAX 320
#define MEMBER_VERSION_MAX 32
#define MEMBER_WHY_MAX 192

enum member_state {
    MEMBER_UNKNOWN,     /* not asked, or no answer: it may be up all the same */
    MEMBER_UP,          /* follows the view's leader in its term; `index` is how far it has come */
    MEMBER_UNSETTLED,   /* answers, but with another leader or term, or none */
    MEMBER_DOWN,        /* shown to be so: see core/liveness.h */
    MEMBER_UNCHECKABLE, /* cannot be asked from here however long we wait: a localhost address, a
                           rejected certificate, another member answering in its place */
    MEMBER_UNSOUND,     /* answers, but its data or its idea of the cluster is not the others' */
    MEMBER_SEALED,      /* answers, and takes no part in raft until it is unsealed */
};

struct member {
    char id[MEMBER_ID_MAX];
    char name[MEMBER_NAME_MAX]; /* the id, for a member that has no name yet */
    char url[MEMBER_URL_MAX];   /* its client API; "" if that is not known */
    /* Where its peers dial it; "" unless it can follow the log although they cannot. */
    char peer_url[MEMBER_URL_MAX];
    char version[MEMBER_VERSION_MAX];
    bool voter;
    bool at_endpoint; /* it advertises the very address that we were given as the local one */
    enum member_state state;
    bool alive;               /* it does not answer us, and yet is shown to run */
    bool silent;              /* it is down only in that nobody hears from it */
    uint64_t index;           /* the last log index that it is known to hold; 0 if unknown */
    uint64_t index_term;      /* with no leader, the term of that entry if it may be uncommitted */
    int64_t answer_ms;        /* how long its last answer took */
    char why[MEMBER_WHY_MAX]; /* unless it is up, a few words: "connection refused" */
};

/* Why a cluster that has quorum takes no writes. */
struct alarm {
    struct error error;       /* as a write would fail; ERR_NONE if there is no alarm */
    char fix[ERROR_TEXT_MAX]; /* may be "" */
};

struct cluster_view {
    char leader[MEMBER_ID_MAX]; /* "" while there is none */
    uint64_t term;              /* 0 if unknown */
    bool unsettled;             /* an election spoilt this probe: another may do better */
    char split[ERROR_TEXT_MAX]; /* unless "", who disagrees on what the cluster is */
    struct alarm alarm;
    size_t founding_voters; /* how many the local server was told to found it with; 0 if unknown */
    size_t count;
    struct member members[VIEW_MEMBERS_MAX];
};

/* Who the local server says it is. */
struct identity {
    char id[MEMBER_ID_MAX];
    char name[MEMBER_NAME_MAX]; /* "" if only the member list can tell */
    char version[MEMBER_VERSION_MAX];
    char cluster[MEMBER_ID_MAX]; /* its id; "" unless nothing else shows a peer to be of it */
    bool client;                 /* an agent with no part in raft */
    bool leaves_on_terminate;    /* that signal makes it leave the cluster */
    bool leaves_on_interrupt;
};

/* What a probe is for. It asks every member at once, keeps asking those that are short of the
 * barrier, and ends at its deadline or as soon as `settled` says that the answer is known. */
struct probe_goal {
    uint64_t barrier;
    char self[MEMBER_ID_MAX];
    char member[MEMBER_ID_MAX]; /* unless "", the one whose answer matters most */
    size_t needed;              /* of the other voters; 0 for as many as quorum takes */
    bool seeks_dead;            /* something rests on who is down, so the leader is asked too */
    bool (*settled)(const struct cluster_view *view, const struct probe_goal *goal);
};

/* How one kind of server differs from another, as far as the sequence cares. */
struct capabilities {
    const char *product;     /* for log lines */
    int64_t raft_timeout_ms; /* the election timeout that the limits below are made for */
    int64_t pace_percent;    /* how far they have been stretched for it; 0 if not at all */
    int64_t call_ms;         /* the limit on one call */
    int64_t probe_ms;        /* by then every healthy member is seen past a barrier */
    int64_t transfer_ms;     /* by then a transfer that is going to work has worked */
    int64_t election_ms;     /* how long a command waits for a cluster that has no leader */
    int64_t relay_ms;        /* how long a former leader may keep requests that it has to pass on */
    bool cancels_transfer;   /* a stuck transfer blocks writes until it is cancelled */
    bool promotes_non_voters; /* a non-voter may become a voter with nobody asking */
    bool readmits_running;    /* a server that is out of the cluster, and runs, is let back in */
    bool states_are_hearsay;  /* members are not asked: their states are the cluster's report */
    bool leaves_by_call;      /* it can be told to leave; else it is stopped, and then removed */
    bool exits_after_leave;   /* once it is out of the cluster, it needs no signal */
    /* Its stop signal makes it hand over. When it is asked to, it chooses the successor itself. */
    bool hands_over_on_signal;
    /* Unless NULL, why a client agent cannot be drained, and what to do instead. */
    const char *client_refusal;
};

void view_clear(struct cluster_view *view);
void view_copy(struct cluster_view *to, const struct cluster_view *from);

/* Adds a zeroed member. NULL, with ERR_REPLY, for an empty, overlong or repeated id, or a full
 * view. */
struct member *view_add(struct cluster_view *view, const char *id, const char *name,
                        struct error *err);

void view_set_state(struct member *member, enum member_state state, const char *why);
/* NULL if it is no member. */
const struct member *view_find(const struct cluster_view *view, const char *id);

/* By exact id, else by exact name. ERR_NOT_FOUND or, for a name that two share, ERR_USAGE. */
const struct member *view_lookup(const struct cluster_view *view, const char *name_or_id,
                                 struct error *err);

/* Its name, or the id itself if it is no member. */
const char *view_name(const struct cluster_view *view, const char *id);

size_t view_voters(const struct cluster_view *view);
size_t view_count_in_state(const struct cluster_view *view, enum member_state state);

#endif
