#include "check/check.h"
#include "discover/kubelet.h"
#include "init/install.h"
#include "run/stop_event.h"
#include "server/ask.h"
#include "server/node.h"
#include "util/duration.h"

#define FINDING "graceful-shutdown"
/* Enough for the other nodes of five to reboot first, also on hardware that is slow to boot. */
#define ADVISED_MS MINUTES(60)
#define FIX_MAX (OS_PATH_MAX + 2048)

static const char TURN_OFF[] = "take shutdownGracePeriod and its kind out of the kubelet's "
                               "configuration, and restart it";

static const char LIFT_LIMIT[] =
    "# Mask the file that beats the kubelet's. unattended-upgrades has this one.\n"
    "mkdir -p /etc/systemd/logind.conf.d\n"
    "ln -sf /dev/null /etc/systemd/logind.conf.d/unattended-upgrades-logind-maxdelay.conf\n"
    "systemctl kill --signal=HUP systemd-logind\n"
    "# Then restart the kubelet. If its graceful shutdown is meant to be off, remove\n"
    "# " KUBELET_LOGIND_FILE " instead.";

/* It is all YAML, so that it can be saved as it is. A probe would otherwise give an etcd that hangs
 * the pod's whole grace period. */
static void write_fix(const char *manifest, int64_t ms, char fix[FIX_MAX])
{
    long long seconds = (long long)(ms + 999) / 1000;
    text_format(fix, FIX_MAX,
                "# Add this to %s,\n"
                "# between `bowout drain` and `bowout resume`.\n"
                "# Also keep it as kubeadm's patch etcd.yaml, or an upgrade takes it out again.\n"
                "spec:\n"
                "  priority: 2000001000\n"
                "  terminationGracePeriodSeconds: %lld\n"
                "  containers:\n"
                "  - name: etcd\n"
                "    lifecycle:\n"
                "      preStop:\n"
                "        httpGet: {host: " INSTALL_POD_HOOK_HOST ", port: " INSTALL_POD_HOOK_PORT
                "}\n"
                "    livenessProbe: {terminationGracePeriodSeconds: 30}\n"
                "    startupProbe: {terminationGracePeriodSeconds: 30}\n"
                "# Give critical pods as long in the kubelet's configuration, and restart it:\n"
                "#   shutdownGracePeriod: %llds\n"
                "#   shutdownGracePeriodCriticalPods: %llds\n"
                "# Or take those settings out, so that a reboot waits at bowout's gate.",
                manifest, seconds, seconds + 60, seconds);
}

static bool hook_is_answered(struct server *server)
{
    struct endpoint endpoint;
    struct error ignored;
    return endpoint_parse("http://" INSTALL_POD_HOOK_HOST ":" INSTALL_POD_HOOK_PORT, &endpoint,
                          &ignored) &&
           tls_probe(server->net, &endpoint, server_call_deadline(server)) == TLS_PROBE_PLAIN;
}

/* A kubelet that cannot raise logind's limit takes no lock, and says so only in its log. */
static void check_lost_lock(struct check *check)
{
    struct kubelet_delay delay;
    if (kubelet_read_delay(&delay) && delay.allowed_ms < delay.requested_ms)
        check_add(check, "logind-limit", FINDING_WARN, LIFT_LIMIT,
                  "the kubelet's graceful shutdown is off, since it asked logind for %s and "
                  "InhibitDelayMaxSec allows %s; a reboot waits at the gate instead",
                  duration_show(delay.requested_ms).text, duration_show(delay.allowed_ms).text);
}

/* For a hook that the kubelet allows `allowed_ms`. */
static void check_hold(struct check *check, int64_t allowed_ms)
{
    struct kubelet_delay delay;
    if (kubelet_read_delay(&delay) && delay.allowed_ms < allowed_ms)
        check_add(check, "logind-limit", FINDING_FAIL, LIFT_LIMIT,
                  "logind goes on with a shutdown after %s (InhibitDelayMaxSec), while etcd's "
                  "preStop hook may still wait for its turn",
                  duration_show(delay.allowed_ms).text);
    check_add(check, "hold", FINDING_WARN, TURN_OFF,
              "a reboot that waits in the preStop hook cannot be put off: the other pods are "
              "stopping, `bowout cancel` cannot call it off, and after %s etcd stops without its "
              "turn. Before systemd 251 a power-off waits as long",
              duration_show(allowed_ms).text);
}

static void check_shutdown(struct check *check, struct server *server, const struct node_kind *kind,
                           bool installed, const char *install)
{
    struct kubelet_shutdown shutdown;
    struct error err;
    char fix[FIX_MAX];
    if (!node_read_shutdown(kind, &shutdown, &err)) {
        if (err.kind == ERR_UNSUPPORTED)
            check_lost_lock(check);
        else
            check_add(check, FINDING, FINDING_FAIL, "run this as root, or correct that file",
                      "the kubelet stops its pods ahead of a shutdown, and it is not known whether "
                      "etcd's waits for its turn: %s",
                      err.text);
        return;
    }
    int64_t needed_ms = stop_event_budget_ms(&server->settings);
    int64_t allowed_ms = duration_min(shutdown.pod_ms, shutdown.kubelet_ms);
    write_fix(shutdown.manifest, duration_max(needed_ms, ADVISED_MS), fix);
    if (!shutdown.has_hook)
        check_add(check, FINDING, FINDING_FAIL, kind->rewrites_manifest ? TURN_OFF : fix,
                  "the kubelet's graceful shutdown stops etcd before a reboot reaches the gate, "
                  "and the pod has no preStop hook that calls bowout");
    else if (allowed_ms < needed_ms)
        check_add(check, FINDING, FINDING_FAIL, fix,
                  "in a shutdown %s allows etcd's preStop hook %s, but wait, timeout and "
                  "kill-after come to %s",
                  allowed_ms == shutdown.pod_ms ? "the manifest" : "the kubelet's configuration",
                  duration_show(allowed_ms).text, duration_show(needed_ms).text);
    else if (!installed || !hook_is_answered(server))
        check_add(check, FINDING, FINDING_FAIL, install,
                  "bowout does not answer etcd's preStop hook at " INSTALL_POD_HOOK_HOST
                  ":" INSTALL_POD_HOOK_PORT);
    else
        check_add(check, FINDING, FINDING_OK, NULL,
                  "in a shutdown the kubelet lets etcd wait for its turn for up to %s",
                  duration_show(allowed_ms).text);
    if (shutdown.has_hook)
        check_hold(check, allowed_ms);
}

bool check_node(struct check *check, struct server *server)
{
    const struct node_kind *kind =
        node_runs(server) ? node_kind_here(server->choice.sources) : NULL;
    struct init_unit unit = {.owner = INIT_OWNER_UNIT};
    struct install_gate gate;
    char install[INIT_UNIT_MAX + 32];
    if (!kind)
        return false;
    text_format(unit.name, sizeof unit.name, "%s.service", kind->unit);
    text_format(install, sizeof install, "bowout install %s", kind->unit);
    bool installed = install_read_gate(unit.name, &gate);
    if (!installed)
        check_add(check, "unit", FINDING_WARN, install,
                  "a reboot of this node stops etcd without waiting for its turn");
    else if (!gate.active)
        check_add(check, "gate", FINDING_FAIL, install,
                  "bowout-gate.service is %s, so a reboot would not wait for its turn",
                  gate.exists ? "not active" : "missing");
    else
        check_install(check, &unit);
    check_shutdown(check, server, kind, installed, install);
    return installed;
}
