/* How a running server will be started next: as its unit now says or, with no unit, as it was the
 * last time. Nothing is run. */
#ifndef BOWOUT_DISCOVER_NEXT_START_H
#define BOWOUT_DISCOVER_NEXT_START_H

#include "discover/preflight.h"
#include "discover/product.h"

struct next_start {
    const struct product *product;
    long pid;          /* of the server itself, which is trusted; 0 if there is no such process */
    const char *unit;  /* NULL if it has none */
    const char *files; /* unless NULL, --server-config, which is read in place of its arguments */
    bool contained;    /* the unit starts a container, and not the server itself */
};

/* Adds what that start needs. */
void next_start_preflight(const struct next_start *start, struct preflight *preflight);

#endif
