#include "server/node.h"

#include "discover/kubelet.h"
#include "discover/processes.h"

static const struct node_kind KINDS[] = {
    {"rke2-server", "/var/lib/rancher/rke2/agent/pod-manifests/etcd.yaml", true},
    {"kubelet", "/etc/kubernetes/manifests/etcd.yaml", false},
};

const struct node_kind *node_kind(const char *unit)
{
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (sources_same_stem(KINDS[i].unit, unit))
            return &KINDS[i];
    return NULL;
}

const struct installation *node_installation(const struct sources *sources)
{
    for (size_t i = 0; i < sources->installed_count; i++)
        if (node_kind(sources->installed[i]->name))
            return sources->installed[i];
    return NULL;
}

const struct node_kind *node_kind_here(const struct sources *sources)
{
    const struct installation *installation = node_installation(sources);
    if (installation)
        return node_kind(installation->name);
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        struct init_unit unit;
        struct error ignored;
        long pid = 0;
        if (init_find_unit(KINDS[i].unit, &unit, &pid, &ignored) && pid)
            return &KINDS[i];
    }
    return NULL;
}

bool node_runs(struct server *server)
{
    return server->target.product == &PRODUCT_ETCD &&
           (server->target.static_pod || server_unit(server)->owner == INIT_OWNER_KUBELET);
}

bool node_has_pod(struct server *server, const struct node_kind *kind, bool *has, struct error *err)
{
    if (text_starts_with(server->settings.policy ? server->settings.policy : "", "leave"))
        return error_set(err, ERR_USAGE,
                         "a pod's etcd never leaves in a shutdown, so --policy %s cannot be kept: "
                         "remove the node with Kubernetes' own tools",
                         server->settings.policy);
    *has = node_runs(server) || (!server->process && os_file_exists(kind->manifest));
    if (server->presence == PRESENCE_AMBIGUOUS ||
        (!*has && !server->process && !server_is_vacant(server))) {
        if (server->trouble.kind == ERR_NONE)
            return error_set(err, ERR_USAGE, "no process here is the etcd at %s",
                             server->target.endpoint.url);
        *err = server->trouble;
        return false;
    }
    const struct init_unit *unit = server_unit(server);
    if (*has || !server->process || unit->drains_itself)
        return true;
    return error_set(err, ERR_USAGE,
                     "this node's etcd (pid %ld) is no pod, so that would not protect it: run "
                     "`bowout install %s`",
                     server->target.pid, unit->name[0] ? unit->name : "ITS-UNIT");
}

bool node_read_shutdown(const struct node_kind *kind, struct kubelet_shutdown *shutdown,
                        struct error *err)
{
    struct source kubelet = {.pid = kubelet_delayer()};
    if (!kubelet.pid)
        return error_set(err, ERR_UNSUPPORTED, "the kubelet does not delay a shutdown");
    struct os_facts facts;
    bool ok = os_inspect_process(kubelet.pid, &facts, err) &&
              processes_fill_source(&facts, &kubelet, err) &&
              kubelet_read_shutdown(&kubelet, kind->manifest, shutdown, err);
    os_inspect_free(&facts);
    source_free(&kubelet);
    return ok;
}
