/* What a server will need to start again and rejoin, and how each of those things stands now. */
#ifndef BOWOUT_DISCOVER_NEEDS_H
#define BOWOUT_DISCOVER_NEEDS_H

#include "discover/source.h"

#define NEEDS_MAX 16

enum need_state {
    NEED_MET,
    NEED_ENDING,   /* met, but not for much longer */
    NEED_DOUBTFUL, /* it looks unmet, and the server may come back all the same */
    NEED_UNMET,    /* for certain */
};

struct need {
    const char *name; /* of the finding that `check` makes of it */
    enum need_state state;
    bool is_configuration;
    char detail[ERROR_TEXT_MAX];
    const char *fix; /* may be NULL */
};

/* Start it zeroed, but for `now`. */
struct needs {
    int64_t now; /* seconds since 1970 */
    /* Unless NULL, why the start may not go as we read it. What is added meanwhile is not certain.
     */
    const char *doubt;
    size_t count;
    struct need items[NEEDS_MAX];
};

/* One that says the same as an earlier one is not listed twice. `name` and `fix` must last. */
void needs_add(struct needs *needs, const struct need *need);

/* The first of the gravest; NULL if there is none. */
const struct need *needs_worst(const struct needs *needs);

/* Adds a failure to read the server's configuration. */
void needs_add_configuration(struct needs *needs, const struct error *cause);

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

void needs_tls(struct needs *needs, const struct source *source, const struct tls_files *files);

#endif
