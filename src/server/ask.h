/* The questions that everyone asks a server: who it is, and who has the slot. */
#ifndef BOWOUT_SERVER_ASK_H
#define BOWOUT_SERVER_ASK_H

#include "server/server.h"

/* Asks it who it is, which comes before any other call. If it is not where its files say, this
 * finds where its process does answer, and replaces server->backend. From then on its state is the
 * one of the member that answered. */
bool server_ask(struct server *server, int64_t deadline, struct identity *self, struct error *err);

/* The same, where the next server_ask() is to get this answer too. Returns the member's id, as it
 * said or else as it is remembered; "" if neither is known. */
const char *server_ask_ahead(struct server *server);

/* server_ask(), and a check that the process, if there is one, is the server that answered:
 * ERR_REFUSED if it is not. */
bool server_identify(struct server *server, int64_t deadline, struct identity *self,
                     struct error *err);

/* For a command about the cluster: can it be asked, through this server or else its peers? */
bool server_find_way_in(struct server *server, struct error *err);

/* Reads and decodes the slot. With no leader it may be one member's stale copy, marked as such. */
bool server_peek_slot(struct server *server, int64_t deadline, struct slot *slot,
                      struct error *err);
/* The same for a decision: a stale copy is ERR_UNAVAILABLE. */
bool server_read_slot(struct server *server, int64_t deadline, struct slot *slot,
                      struct error *err);

#endif
