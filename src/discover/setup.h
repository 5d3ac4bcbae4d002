/* A server's set-up: the program that it runs, and the configuration that it was started with. */
#ifndef BOWOUT_DISCOVER_SETUP_H
#define BOWOUT_DISCOVER_SETUP_H

#include "discover/product.h"

#define SETUP_DIGEST_MAX 33

struct setup {
    /* Of its program's date, its arguments, its own variables and Go's, and the text of
     * its configuration files. */
    char digest[SETUP_DIGEST_MAX];
    /* A file was written after the process began, so the digest may not be of what it read. */
    bool edited;
};

/* Of the trusted server `pid`. False if that process cannot be looked into. */
bool setup_read(long pid, const struct product *product, struct setup *setup);

#endif
