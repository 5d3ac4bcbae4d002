/* An etcd that is about to start: how it is configured, and whose data it has. */
#ifndef BOWOUT_JOIN_JOIN_MEMBER_H
#define BOWOUT_JOIN_JOIN_MEMBER_H

#include "backend/etcd/reply.h"
#include "backend/etcd/wal.h"
#include "config/settings.h"
#include "discover/source.h"
#include "state/store.h"

enum join_data {
    JOIN_DATA_NONE,
    JOIN_DATA_NO_LOG,  /* a database without a log, which etcd would take for a fresh start */
    JOIN_DATA_UNKNOWN, /* a log that does not say whose it is */
    JOIN_DATA_OWNED,
};

/* Start it zeroed; join_member_free() frees it. */
struct join_member {
    struct source source;
    char name[MEMBER_NAME_MAX];
    bool forces_new_cluster;
    char peer_urls[ETCD_PEER_URLS_MAX];
    char config_file[OS_PATH_MAX]; /* unless "", all that etcd reads */
    char data_dir[OS_PATH_MAX];
    char wal_dir[OS_PATH_MAX]; /* "" if the log is inside the data folder */
    enum join_data data;
    struct etcd_owner owner;
};

/* Reads our environment, then --server-config and --env-file, then `argv`, which may be NULL. */
bool join_member_read(const struct settings *settings, char *const *argv,
                      struct join_member *member, struct error *err);
void join_member_free(struct join_member *member);

/* Is it listed at one of this member's peer URLs? With `all`, at exactly those? */
bool join_member_is_at(const struct join_member *member, const struct etcd_member *listed,
                       bool all);

/* Moves its data aside, where a crash at any point leaves a state that can be archived again. */
bool join_member_archive(struct join_member *member, struct error *err);

/* join_launch.c: tells an etcd that is about to start which cluster it joins, in whichever way it
 * will heed. */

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
