#include "init/systemd/install_plan.h"

#include <string.h>

/* How each runtime's scopes begin, in the order of their files from INSTALL_CONTAINERD_ORDER on. */
static const char *const SCOPES[] = {"cri-containerd-", "crio-", "docker-"};

/* A container's scope has no default dependencies, and a reload takes the conflict off its slice.
 * It would then be left to the final kill, when the network has gone. */
static const char ORDER[] =
    "# In a shutdown, this container is stopped after the gate and before the network.\n"
    "[Unit]\n"
    "Conflicts=shutdown.target\n"
    "Before=" SYSTEMD_GATE " shutdown.target\n"
    "After=network.target\n";

static const char SOCKET[] = "[Unit]\n"
                             "Description=Where the preStop hook of etcd's pod calls bowout\n"
                             "Documentation=man:bowout(8)\n"
                             "\n[Socket]\n"
                             "ListenStream=" INSTALL_POD_HOOK_HOST ":" INSTALL_POD_HOOK_PORT "\n"
                             "# Or a burst of calls would close the socket for good.\n"
                             "TriggerLimitBurst=0\n";

static const char ANSWERER[] =
    "[Unit]\n"
    "Description=Take this node's turn if the kubelet is shutting down\n"
    "Documentation=man:bowout(8)\n"
    "CollectMode=inactive-or-failed\n"
    "StartLimitIntervalSec=0\n"
    "\n[Service]\n"
    "# A call that nobody has taken would start it again without a pause.\n"
    "Restart=on-failure\n"
    "RestartSec=1\n"
    "StandardInput=socket\n"
    "StandardOutput=journal\n";

static int stem_length(const char *service)
{
    return (int)(strlen(service) - strlen(".service"));
}

void install_pod_name(struct install_plan *plan)
{
    const char *service = plan->service;
    int stem = stem_length(service);
    for (size_t i = 0; i < COUNT_OF(SCOPES); i++)
        text_format(plan->files[INSTALL_CONTAINERD_ORDER + i].path, OS_PATH_MAX,
                    INSTALL_UNIT_FOLDER "/%s.scope.d/bowout-%.*s.conf", SCOPES[i], stem, service);
    char *socket = plan->files[INSTALL_PRE_STOP_SOCKET].unit;
    text_format(socket, INIT_UNIT_MAX, "bowout-%.*s-pre-stop.socket", stem, service);
    text_format(plan->files[INSTALL_PRE_STOP_SOCKET].path, OS_PATH_MAX, INSTALL_UNIT_FOLDER "/%s",
                socket);
    text_format(plan->files[INSTALL_PRE_STOP_UNIT].path, OS_PATH_MAX,
                INSTALL_UNIT_FOLDER "/bowout-%.*s-pre-stop@.service", stem, service);
}

void install_pod_fill(struct install_plan *plan, const char *program, const char *sandbox)
{
    for (size_t i = 0; i < COUNT_OF(SCOPES); i++)
        install_file_begin(plan, INSTALL_CONTAINERD_ORDER + i, ORDER);
    /* One process takes all the calls. With Accept=yes, systemd would drop the kubelet's once
     * others had used up MaxConnections=. The service is a template so that it replaces the file of
     * 0.2.0. */
    buffer_format(install_file_begin(plan, INSTALL_PRE_STOP_SOCKET, SOCKET),
                  "Service=bowout-%.*s-pre-stop@all.service\n", stem_length(plan->service),
                  plan->service);
    struct buffer *text = install_file_begin(plan, INSTALL_PRE_STOP_UNIT, ANSWERER);
    buffer_append_text(text, "ExecStart=");
    unit_text_word(text, program, false);
    buffer_format(text, " hook pre-stop\n%s", sandbox);
    buffer_format(&plan->files[INSTALL_DROP_IN].text, "Wants=%s\n" INSTALL_POD_MARK,
                  plan->files[INSTALL_PRE_STOP_SOCKET].unit);
}
