#include "check/check.h"
#include "discover/k3s.h"
#include "discover/kubelet.h"
#include "init/limits.h"

static void check_windows_hold(struct check *check, const struct settings *settings)
{
    if (settings->hold_ms > 0 || settings->reboot_hold_ms > 0)
        check_add(check, "hold", FINDING_WARN,
                  "restart under `bowout guard`, which waits before anything stops; to bound the "
                  "wait, install with a finite --hold and --reboot-hold",
                  "Windows cannot put a stop off, so it waits after it has begun: in a shutdown "
                  "nobody can log in, a power-off waits as a reboot does, and `bowout cancel` "
                  "cannot call it off");
}

void check_host_limits(struct check *check, const struct server *server)
{
    struct init_limits limits;
    if (!server_has_cluster(server))
        return;
    init_limits_read(&limits);
    if (limits.is_windows)
        check_windows_hold(check, &server->settings);
    if (limits.is_ec2 && !server->target.known_client)
        check_add(check, "provider", FINDING_WARN,
                  "reboot from inside the machine, or run `bowout drain` before you call EC2",
                  "a few minutes after a reboot by its API or console, EC2 resets this machine "
                  "whether or not it has had its turn");
    if (limits.gate_comes_late)
        check_add(check, "unit-folder", FINDING_WARN,
                  "move bowout's files to /usr/lib/systemd/system or, if that is read-only, to "
                  "/etc/systemd/system",
                  "the gate is in " INIT_LOCAL_UNIT_FOLDER ", which may not be mounted yet when "
                  "systemd loads its units at a boot");
    if (k3s_owns(server->target.data_dir) && kubelet_has_run("system-upgrade-controller"))
        check_add(check, "upgrade-controller", FINDING_WARN,
                  "set `concurrency: 1` in the servers' Plan, and start an upgrade only while "
                  "`bowout status` shows every member healthy",
                  "system-upgrade-controller runs in this cluster, and restarts k3s or RKE2 by a "
                  "signal, which waits for no turn");
}
