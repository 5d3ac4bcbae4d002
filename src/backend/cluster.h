/* A server as a member of a raft cluster. backend.h says what every operation promises. */
#ifndef BOWOUT_BACKEND_CLUSTER_H
#define BOWOUT_BACKEND_CLUSTER_H

#include "core/view.h"

struct backend;

enum finding_level {
    FINDING_OK,
    FINDING_WARN,
    FINDING_FAIL,
};

/* How an administrator gives bowout the rights that it lacks. */
struct grant {
    const char *commands; /* lines of shell, for the product's own client */
    bool makes_secret;    /* they leave a new token or password in $secret */
    const char *user;     /* whose password that is; NULL for a token */
    bool makes_user;      /* instead, they leave in $user whose password that is */
    bool is_optional;     /* without them a stop has its turn and its proof, and skips a step */
};

/* Takes the results of `check`. `fix` may be NULL, or several lines that are ready to paste. */
struct finding_sink {
    void (*add)(void *context, const char *name, enum finding_level level, const char *detail,
                const char *fix);
    void *context;
    /* The server has turned a call down. It is never called if the inspection is `advice_only`. */
    void (*add_denial)(void *context, const char *name, enum finding_level level,
                       const char *detail, const struct grant *grant);
};

/* What `check` and `status` ask a backend to look into. */
struct inspection {
    const struct identity *self;     /* NULL if the server refused to say who it is */
    const char *name;                /* the member's name as far as it is known; may be "" */
    const struct cluster_view *view; /* NULL if it could not be read */
    bool may_leave;                  /* the policy can make it leave, so that right matters */
    bool maintenance;
    bool advice_only; /* for `status`: only settings and alarms, and no trial of any right */
    bool rights_only; /* for a proof of protection, which is repeated: only that trial */
};

/* Takes a snapshot's bytes as they come. `total` is 0 if it is not known. */
struct snapshot_sink {
    bool (*write)(void *context, const void *data, size_t size, uint64_t total, struct error *err);
    void *context;
};

struct cluster_ops {
    /* Asks the endpoint, and nobody else, who it is. Works without a leader. ERR_USAGE if it is
     * plainly another kind of server, and ERR_UNSUPPORTED if it is too old. It comes before other
     * calls, also after a pause: those may crash a server that has been removed meanwhile. */
    bool (*identify)(struct backend *backend, int64_t deadline, struct identity *self,
                     struct error *err);

    /* The member list, the leader, and any split among the named peers. Works without a leader,
     * and then, where it can within about a second, also marks the members that are down. */
    bool (*view)(struct backend *backend, int64_t deadline, struct cluster_view *view,
                 struct error *err);

    /* Who leads right now, as the local server sees it; "" if nobody does. It names the local
     * server only if that says so of itself. */
    bool (*leader)(struct backend *backend, int64_t deadline, char id[MEMBER_ID_MAX],
                   struct error *err);

    /* Optional, for a server that `identify` and `leader` can harm if they are asked all the time.
     * True only if the local server shows that it is that member, and does not lead. */
    bool (*shows_no_lead)(struct backend *backend, const char *id, int64_t deadline);

    /* Commits a new log entry, leaves nothing behind, does not touch the slot, and gives an index
     * at or past that entry. */
    bool (*barrier)(struct backend *backend, int64_t deadline, uint64_t *index, struct error *err);

    /* Fills `view` with a member list read after the barrier was made, and each member's state (see
     * struct probe_goal). Reaching the deadline is no failure: the view shows who did not answer.
     * Writes nothing, so with barrier 0 it serves `status`, with or without a leader; a member is
     * then up only if the cluster's own health report, where there is one, agrees. With no leader,
     * a member that can be asked gets the index of the last entry that a recovery would keep. */
    bool (*probe)(struct backend *backend, int64_t deadline, const struct probe_goal *goal,
                  struct cluster_view *view, struct error *err);

    /* Has the local server, and no other, answer a read for which it needs the leader. A member
     * that is no `voter` may answer from its own copy, where such members serve nothing else. */
    bool (*serve)(struct backend *backend, int64_t deadline, bool voter, struct error *err);

    /* Asks the local server to hand over to `to`, and watches, without waiting for the reply, until
     * another member leads or the deadline comes. `leader` is who leads then, whatever the reply
     * said. Fails if the server turned the call down: ERR_UNSUPPORTED if it has no such call.
     * Unless the local server `leads`, it asks the leader instead, and watches until `to` leads.
     * With capabilities.hands_over_on_signal, the server chooses its successor itself. */
    bool (*transfer)(struct backend *backend, int64_t deadline, const char *to, bool leads,
                     char leader[MEMBER_ID_MAX], struct error *err);
    /* Only with capabilities.cancels_transfer. */
    bool (*transfer_cancel)(struct backend *backend, int64_t deadline, struct error *err);

    /* Takes the local server, `id`, out of the cluster. Succeeds as soon as, and only when, the
     * member list read back lacks it. It retries until the deadline what is turned down "for now".
     * Without capabilities.leaves_by_call the server has been signalled already: this watches it
     * leave or, once it is gone, removes it through a peer. For a client agent it is the leave
     * call. ERR_DENIED, ERR_REFUSED and ERR_UNSUPPORTED promise that nothing changed. */
    bool (*leave)(struct backend *backend, int64_t deadline, const char *id, struct error *err);

    /* Removes another member, with the same promises. */
    bool (*remove)(struct backend *backend, int64_t deadline, const struct member *member,
                   struct error *err);

    /* Reports what would fail at a stop, with its fix. Never moves leadership or touches a held
     * slot, and changes nothing that lasts. */
    void (*inspect)(struct backend *backend, int64_t deadline, const struct inspection *inspection,
                    const struct finding_sink *sink);

    /* The rest are NULL where the server has no such thing. */

    /* With capabilities.leaves_by_call. The local client agent has been told to leave: succeeds as
     * soon as, and only when, the servers have it as gone. */
    bool (*watch_client)(struct backend *backend, int64_t deadline, struct error *err);

    /* Turning it off leaves alone a maintenance mode that bowout did not turn on. */
    bool (*maintenance)(struct backend *backend, int64_t deadline, bool on, const char *reason,
                        struct error *err);

    /* Is it in a maintenance mode that bowout turned on? */
    bool (*in_maintenance)(struct backend *backend, int64_t deadline, bool *ours,
                           struct error *err);

    /* Streams a snapshot in constant memory, and succeeds only if its checksum is right. It takes
     * as long as it needs, and fails once nothing has come for `idle_ms`. */
    bool (*snapshot)(struct backend *backend, int64_t idle_ms, const struct snapshot_sink *sink,
                     struct error *err);

    /* Makes a learner a voter. Succeeds if it is one already; ERR_UNAVAILABLE if it is too soon. */
    bool (*promote)(struct backend *backend, int64_t deadline, const char *id, struct error *err);
};

#endif
