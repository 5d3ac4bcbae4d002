/* The servers that run on this host, and how far each may be believed. */
#ifndef BOWOUT_DISCOVER_PROCESSES_H
#define BOWOUT_DISCOVER_PROCESSES_H

#include "discover/profile.h"
#include "init/init.h"

/* Anyone can start a process and call it etcd. */
enum trust {
    TRUST_NONE,
    TRUST_NAMED,   /* the operator named it, and it runs a server that an administrator installed */
    TRUST_ACCOUNT, /* it has the product's account, or a system service or root's container runs it
                    */
    TRUST_FULL,    /* it runs as we do or as an administrator, or it is beyond doubt the server */
};

struct candidate {
    long pid;
    long parent;
    const struct product *product;
    enum trust trust;
    bool installed;
    bool other_network;
    bool apart; /* in that network, and not served through this host by a port or a unit */
    struct container container;
    char owner[128];
};

/* Start it zeroed; processes_free() frees it. */
struct candidates {
    struct candidate *items;
    size_t count;
    long k3s_without_etcd; /* the pid of one that was passed over, or 0 */
};

/* Every process that looks like a server of `product` (NULL: of any), in the order of PRODUCTS and
 * then of pids. */
bool processes_find(const struct product *product, struct candidates *found, struct error *err);

/* The process `pid` if it is a server, else the servers among its descendants or in the container
 * that it launched. `vouched` is the trust that the way in which it was named gives. ERR_NOT_FOUND
 * if there is no such process. */
bool processes_find_under(long pid, const struct product *product, enum trust vouched,
                          struct candidates *found, struct error *err);
/* If none was found because this host's server has no cluster, says so and returns true. */
bool processes_lack_cluster(const struct candidates *found, struct error *why);
void processes_free(struct candidates *found);

/* Says why a candidate is not trusted, and what to do about it. Returns false. */
bool processes_distrust(const struct candidate *candidate, struct error *err);

/* Adds what a process was started with to a source that has its pid. */
bool processes_fill_source(const struct os_facts *facts, struct source *source, struct error *err);

/* Reads its configuration, unless it is not trusted. */
bool processes_read(const struct candidate *candidate, struct profile *profile, struct error *err);

/* Who would revive this process? */
void processes_owner(const struct os_process *process, struct init_unit *unit);

void processes_listening(const struct candidate *candidate, struct listening *listening);

/* Is it shown to accept the connections to an endpoint that is numeric, localhost or a socket? */
bool processes_serves(const struct candidate *candidate, const struct endpoint *endpoint);

/* May our credentials go to an endpoint that was read from this process? */
bool processes_may_name(const struct candidate *candidate, const struct endpoint *endpoint,
                        struct error *err);

#endif
