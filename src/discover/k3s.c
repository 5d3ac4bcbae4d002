#include "discover/k3s.h"

#include <string.h>

#include "discover/source.h"

#define USUAL_FOLDER "/var/lib/rancher/k3s/server"
#define ETCD_FOLDER "/db/etcd"

/* With --log it starts itself again through /proc/self/exe. */
bool k3s_may_be(const char *name)
{
    return text_starts_with(name, "k3s") || text_equal(name, "exe");
}

/* It overwrites its arguments with one word, such as "/usr/local/bin/k3s server". */
static bool has_title(const struct os_facts *facts, const char *role)
{
    const char *title = source_file_name(buffer_text(&facts->arguments));
    const char *space = strchr(title, ' ');
    return text_starts_with(title, "k3s") && space && text_starts_with(space + 1, role);
}

static bool find_config(long pid, const char *folder, char config[OS_PATH_MAX])
{
    char reached[OS_PATH_MAX];
    return folder[0] && text_format(config, OS_PATH_MAX, "%s" ETCD_FOLDER "/config", folder) &&
           os_inspect_path(pid, config, reached, sizeof reached) &&
           os_inspect_file(reached, NULL) == OS_PATH_FILE;
}

/* --data-dir is hidden with the other arguments, but a server makes that folder its working one.
 * The servers of some releases of 2024 call themselves agents. */
enum k3s_store k3s_look(long pid, const struct os_facts *facts, char config[OS_PATH_MAX])
{
    bool server = has_title(facts, "server");
    if ((server || has_title(facts, "agent")) && find_config(pid, facts->workdir, config))
        return K3S_ETCD;
    if (!server)
        return K3S_NO_SERVER;
    /* One that is starting is not in its folder yet. Only root can tell that a file is not there.
     */
    if (!text_ends_with(facts->workdir, "/server") &&
        (find_config(pid, USUAL_FOLDER, config) || !facts->environment_known))
        return K3S_ETCD;
    return K3S_OTHER_STORE;
}

bool k3s_owns(const char *data_dir)
{
    return text_ends_with(data_dir, "/server" ETCD_FOLDER);
}

/* A member that is removed behind their backs sets its data aside, and joins anew. */
bool k3s_allows_member_changes(const char *data_dir, struct error *err)
{
    return !k3s_owns(data_dir) ||
           error_set(err, ERR_REFUSED,
                     "k3s and RKE2 add and remove etcd's members themselves: remove a node with "
                     "`kubectl delete node`, and add one by starting it with --server");
}
