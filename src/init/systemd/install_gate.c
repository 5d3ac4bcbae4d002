#include "init/systemd/install_plan.h"

#include "os/linux/linux.h"

/* The least that the rest of a shutdown is left after the longest wait at the gate. */
#define REST_OF_SHUTDOWN_MS MINUTES(5)

const char *const GATE_TARGETS[GATE_TARGET_COUNT] = {"reboot.target", "kexec.target",
                                                     "soft-reboot.target"};

/* Units stop in the reverse of their order. The drop-ins put every service and scope before the
 * gate; what a login needs is also named here, for a systemd before 244, which ignores them. */
static const char GATE[] =
    "[Unit]\n"
    "Description=bowout's gate, at which a reboot waits for its turn\n"
    "Documentation=man:bowout(8)\n"
    "DefaultDependencies=no\n"
    "IgnoreOnIsolate=yes\n"
    "Conflicts=shutdown.target\n"
    "Before=shutdown.target\n"
    "After=basic.target multi-user.target network.target network-online.target remote-fs.target\n"
    "After=dbus.service systemd-logind.service systemd-user-sessions.service\n"
    "After=ssh.service sshd.service\n"
    "\n[Service]\n"
    "Type=oneshot\n"
    "RemainAfterExit=yes\n"
    "NotifyAccess=exec\n";

static const char STARTER[] =
    "# The gate comes after every service, so a plain start would wait for the end of the boot.\n"
    "[Unit]\n"
    "Description=Start bowout's gate\n"
    "Documentation=man:bowout(8)\n"
    "DefaultDependencies=no\n"
    "StartLimitIntervalSec=0\n"
    "\n[Service]\n"
    "Type=oneshot\n"
    "ExecStart=systemctl start --no-block --job-mode=ignore-dependencies " SYSTEMD_GATE "\n";

static const char ORDER[] = "# In a shutdown, this unit runs on until the gate lets the host go.\n"
                            "[Unit]\n"
                            "Before=" SYSTEMD_GATE "\n";

static const char EXEMPTION[] =
    "# Hides the file of this name in service.d from the gate itself.\n";

static const char SOFT_REBOOT[] =
    "# A soft-reboot keeps the kernel's boot id, by which bowout knows that a drained host is "
    "back.\n"
    "[Unit]\n"
    "Description=Give bowout a new boot id\n"
    "Documentation=man:bowout(8)\n"
    "DefaultDependencies=no\n"
    "After=shutdown.target\n"
    "Before=final.target\n"
    "\n[Service]\n"
    "Type=oneshot\n"
    "TimeoutStartSec=10\n"
    "ExecStart=install -m 644 /proc/sys/kernel/random/uuid " LINUX_SOFT_BOOT_ID "\n";

void install_gate_add(struct gate_needs *needs, int64_t budget_ms, int64_t reboot_ms)
{
    needs->budget_ms = duration_min(needs->budget_ms + budget_ms, NEVER);
    needs->reboot_ms = duration_min(needs->reboot_ms + reboot_ms, NEVER);
}

/* The rest of the shutdown keeps the time that it had. */
static void raise_limit(struct install_plan *plan, size_t target, int64_t wait_ms, int64_t limit_ms)
{
    if (!limit_ms || limit_ms >= NEVER || wait_ms + REST_OF_SHUTDOWN_MS <= limit_ms)
        return;
    int64_t raised = duration_min(wait_ms + limit_ms, NEVER);
    unit_text_limit(
        install_file_begin(plan, INSTALL_REBOOT_LIMIT + target,
                           "# The longest wait at the gate, and the limit as it was.\n[Unit]\n"),
        "JobTimeoutSec", raised);
    buffer_format(&plan->notes,
                  "systemd forces %s after %s, which would cut a wait short: raised to %s.\n",
                  GATE_TARGETS[target], duration_show(limit_ms).text,
                  raised < NEVER ? duration_show(raised).text : "no limit");
}

void install_gate_fill(struct install_plan *plan, const struct gate_needs *needs,
                       const int64_t limits_ms[GATE_TARGET_COUNT], const char *program)
{
    if (!needs->budget_ms)
        return;
    struct buffer *text = install_file_begin(plan, INSTALL_GATE, GATE);
    buffer_append_text(text, "ExecStop=-");
    unit_text_word(text, program, false);
    buffer_append_text(text, " hook shutdown\n"
                             "# For a bowout that hangs. One that holds the reboot extends it.\n");
    unit_text_limit(text, "TimeoutStopSec", needs->budget_ms + INSTALL_STOP_MARGIN_MS);
    install_file_begin(plan, INSTALL_GATE_STARTER, STARTER);
    install_file_begin(plan, INSTALL_GATE_EXEMPTION, EXEMPTION);
    install_file_begin(plan, INSTALL_SERVICES_ORDER, ORDER);
    install_file_begin(plan, INSTALL_SCOPES_ORDER, ORDER);
    if (limits_ms[INSTALL_SOFT_REBOOT_LIMIT - INSTALL_REBOOT_LIMIT]) {
        install_file_begin(plan, INSTALL_SOFT_REBOOT_UNIT, SOFT_REBOOT);
        install_file_begin(plan, INSTALL_SOFT_REBOOT_WANTS,
                           "[Unit]\nWants=" SYSTEMD_SOFT_REBOOT "\n");
    }
    for (size_t i = 0; i < GATE_TARGET_COUNT; i++)
        raise_limit(plan, i, needs->reboot_ms, limits_ms[i]);
}
