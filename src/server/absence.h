/* The search has found no process. Is a server of this host's down, or is the name wrong? */
#ifndef BOWOUT_SERVER_ABSENCE_H
#define BOWOUT_SERVER_ABSENCE_H

#include "server/server.h"

struct absence {
    enum presence verdict; /* PRESENCE_DOWN, PRESENCE_UNSEEN or PRESENCE_MISNAMED */
    struct error found;    /* what there is instead, and how to choose; for one that is gone, why */
    const struct product *product; /* NULL if it is not known */
    long known_pid; /* unless 0, it does run, as the process that was named to an earlier run */
    struct state_store store; /* these two are empty if this host remembers nothing of it */
    struct local_state state;
};

/* A product's name, as in --server or a section, leads to the one unit that is installed for it.
 * True if that unit is in the server's choice now. */
bool absence_take_installed_unit(struct server *server);

/* Weighs the evidence, into a zeroed `absence`. */
void absence_examine(struct server *server, struct absence *absence);

/* Sets the presence. A server that is gone gets its state, and the way that last led to it. */
void absence_conclude(struct server *server, const struct absence *absence);

/* Appends to a sentence the servers that run on this host, and how to choose one. False if there
 * is none. `product` may be NULL, for any. */
bool absence_list_running(const struct product *product, struct error *err);

#endif
