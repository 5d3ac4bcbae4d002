/* The findings on a Kubernetes node whose etcd is a static pod. */
#ifndef BOWOUT_CHECK_CHECK_NODE_H
#define BOWOUT_CHECK_CHECK_NODE_H

#include "check/check.h"

/* Adds none for any other server. Returns whether `install` has set the node up. */
bool check_node(struct check *check, struct server *server);

#endif
