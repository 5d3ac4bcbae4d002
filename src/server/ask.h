/* The questions that everyone asks a server: who it is, and who has the slot. */
#ifndef BOWOUT_SERVER_ASK_H
#define BOWOUT_SERVER_ASK_H

#include "net/http.h"
#include "server/server.h"

/* Asks it who it is, which comes before any other call. If it is not where its files say, this
 * finds where its process does answer, and replaces server->backend. From then on its state is the
 * one of the member that answered. While a token or password cannot be loaded, it fails with
 * ERR_DENIED and names the file. */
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

/* For ERR_DENIED and ERR_TLS, adds to the text where the token, password or certificate came from,
 * or that there is none and how to give one. It shows no secret, and adds nothing twice. */
void server_blame_credentials(const struct server *server, struct error *err);

/* For a server whose API has refused or timed out: does its process answer on any other port that
 * it listens on? A reply, a TLS alert or a hang-up is an answer. A connection that the kernel
 * accepts for a frozen process is none. It sends no credentials, and ends by the deadline.
 * True too if the ports cannot be found out or the wait is interrupted, since doubt waits. */
bool server_shows_life(struct server *server, int64_t deadline);

/* Reads and decodes the slot. With no leader it may be one member's stale copy, marked as such. */
bool server_peek_slot(struct server *server, int64_t deadline, struct slot *slot,
                      struct error *err);
/* The same for a decision: a stale copy is ERR_UNAVAILABLE. */
bool server_read_slot(struct server *server, int64_t deadline, struct slot *slot,
                      struct error *err);

/* tls_probe.c: what listens at an address? Asked in plain HTTP, and with no credentials. */

enum tls_probe {
    TLS_PROBE_REFUSED, /* nothing does */
    TLS_PROBE_PLAIN,   /* something answers without TLS */
    TLS_PROBE_OTHER,   /* something speaks TLS or another protocol, or there is no telling */
};

enum tls_probe tls_probe(struct net *net, const struct endpoint *endpoint, int64_t deadline);

/* The same address with the other scheme. False for a unix socket. */
bool tls_probe_other_scheme(const struct endpoint *endpoint, struct endpoint *turned);

#endif
