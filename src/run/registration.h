/* Tells the cluster whether bowout protects this member, that it waits for a turn, how far its
 * resume has come, and how many voters the cluster is meant to have. */
#ifndef BOWOUT_RUN_REGISTRATION_H
#define BOWOUT_RUN_REGISTRATION_H

#include "core/event.h"
#include "server/server.h"

/* Start it zeroed. */
struct registration {
    int64_t renew_at;
    int64_t rest_until; /* nothing is written before then */
    bool has_told;      /* the cluster may have been told of a wait */
    /* What it was told last. */
    enum phase phase;
    char why[ERROR_TEXT_MAX];
};

/* Of a wait, it writes only in the pauses of a long one, and at its end. */
void registration_observe(struct registration *registration, struct server *server,
                          const struct event *event);

/* How bowout is set up for it, as far as this process knows; NULL if it does not. */
const char *registration_set_up(struct server *server);

/* Reports a proof for the member `id`, in the set-up above. `problem` is "" if it has passed, and
 * `view` may be empty. */
bool registration_report_proof(struct server *server, const char *id,
                               const struct cluster_view *view, const char *problem,
                               struct error *err);

/* Asks the server who it is, and reports that nothing is set up. Does nothing for a client. */
bool registration_withdraw(struct server *server, struct error *err);

#endif
