/* Which of several servers is meant. */
#ifndef BOWOUT_DISCOVER_CHOOSE_H
#define BOWOUT_DISCOVER_CHOOSE_H

#include "discover/processes.h"
#include "init/variables.h"

#define CHOOSE_ENDPOINTS_MAX 32

/* The addresses in a client's variable, such as ETCDCTL_ENDPOINTS. */
struct client_endpoints {
    bool of_unit; /* the variable is that of the server's unit, and not our own */
    char origin[ORIGIN_MAX];
    size_t count;
    struct endpoint items[CHOOSE_ENDPOINTS_MAX];
};

/* Our own variable comes first. `unit` may be NULL. */
bool choose_read_variable(const struct product *product, const struct init_variables *unit,
                          struct client_endpoints *endpoints, struct error *err);

/* The first of them that is this server's own, or NULL. Either of the two may be NULL. */
const struct endpoint *choose_own_endpoint(const struct client_endpoints *endpoints,
                                           const struct candidate *candidate,
                                           const struct profile *profile);

/* The candidate that answers at the endpoint, or NULL. */
const struct candidate *choose_by_endpoint(const struct candidates *candidates,
                                           const struct endpoint *endpoint);

/* Keeps the candidates that a command with no other hint acts on, or with `name` (--server) those
 * that go by it. False if there is no such one; the list then says what there was instead. */
bool choose_narrow(struct candidates *candidates, const char *name);

/* Is it one that counts only if it is named? If so, `why` says why, and how to name it. */
bool choose_explain_passed_over(const struct candidate *candidate, struct error *why);

/* False if its configuration shows that it is another server than the one with that data folder. */
bool choose_may_keep_data_in(const struct candidate *candidate, const char *data_dir);

/* Appends a list of the candidates to the error's sentence. */
void choose_describe(const struct candidates *candidates, struct error *err);

/* Sets `err` to a list of the candidates that asks for --server. Returns false. */
bool choose_ask(const struct candidates *candidates, struct error *err);

#endif
