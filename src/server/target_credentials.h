/* The part of target_resolve() that finds what we log in with. */
#ifndef BOWOUT_SERVER_TARGET_CREDENTIALS_H
#define BOWOUT_SERVER_TARGET_CREDENTIALS_H

#include "server/target.h"

/* Each value comes from our own options, else the product's variables, else the server's
 * configuration. The target has its endpoint, and `server` its product. */
bool target_find_credentials(const struct settings *settings, const struct profile *profile,
                             struct target *target, struct error *err);

#endif
