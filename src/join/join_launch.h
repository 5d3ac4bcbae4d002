/* Tells an etcd that is about to start which cluster it joins, in whichever way it will heed. */
#ifndef BOWOUT_JOIN_JOIN_LAUNCH_H
#define BOWOUT_JOIN_JOIN_LAUNCH_H

#include "join/join_member.h"
#include "state/store.h"

/* Appends the value for etcd's initial-cluster. `id` is the member's own in the list. */
bool join_write_initial_cluster(const struct join_member *member,
                                const struct etcd_raft_config *raft_config, uint64_t id,
                                struct buffer *out, struct error *err);

/* Start it zeroed; join_launch_free() frees it. */
struct join_launch {
    char **argv;  /* ended by NULL */
    char *env[3]; /* "NAME=value", ended by NULL */
    struct values owned;
};

/* In each of these `cluster` is "" for a member that has its data, and needs no telling. A member
 * with a configuration file gets a copy of it, in the state folder, with the settings added. */
bool join_launch_prepare(const struct join_member *member, const struct state_store *store,
                         const char *cluster, char *const *argv, struct join_launch *launch,
                         struct error *err);
void join_launch_free(struct join_launch *launch);

/* Sets the variables in an environment file, and keeps its other lines. */
bool join_write_env_file(const char *cluster, const char *path, struct error *err);

#endif
