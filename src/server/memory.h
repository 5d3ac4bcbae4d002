/* Which local state is a server's, and what this host remembers of it there. */
#ifndef BOWOUT_SERVER_MEMORY_H
#define BOWOUT_SERVER_MEMORY_H

#include "server/server.h"

/* Finds and loads the state of a server that has been located. What is remembered of a member
 * that is shown to be another one is left out, here and below. */
void memory_open(struct server *server);

/* The same by its id, once it has said who it is. True if the peers that the backend was opened
 * with turn out not to be that member's. */
bool memory_settle(struct server *server, const char *id);

/* Sets server->sighting, while its process still runs. */
void memory_sight(struct server *server);

/* Rereads the state, which other runs may have changed. */
void memory_reload(struct server *server);

/* Changes the state, and first gathers into it any other file of the same member. */
bool memory_update(struct server *server, store_change *change, const void *context,
                   struct error *err);

/* "etcd:n1", as --server takes it. */
struct memory_title {
    char text[32 + MEMBER_NAME_MAX];
};
struct memory_title memory_title(const struct server_record *record);

/* Is that its product, its member's name, its title or its unit? */
bool memory_goes_by(const struct server_record *record, const char *name);

/* Makes this host forget the servers that go by that name. Their counters stay.
 * Returns how many there were. */
size_t memory_forget(const struct settings *settings, const char *name);

#endif
