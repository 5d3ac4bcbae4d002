/* What bowout remembers on this host, in one file for each endpoint. It only ever helps: a stop
 * goes on if the file cannot be read or written. */
#ifndef BOWOUT_STATE_STATE_H
#define BOWOUT_STATE_STATE_H

#include "core/request.h"
#include "net/endpoint.h"
#include "os/file.h"

struct stop_counts {
    uint64_t done;     /* every step was done */
    uint64_t degraded; /* stopped, but a step was skipped or the server was killed */
    uint64_t refused;
    uint64_t failed;
    uint64_t handoffs;
    uint64_t handoff_ms; /* the time that they took, in all */
};

struct local_state {
    char endpoint[ENDPOINT_URL_MAX]; /* whose state this is; may be "" */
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
    /* Unless "", the boot in which a forced drain or stop was done: the stop event that follows
     * does not wait. */
    char forced_boot[BOOT_ID_MAX];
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
    struct stop_counts counts;
};

/* Where one endpoint's files are. */
struct state_store {
    char endpoint[ENDPOINT_URL_MAX];
    char folder[OS_PATH_MAX];
    char stem[OS_PATH_MAX]; /* add a suffix to make a path; "" if there is no folder to be had */
};

/* `folder` is NULL for the system's default. Touches nothing. */
void state_locate(struct state_store *store, const char *folder, const struct endpoint *endpoint);

/* The path of the file with that suffix. */
bool state_path(const struct state_store *store, const char *suffix, char path[OS_PATH_MAX],
                struct error *err);

/* Reads the file's text. Fields that it does not know are ignored. */
bool state_decode(const char *text, size_t size, struct local_state *state, struct error *err);

/* A missing file gives an empty state and succeeds; an unreadable one gives it and fails. */
bool state_load(const struct state_store *store, struct local_state *state, struct error *err);

/* A wrapper that is not root keeps its state in a folder named for its unit, inside the one where
 * root's commands keep theirs. Loads theirs; false for any other store, or if it cannot be read. */
bool state_load_outer(const struct state_store *store, struct local_state *state);

/* Calls `visit` with each state in a folder (NULL: the system's default) that can be read. */
void state_each(const char *folder, void (*visit)(void *context, const struct local_state *state),
                void *context);
/* Reads the file, lets `change` alter the state, and writes it back if it differs, under a lock so
 * that two runs lose nothing of each other's. `state` is left as it was stored. */
bool state_update(const struct state_store *store, struct local_state *state,
                  void (*change)(struct local_state *state, const void *context),
                  const void *context, struct error *err);

#endif
