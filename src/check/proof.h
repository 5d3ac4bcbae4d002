/* The proof that a member is protected: every call that a stop needs, made with the credentials
 * that the stop will have. It moves no leadership, and takes no turn. */
#ifndef BOWOUT_CHECK_PROOF_H
#define BOWOUT_CHECK_PROOF_H

#include "server/server.h"

extern const char PROOF_OPEN_THE_PORTS[];

enum proof_result {
    PROOF_UNDECIDED, /* the server or its cluster is down for now, or it takes no turns */
    PROOF_PASSED,
    PROOF_FAILED, /* a stop could never make some call that it needs */
};

struct proof {
    enum proof_result result;
    struct error cause;       /* unless it has passed */
    bool takes_turn;          /* all the same: it would only skip a step, such as the transfer */
    struct identity self;     /* its id is "" if the server did not say */
    struct cluster_view view; /* empty if it could not be read */
};

/* A failure has lasted for some seconds, unless it is one that cannot pass by itself. */
void proof_make(struct server *server, struct proof *proof);

/* A member whose credentials are rejected cannot tell its cluster, so its own host keeps a note. It
 * is written or removed by the first, for a proof that is decided, and read by the second, whose
 * `problem` is "" if there is none. */
void proof_note(const struct server *server, const struct proof *proof);
void proof_read_note(const struct state_store *store, char problem[ERROR_TEXT_MAX]);

/* The steps of a proof, which `check` reports one by one. */

/* Could the stop of a unit read the files that we have read? It runs in another folder, and a
 * wrapper has the server's account and sandbox. */
bool proof_finds_files(struct server *server, struct error *err);

/* Lists the members, and asks them as a stop does. `goal` comes with its `settled`. With no leader
 * there is no barrier, and it is the look of `status`. */
bool proof_probe(struct server *server, const struct identity *self, struct probe_goal *goal,
                 struct cluster_view *view, struct error *err);

/* Could this host prove quorum once every member is up? If not, `err` names the members that it
 * cannot ask. A cluster with no leader shows too little to say no. */
bool proof_reaches_enough(struct server *server, const struct cluster_view *view,
                          const struct probe_goal *goal, struct error *err);

/* May we write and delete that key? It changes nothing. */
bool proof_may_write(struct server *server, const char *key, struct error *err);

/* All the calls of a turn in a group. */
bool proof_make_group_calls(struct server *server, struct error *err);

/* Has the backend try each right. `self` and `view` may be NULL. */
void proof_inspect(struct server *server, const struct identity *self,
                   const struct cluster_view *view, bool rights_only,
                   const struct finding_sink *sink);

#endif
