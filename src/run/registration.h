/* Tells the cluster how bowout is set up for this member, and that it waits for a turn. */
#ifndef BOWOUT_RUN_REGISTRATION_H
#define BOWOUT_RUN_REGISTRATION_H

#include "core/sequence.h"
#include "server/server.h"

/* Start it zeroed. */
struct registration {
    int64_t renew_at;
    int64_t since; /* in seconds since 1970; 0 unless the cluster may have been told of a wait */
};

/* To be called before each action. It writes only in the pauses of a long wait, and at its end. */
void registration_update(struct registration *registration, struct server *server,
                         const struct sequence *seq);

/* That member has left or been evicted. Should it return, its bowout has to report again. */
void registration_removed(struct server *server, const struct sequence *seq, const char *id);

/* A resume confirms the set-up. */
void registration_outcome(struct server *server, const struct sequence *seq);

/* How bowout is set up for it, as far as this process knows; NULL if it does not. */
const char *registration_set_up(struct server *server);

/* Asks the server who it is, and reports that set-up, or "" for none. Does nothing for a client. */
bool registration_report(struct server *server, const char *set_up, struct error *err);

#endif
