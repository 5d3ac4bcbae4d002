/* What bowout remembers on this host, in one file for each member. It only ever helps: a stop
 * goes on if the file cannot be read or written. */
#ifndef BOWOUT_STATE_STATE_H
#define BOWOUT_STATE_STATE_H

#include "core/group.h"
#include "init/init.h"
#include "net/endpoint.h"
#include "state/history.h"

#define STATE_PATH_MAX 1024

struct stop_counts {
    uint64_t done;     /* every step was done */
    uint64_t degraded; /* stopped, but a step was skipped or the server was killed */
    uint64_t refused;
    uint64_t failed;
    uint64_t handoffs;
    uint64_t transfer_ms; /* the time that they took, in all */
};

/* How a server was reached. It names files, and holds no secret. Unset text is "". */
struct server_route {
    struct endpoint endpoint;
    char cacert[STATE_PATH_MAX];
    char cert[STATE_PATH_MAX];
    char key[STATE_PATH_MAX];
    char tls_server_name[256];
    bool server_name_for_peers;
};

/* The server as it was last seen to run on this host. Unset text is "". */
struct server_record {
    char product[32];           /* "" if it never was seen, or is forgotten */
    char name[MEMBER_NAME_MAX]; /* in its own configuration */
    char data_dir[STATE_PATH_MAX];
    char unit[INIT_UNIT_MAX];
    char pidfile[STATE_PATH_MAX];
    struct mark process; /* the server's own, never a wrapper's */
    struct server_route route;
};

/* The program and configuration of one process, as discover/setup.h has them. */
struct setup_record {
    struct mark process;
    char digest[33]; /* "" if it is not known */
    bool edited;
    char version[MEMBER_VERSION_MAX]; /* all that there is to go by if no process is in sight */
};

#define HISTORY_PENDING_MAX 4

/* This member's part in the cluster's history. */
struct local_history {
    struct history_entry turn;  /* from its start to the resume; else zeroed */
    char epoch[SLOT_NONCE_MAX]; /* of the slot in that turn; "" if it went without */
    bool signalled;
    int64_t down_since; /* in milliseconds since 1970 */
    size_t pending_count;
    struct history_entry pending[HISTORY_PENDING_MAX]; /* still to be written, the oldest first */
};

/* What the site's steps have done in this turn. Times are in milliseconds since 1970. */
struct site_progress {
    char boot[BOOT_ID_MAX];
    char epoch[SLOT_NONCE_MAX]; /* as in the local history */
    bool before_stop;           /* has been run */
    int64_t unready_since;
    int64_t unready_until; /* by when it is drained, unless the run has died */
};

struct local_state {
    /* The address from which the machine that wrote this called its peers; "" if it is not known. A
     * clone may have the same machine id and name, but not the same place in the network. */
    char machine[64];
    char endpoint[ENDPOINT_URL_MAX]; /* that the last run used; may be "" */
    struct server_record server;
    struct identity self; /* who last answered at the endpoint; its id is "" if nobody has */
    /* The process that was shown to be that server. While `left` is set, it stays the one that was
     * made to leave: the exit of a later one is not excused. */
    struct mark process;
    size_t peer_count;
    struct endpoint peers[VIEW_MEMBERS_MAX];
    bool drained;     /* from a drain or stop until the resume */
    bool maintenance; /* we turned it on */
    bool promote;     /* it joined as a learner and is still to be promoted */
    bool left;        /* we took it out of the cluster */
    /* After a forced drain or stop, the next stop event does not wait. That lasts for one boot, and
     * while the slot stays as it was left. */
    struct waiver {
        char boot[BOOT_ID_MAX];     /* "" if there is none */
        char epoch[SLOT_NONCE_MAX]; /* as `waived` in a request */
    } waiver;
    /* In this boot, and until the resume, no stop event holds for a server that would not come
     * back: a drain has allowed that. */
    char no_return_boot[BOOT_ID_MAX];
    /* A command has run the sequence for this process and asked its manager to stop it, so until
     * then (os_clock_ms, in the mark's boot) the stop event need only send this signal. */
    struct {
        struct mark process;
        int64_t until;
        enum stop_signal signal;
    } prepared;
    struct {
        char when[SLOT_SINCE_MAX]; /* "" if there has been none */
        char why[ERROR_TEXT_MAX];
        unsigned skipped;
        bool killed;
    } last_stop;
    struct setup_record setup; /* with which it was last in service, outside a turn */
    struct stop_counts counts;
    struct local_history local_history;
    struct site_progress site;
    struct group_takers group_takers;
};

/* Reads a file's text. Fields that it does not know are ignored. */
bool state_decode(const char *text, size_t size, struct local_state *state, struct error *err);

/* The caller frees the text, which is NULL when memory runs out. */
char *state_encode(const struct local_state *state);

/* Drops who the member is and how it and its cluster are reached. The counters stay, and so does
 * what a resume has to undo. */
void state_forget_member(struct local_state *state);

/* Adds to `state` what a second file of the same member knows. */
void state_merge(struct local_state *state, const struct local_state *other);

#endif
