/* The servers of this host that a command acts on. */
#ifndef BOWOUT_SERVER_LOCAL_SERVERS_H
#define BOWOUT_SERVER_LOCAL_SERVERS_H

#include "server/open.h"

#define LOCAL_SERVERS_MAX 8

/* In the order in which their slots are taken, which is the same on every host. */
struct local_servers {
    size_t count;
    struct server *servers[LOCAL_SERVERS_MAX];
};

/* Opens at least one: the server that the options single out, or else every one that has a section
 * in bowout.conf, is installed, runs, is remembered, or has a unit that has failed. Each may be
 * down or have its trouble. The caller closes the list of local servers, after a failure too. */
bool local_servers_open(const struct server_choice *choice, struct local_servers *local_servers,
                        struct error *err);
void local_servers_close(struct local_servers *local_servers);

/* For a command about one group: with a typed --group, closes all that is not in it. */
void local_servers_keep_typed_group(struct local_servers *local_servers);

/* For a command about the clusters that this host is a member of. It does the same and, with no
 * such option, closes the client agents and the riders, unless the host has nothing else. */
void local_servers_drop_clients(struct local_servers *local_servers);

/* Closes those that are in a group, unless the host has nothing else. */
void local_servers_drop_groups(struct local_servers *local_servers);

/* Fails with the first trouble that any of them has. */
bool local_servers_check(const struct local_servers *local_servers, struct error *err);

/* The second half of the next function. */
struct server *local_servers_pick_one(struct local_servers *local_servers, bool running,
                                      struct error *err);

/* local_servers_open(), for a command that acts on one server. NULL, with a list of them, if there
 * are more. With `running`, those that are down do not count beside one that is not. Nor does a
 * rider beside a server. */
struct server *local_servers_open_one(const struct server_choice *choice, bool running,
                                      struct local_servers *local_servers, struct error *err);

#endif
