/* What a backend does for a group's hosts, beside keeping their keys. backend.h says what every
 * operation promises. */
#ifndef BOWOUT_BACKEND_GROUP_H
#define BOWOUT_BACKEND_GROUP_H

#include "backend/cluster.h"
#include "util/buffer.h"

/* Whom a policy is for. */
struct group_grantee {
    const char *program; /* the product's own client */
    const char *group;
    const char *keys; /* how the name of each of the group's keys begins */
    const char *host;
    bool is_client; /* the host's own client agent, which the rest of this table acts on */
    bool is_voter;  /* its credentials also serve the stops of its own server */
    bool may_leave;
};

struct group_ops {
    /* Appends the commands that give the host the least that it needs, and fills the rest of
     * `grant`. `user` is room for grant->user. False if a voter's own rights cover it. */
    bool (*write_grant)(const struct group_grantee *grantee, struct buffer *commands,
                        struct grant *grant, char user[MEMBER_NAME_MAX]);

    /* The rest are NULL where there are no client agents. Each is for the local one, after
     * identify(). */

    /* Has the cluster send it no more work. `again` says that an earlier call may still be in
     * force. What an operator had set stays as it is, here and in restore(). */
    bool (*withdraw)(struct backend *backend, int64_t deadline, const char *reason, bool again,
                     struct error *err);
    bool (*restore)(struct backend *backend, int64_t deadline, struct error *err);

    /* Each looks once. ERR_UNAVAILABLE says what is still missing. */
    bool (*is_vacated)(struct backend *backend, int64_t deadline, struct error *err);
    bool (*is_back)(struct backend *backend, int64_t deadline, struct error *err);

    /* Tries the rights that those four need, and changes nothing. */
    bool (*try_rights)(struct backend *backend, int64_t deadline, struct error *err);
};

extern const struct group_ops GROUP_OF_ETCD, GROUP_OF_CONSUL, GROUP_OF_NOMAD, GROUP_OF_VAULT;

#endif
