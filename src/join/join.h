/* Brings an etcd member into a running cluster, as a learner, before it starts. The resume that
 * follows its start promotes it.
 *
 * Nothing is remembered between the steps: the member list and the data folder say how far an
 * earlier run came. So it can be run before every start, and again after a crash. */
#ifndef BOWOUT_JOIN_JOIN_H
#define BOWOUT_JOIN_JOIN_H

#include "server/open.h"

struct join;

/* For `run --join`. It blocks, and a stop request interrupts it. NULL means that the server must
 * not start. What `choice` points to and `argv` must outlive the result. */
struct join *join_prepare(const struct server_choice *choice, char *const *argv, struct error *err);

/* What to start instead of `argv`, and the os_spawn.extra_env that goes with it. */
char **join_argv(struct join *join);
char **join_env(struct join *join);

void join_free(struct join *join);

/* For `join`: the same, for a server that something else starts with --env-file. `argv` is
 * only read, and may be NULL. */
void join_for_unit(const struct server_choice *choice, char *const *argv, struct outcome *outcome);

#endif
