/* Tells the cluster how bowout is set up for this member, that it waits for a turn, and how many
 * voters the cluster is meant to have. */
#ifndef BOWOUT_RUN_REGISTRATION_H
#define BOWOUT_RUN_REGISTRATION_H

#include "core/event.h"
#include "server/server.h"

/* Start it zeroed. */
struct registration {
    int64_t renew_at;
    bool has_told; /* the cluster may have been told of a wait */
};

/* Of a wait, it writes only in the pauses of a long one, and at its end. */
void registration_observe(struct registration *registration, struct server *server,
                          const struct event *event);

/* How bowout is set up for it, as far as this process knows; NULL if it does not. */
const char *registration_set_up(struct server *server);

/* Asks the server who it is, and reports that set-up, or "" for none. Does nothing for a client. */
bool registration_report(struct server *server, const char *set_up, struct error *err);

#endif
