/* The way from this host to a server whose container has a network of its own. */
#ifndef BOWOUT_DISCOVER_PUBLISHED_H
#define BOWOUT_DISCOVER_PUBLISHED_H

#include "discover/profile.h"

/* Where this host reaches what listens at `inside`: the port that is published for it, else the
 * container's own address. */
bool published_find(const struct profile *profile, const struct container *container,
                    const struct endpoint *inside, struct os_socket *outside);

/* Does a connection to this numeric address and port go into the container? `inside` is the port at
 * which it arrives, or 0 if that is not known. */
bool published_leads_in(const struct container *container, const char *host, unsigned port,
                        unsigned *inside);

#endif
