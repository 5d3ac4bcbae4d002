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

/* Which stops it matters to. */
enum preflight_concern {
    CONCERNS_ANY,
    CONCERNS_REBOOT,
    /* Those of a member that has a cluster to come back to. It may be how a lost one is recovered.
     */
    CONCERNS_CLUSTER,
};

struct preflight_item {
    const char *name; /* of the finding that `check` makes of it */
    enum preflight_state state;
    enum preflight_concern concern;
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
    bool sees_reboots; /* it has a unit, so that a reboot is among its stops */
    size_t count;
    struct preflight_item items[PREFLIGHT_ITEMS_MAX];
};

/* One that says the same as an earlier one is not listed twice. `name` and `fix` must last. */
void preflight_add(struct preflight *preflight, const struct preflight_item *item);

/* Adds one that is PREFLIGHT_UNMET. */
void preflight_fail(struct preflight *preflight, const char *name, enum preflight_concern concern,
                    const char *fix, const char *format, ...) PRINTF_LIKE(5, 6);

/* Adds a setting with which the server exits at once. */
#define preflight_fail_setting(preflight, ...)                                                     \
    preflight_fail(preflight, "settings", CONCERNS_ANY, "correct that before the server restarts", \
                   __VA_ARGS__)

/* Adds a failure to read the server's configuration. */
void preflight_add_configuration(struct preflight *preflight, const struct error *cause);

/* Where a raft server keeps its log. */
struct raft_data {
    const struct value *folder; /* may be NULL */
    const char *log;            /* the folder inside it; "" for itself */
    /* Without its log it cannot rejoin, or would found a cluster. Else it may join as a new one. */
    bool needs_log;
};

void preflight_data(struct preflight *preflight, const struct source *source,
                    const struct raft_data *data);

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
