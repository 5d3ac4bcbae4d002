/* What a server will need to start again and rejoin, and how each of those things stands now. */
#ifndef BOWOUT_DISCOVER_PREFLIGHT_H
#define BOWOUT_DISCOVER_PREFLIGHT_H

#include "discover/source.h"

#define PREFLIGHT_ITEMS_MAX 16

enum preflight_state {
    PREFLIGHT_MET,
    PREFLIGHT_ENDING,   /* met, but not for much longer */
    PREFLIGHT_DOUBTFUL, /* it looks unmet, and the server may come back all the same */
    PREFLIGHT_UNMET,    /* for certain */
};

struct preflight_item {
    const char *name; /* of the finding that `check` makes of it */
    enum preflight_state state;
    bool is_configuration;
    char detail[ERROR_TEXT_MAX];
    const char *fix; /* may be NULL */
};

/* Start it zeroed, but for `now`. */
struct preflight {
    int64_t now; /* seconds since 1970 */
    /* Unless NULL, why the start may not go as we read it. What is added meanwhile is not certain.
     */
    const char *doubt;
    size_t count;
    struct preflight_item items[PREFLIGHT_ITEMS_MAX];
};

/* One that says the same as an earlier one is not listed twice. `name` and `fix` must last. */
void preflight_add(struct preflight *preflight, const struct preflight_item *item);

/* The first of the gravest; NULL if there is none. */
const struct preflight_item *preflight_worst(const struct preflight *preflight);

/* Adds a failure to read the server's configuration. */
void preflight_add_configuration(struct preflight *preflight, const struct error *cause);

enum tls_use {
    TLS_API,
    TLS_PEER,
    TLS_RPC,
};

/* The files of one port. Any may be NULL. */
struct tls_files {
    enum tls_use use;
    const struct value *cert;
    const struct value *key;
    const struct value *authority;
    bool unverified; /* they must load, but it may be that nobody looks at their dates */
};

void preflight_tls(struct preflight *preflight, const struct source *source,
                   const struct tls_files *files);

#endif
