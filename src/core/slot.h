/* The slot: one key in the cluster's own store that says whose turn it is to be down.
 * docs/internals/slot.md gives the reason for each rule. */
#ifndef BOWOUT_CORE_SLOT_H
#define BOWOUT_CORE_SLOT_H

#include "core/view.h"

#define SLOT_NONCE_MAX 48
#define SLOT_REASON_MAX 512
#define SLOT_SINCE_MAX 40
#define BOOT_ID_MAX 64
#define USER_NAME_MAX 48
/* Stands for the owner's id while nobody has the slot but a freeze. */
#define SLOT_FREEZE_ID "freeze"

/* As a time to settle: SETTLE_CHANGED_MS if the program or configuration has changed, else none. */
#define SETTLE_IF_CHANGED (-1)
#define SETTLE_CHANGED_MS 30000

enum slot_kind {
    SLOT_STOP,
    SLOT_DRAIN,
    SLOT_LEAVE,
    SLOT_SHUTDOWN,
    SLOT_FREEZE,
};

/* Names one process for all time. With pid 0 it names none. */
struct mark {
    char boot[BOOT_ID_MAX];
    long pid;
    uint64_t start;
};

struct slot_record {
    char owner_id[MEMBER_ID_MAX];
    char owner_name[MEMBER_NAME_MAX];
    bool owner_voter;
    char nonce[SLOT_NONCE_MAX]; /* "RUN-N": new with every write, and says which run wrote */
    char epoch[SLOT_NONCE_MAX]; /* the nonce of the first taking, kept by every later write */
    enum slot_kind kind;
    char reason[SLOT_REASON_MAX];
    char since[SLOT_SINCE_MAX]; /* for display only: clocks disagree */
    char boot[BOOT_ID_MAX];     /* the owner's boot when it became a drain */
    size_t voters;
    int64_t allowance_ms; /* see request_allowance_ms() */
    struct mark mark;     /* the process about to be stopped */
    int64_t settle_ms;    /* as the run that took the turn was told; may be SETTLE_IF_CHANGED */
    /* A `stop` that does not lapse, since its owner may be caught up and yet not back: it has to
     * serve or to settle first, or --after-start must succeed. */
    bool pinned;
};

/* No turn begins while there is one. A turn that is under way carries it along, and leaves the slot
 * to it. Zeroed, there is none. */
struct freeze {
    char id[SLOT_NONCE_MAX]; /* of the run that set it */
    char user[USER_NAME_MAX];
    char reason[SLOT_REASON_MAX];
    char since[SLOT_SINCE_MAX];
    int64_t until; /* in seconds since 1970, by each reader's own clock; 0 for until the thaw */
};

enum slot_state {
    SLOT_FREE,
    SLOT_OWNED,
    SLOT_UNREADABLE, /* counts as held */
};

/* Where a host stands in its group: see core/group.h. Zeroed for the voters' slot. */
struct group_standing {
    size_t limit; /* on the hosts that have a turn */
    size_t taken;
    size_t ahead; /* in the queue: all who wait, unless it is `queued` itself */
    bool queued;
    bool is_twins; /* the slot is that of another host with the same identity */
};

/* One reading of the key. */
struct slot {
    enum slot_state state;
    uint64_t revision;         /* for compare-and-swap; 0 if there is no key */
    bool stale;                /* from one member's own copy, since the cluster has no leader */
    struct slot_record record; /* when held */
    struct slot_record lender; /* if it is borrowed, what it goes back to; else zeroed */
    char why[MEMBER_WHY_MAX];  /* when unreadable */
    struct freeze freeze;
    struct group_standing group;
};

const char *slot_kind_word(enum slot_kind kind);

/* Did that run write this nonce? */
bool slot_nonce_is_of(const char *nonce, const char *run_id);

bool slot_owned_by(const struct slot *slot, const char *id);
bool slot_is_kind(const struct slot *slot, enum slot_kind kind);
bool slot_is_lent(const struct slot *slot);
bool slot_is_frozen(const struct slot *slot);
/* Is it that member's, for a turn that a command may go on with? */
bool slot_admits(const struct slot *slot, const char *id);
/* The record under which a freeze owns the slot, but for its nonce and epoch. */
struct slot_record slot_record_of_freeze(const struct freeze *freeze);
/* Takes the freeze out of a reading. The slot is free if nobody else has it. */
void slot_thaw(struct slot *slot);
bool freeze_has_ended(const struct freeze *freeze, int64_t now);
/* Thaws it if the freeze has run out by `now`, in seconds since 1970. */
void slot_expire(struct slot *slot, int64_t now);
/* A word that changes whenever the slot changes hands, or is freed. */
const char *slot_epoch(const struct slot *slot);

/* "n2 owns the slot (drain since TIME: REASON)" */
void slot_describe(const struct slot *slot, char *out, size_t size);
/* "alice froze the cluster at TIME: REASON" */
void slot_describe_freeze(const struct freeze *freeze, char *out, size_t size);
/* What would free it. */
void slot_describe_fix(const struct slot *slot, const struct cluster_view *view, char *out,
                       size_t size);

/* Is the owner caught up, and has the cluster the vote back that went down with it? `view` is a
 * probe against `barrier`. */
bool slot_owner_is_back(const struct slot_record *record, const struct cluster_view *view,
                        uint64_t barrier);

/* How many voters make the cluster whole again, once the owner is no member. */
size_t slot_whole_voters(const struct slot_record *record, const struct cluster_view *view);

enum takeover {
    TAKEOVER_NEVER,    /* only its owner or `unlock` frees it */
    TAKEOVER_NOT_NOW,  /* its owner is down, or has not been replaced */
    TAKEOVER_WATCHING, /* once it has stayed unchanged for the owner's allowance */
    TAKEOVER_NOW,
};

/* Is it worth a probe to ask slot_may_take_over()? Needs only the member list. */
bool slot_may_lapse(const struct slot *slot, const struct cluster_view *view);

/* May another member take this slot? `view` is a probe against `barrier`, and the slot had been
 * seen unchanged for `watched_ms` when that barrier was made. */
enum takeover slot_may_take_over(const struct slot *slot, const struct cluster_view *view,
                                 uint64_t barrier, int64_t watched_ms);

/* Has its owner left or been replaced, so that the slot is as good as free? */
bool slot_is_vacated(const struct slot *slot, const struct cluster_view *view, uint64_t barrier);

enum release {
    RELEASE_NOTHING, /* free, or not ours to free */
    RELEASE_KEEP,    /* ours, and it must stay */
    RELEASE_TO_STOP, /* ours, but the marked process still runs: it stays, as a `stop` that lapses
                      */
    RELEASE_LATER,   /* ours, but a leave may still be under way */
    RELEASE_FREE,    /* once the member is caught up */
};

struct resumer {
    const char *id;
    const char *boot;
    bool automatic;
    bool mark_running;        /* the process that the slot marks still runs here */
    const struct slot *first; /* the slot as this resume first found it */
    int64_t watched_ms;       /* for how long it has seen it unchanged */
};

/* What does a resume do with this slot? */
enum release slot_release_rule(const struct slot *slot, const struct resumer *resumer);

#endif
