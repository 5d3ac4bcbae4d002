/* --server-config: discovery from files alone. */
#ifndef BOWOUT_DISCOVER_FILES_H
#define BOWOUT_DISCOVER_FILES_H

#include "discover/profile.h"

/* Is a file of this name and text YAML? */
bool files_is_yaml(const char *path, const char *text);

/* Reads a server's file or folder, and tells its format and product from what it holds. `product`
 * may be NULL. After a failure `server` holds what was found. */
bool files_discover(const char *path, const struct product *product, struct profile *profile,
                    struct error *err);

/* Adds what a start from those files needs. */
void files_preflight(const char *path, const struct product *product, struct preflight *preflight);

#endif
