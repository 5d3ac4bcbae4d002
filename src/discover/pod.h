/* A static pod's manifest, as kubeadm writes one for etcd. */
#ifndef BOWOUT_DISCOVER_POD_H
#define BOWOUT_DISCOVER_POD_H

#include "discover/source.h"

/* Fills in the command line, environment and host mounts of the manifest's etcd container. `name`
 * is for messages. */
bool pod_read(const struct values *manifest, const char *name, struct source *source,
              struct error *err);

/* The key under which that container is. False if there is none. */
bool pod_find_etcd(const struct values *manifest, char container[VALUES_KEY_MAX]);

#endif
