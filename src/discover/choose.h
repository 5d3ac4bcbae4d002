/* Which of several servers is meant. */
#ifndef BOWOUT_DISCOVER_CHOOSE_H
#define BOWOUT_DISCOVER_CHOOSE_H

#include "discover/processes.h"

#define CHOOSE_ENDPOINTS_MAX 32

/* The addresses in a client's variable, such as ETCDCTL_ENDPOINTS, in our own environment. */
struct client_endpoints {
    size_t count;
    struct endpoint items[CHOOSE_ENDPOINTS_MAX];
};

bool choose_read_variable(const struct product *product, struct client_endpoints *endpoints,
                          struct error *err);

/* The first of them that is this server's own, or NULL. Either of the two may be NULL. */
const struct endpoint *choose_own_endpoint(const struct client_endpoints *endpoints,
                                           const struct candidate *candidate,
                                           const struct profile *profile);

/* The candidate that answers at the endpoint, or NULL. */
const struct candidate *choose_by_endpoint(const struct candidates *candidates,
                                           const struct endpoint *endpoint);

/* Keeps the candidates that a command with no other hint acts on, or with `name` (--server) those
 * that go by it. If none is left, `why_none` says what there was; its kind is ERR_NONE if there was
 * nothing. */
void choose_narrow(struct candidates *candidates, const char *name, struct error *why_none);

/* Sets `err` to a list of the candidates that asks for --server. Returns false. */
bool choose_ask(const struct candidates *candidates, struct error *err);

#endif
