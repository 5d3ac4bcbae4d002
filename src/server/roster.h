/* The servers of this host that a command acts on. */
#ifndef BOWOUT_SERVER_ROSTER_H
#define BOWOUT_SERVER_ROSTER_H

#include "server/open.h"

#define ROSTER_MAX 8

/* In the order in which their slots are taken, which is the same on every host. */
struct roster {
    size_t count;
    struct server *servers[ROSTER_MAX];
};

/* Opens at least one: the server that the options single out, or else every one that has a section
 * in bowout.conf, is installed, runs, is remembered, or has a unit that has failed. Each may be
 * down or have its trouble. The caller closes the roster, after a failure too. */
bool roster_open(const struct server_choice *choice, struct roster *roster, struct error *err);
void roster_close(struct roster *roster);

/* For a command about the clusters that this host is a member of: closes its client agents, unless
 * it has nothing else. */
void roster_drop_clients(struct roster *roster);

/* Fails with the first trouble that any of them has. */
bool roster_check(const struct roster *roster, struct error *err);

/* roster_open(), for a command that acts on one server. NULL, with a list of them, if there are
 * more. With `running`, those that are down do not count beside one that is not. */
struct server *roster_open_one(const struct server_choice *choice, bool running,
                               struct roster *roster, struct error *err);

#endif
