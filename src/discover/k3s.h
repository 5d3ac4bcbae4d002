/* k3s runs etcd inside its own process. RKE2, which is built on it, runs etcd in a static pod. Both
 * write etcd's configuration themselves, and see to its membership. */
#ifndef BOWOUT_DISCOVER_K3S_H
#define BOWOUT_DISCOVER_K3S_H

#include "os/inspect.h"

enum k3s_store {
    K3S_NO_SERVER,
    K3S_OTHER_STORE, /* SQLite, or one that is outside it */
    K3S_ETCD,
};

/* Is a process of this name worth a k3s_look()? */
bool k3s_may_be(const char *name);

/* With K3S_ETCD, `config` is etcd's configuration file as the process sees it. */
enum k3s_store k3s_look(long pid, const struct os_facts *facts, char config[OS_PATH_MAX]);

/* ERR_REFUSED if this is the data folder of the etcd of a k3s or an RKE2. */
bool k3s_allows_member_changes(const char *data_dir, struct error *err);

/* Is that the data folder of an etcd that k3s or RKE2 runs? */
bool k3s_owns(const char *data_dir);

#endif
