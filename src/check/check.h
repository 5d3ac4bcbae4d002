/* Tries today what a stop will need. It moves no leadership, leaves a held slot alone and changes
 * nothing that lasts. */
#ifndef BOWOUT_CHECK_CHECK_H
#define BOWOUT_CHECK_CHECK_H

#include <jansson.h>

#include "server/server.h"

#define CHECK_FINDINGS_MAX 64
#define CHECK_FIX_MAX ((size_t)64 << 10)

struct check {
    struct target target; /* as far as it was found, and without its secrets */
    bool failed;
    size_t count;
    struct finding {
        char name[32];
        enum finding_level level;
        char detail[2 * ERROR_TEXT_MAX];
        struct buffer fix; /* printable lines */
    } findings[CHECK_FINDINGS_MAX];
};

/* NULL only when memory runs out. */
struct check *check_run(struct server *server);
void check_free(struct check *check);

/* {"target": {...}, "checks": [...]}. The caller owns it. */
json_t *check_report(const struct check *check);

/* What was found, for showing. A secret from a variable has an origin and no value. */
#define CHECK_FACTS_MAX 12
struct fact {
    const char *name;
    const char *value;
    const char *origin;
};
size_t check_facts(const struct check *check, struct fact facts[CHECK_FACTS_MAX]);

const char *check_level_word(enum finding_level level);

/* The rest is for the files that make up the check. `fix` may be NULL. */
void check_add(struct check *check, const char *name, enum finding_level level, const char *fix,
               const char *format, ...) PRINTF_LIKE(5, 6);

/* The certificates and the files with secrets. `now` is in seconds since 1970. */
void check_files(struct check *check, int64_t now);

void check_cluster(struct check *check, struct server *server);
/* What to do about a call on the local server that has failed. Static. */
const char *check_fix_for(const struct error *err);

/* check_group.c. It takes the place of check_cluster() for a server that is in a group. */
void check_group(struct check *check, struct server *server);

/* check_grant.c. Appends a script that an administrator can paste to give bowout the rights that it
 * lacks: it reaches the server, keeps any new secret, names that in bowout.conf, and installs. */
void check_write_grant(struct server *server, const struct grant *grant, struct buffer *script);

/* Does that script keep a rider's secret apart from its carrier's? */
bool check_grant_has_own_section(const struct server *server);

/* check_neighbours.c. Other clustered servers on this host, for which nothing takes a turn. */
void check_neighbours(struct check *check, const struct server *server);

/* check_install.c. Is the host set up as `install` would set it up today? */

/* The time that a reboot must allow a server with these settings. May be NEVER. */
int64_t check_reboot_ms(const struct settings *settings);

/* The gates, and whether a wait can be put off. */
void check_install(struct check *check, const struct init_unit *unit);

/* check_node.c. The findings on a Kubernetes node whose etcd is a static pod. */

/* Adds none for any other server. Returns whether `install` has set the node up. */
bool check_node(struct check *check, struct server *server);

/* check_limits.c. What can stop a server past its turn on this kind of host, or makes a wait
 * costly there. */
void check_host_limits(struct check *check, const struct server *server);

/* check_site.c. The findings on what the operator has a say in: who is protected, and the site's
 * own steps. */

void check_site_members(struct check *check, struct server *server,
                        const struct cluster_view *view);

/* Runs neither of them. */
void check_site_steps(struct check *check, const struct settings *settings);

#endif
