/* Which section of bowout.conf, and which installation, hold for a server. */
#ifndef BOWOUT_SERVER_SECTION_H
#define BOWOUT_SERVER_SECTION_H

#include "server/server.h"

/* What the search has shown of a server. */
struct section_facts {
    const struct product *product;
    const char *member;
    const char *unit;
    long pid;        /* that was named or found */
    long server_pid; /* the same, or one that it started */
    const struct endpoint *endpoint;
};

/* Merges the settings by the options alone or, unless they are NULL, by the facts too. The results
 * point into the choice and its sources. */
void section_choose(const struct server_choice *choice, const struct section_facts *facts,
                    struct settings *settings, const char **section,
                    const struct installation **installation);

/* Chooses again, now that the server has been looked for. `record` is what this host remembers of
 * one that was not found. True if that changed the settings, so that the search is to be repeated.
 */
bool section_complete(struct server *server, const struct server_record *record);

/* Reads bowout.conf again, for the settings of the credentials alone. They stay as they are if the
 * file cannot be read. */
bool section_reread(struct server *server, struct error *err);

/* The product that an installation is for, by what root wrote; NULL if that does not say. */
const struct product *section_installed_product(const struct sources *sources,
                                                const struct installation *installation);

/* The same for a section, by its `backend` or its name. False for one whose backend is none. */
bool section_product(const struct option_values *file, const char *section,
                     const struct product **product);

#endif
