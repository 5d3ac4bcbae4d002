#include "init/systemd/install_plan.h"

#include "os/linux/linux.h"

#define SPELT(number) #number
#define TEXT_OF(number) SPELT(number)
#define PROOF_PERIOD TEXT_OF(INSTALL_PROOF_EVERY_S)

/* Units stop in the reverse of their order. The drop-ins put every unit before the gates. A systemd
 * before 244 ignores those, so what a login needs is also named here. */
static const char GATE[] =
    "[Unit]\n"
    "Description=bowout's gate, at which a reboot asks for its turn\n"
    "Documentation=man:bowout(8)\n"
    "DefaultDependencies=no\n"
    "IgnoreOnIsolate=yes\n"
    "StartLimitIntervalSec=0\n"
    "Conflicts=shutdown.target\n"
    "Before=shutdown.target\n"
    "After=basic.target multi-user.target network.target network-online.target remote-fs.target\n"
    "After=dbus.service systemd-logind.service systemd-user-sessions.service\n"
    "After=ssh.service sshd.service\n"
    "\n[Service]\n"
    "Type=oneshot\n"
    "RemainAfterExit=yes\n"
    "NotifyAccess=exec\n";

static const char RESTART_GATE[] =
    "# Each server's drop-in for this unit makes it part of that server.\n"
    "[Unit]\n"
    "Description=bowout's gate, at which a restart asks for its turn\n"
    "Documentation=man:bowout(8)\n"
    "DefaultDependencies=no\n"
    "IgnoreOnIsolate=yes\n"
    "StartLimitIntervalSec=0\n"
    "Before=" SYSTEMD_GATE "\n"
    "\n[Service]\n"
    "Type=oneshot\n"
    "RemainAfterExit=yes\n"
    "TimeoutStopSec=60\n";

static const char WAITER[] = "[Unit]\n"
                             "Description=Wait for this host's turn to restart or reboot\n"
                             "Documentation=man:bowout(8)\n"
                             "DefaultDependencies=no\n"
                             "IgnoreOnIsolate=yes\n"
                             "StartLimitIntervalSec=0\n"
                             "\n[Service]\n"
                             "Restart=on-failure\n"
                             "RestartSec=1\n"
                             "NotifyAccess=main\n"
                             "WatchdogSec=120\n"
                             "# The site's steps are ended by bowout, which then undoes them.\n"
                             "KillMode=mixed\n";

static const char PROVER[] =
    "[Unit]\n"
    "Description=Prove that a stop of this host's servers could take its turn\n"
    "Documentation=man:bowout(8)\n"
    "# So that its start neither waits for a shutdown nor cancels one.\n"
    "DefaultDependencies=no\n"
    "StartLimitIntervalSec=0\n"
    "\n[Service]\n"
    "Type=oneshot\n"
    "TimeoutStartSec=" PROOF_PERIOD "\n";

static const char PROVER_TIMER[] = "[Unit]\n"
                                   "Description=Repeat bowout's proof\n"
                                   "Documentation=man:bowout(8)\n"
                                   "\n[Timer]\n"
                                   "OnActiveSec=" PROOF_PERIOD "\n"
                                   "OnUnitActiveSec=" PROOF_PERIOD "\n"
                                   "AccuracySec=5\n";

static const char STARTER[] =
    "# The gates come after every unit, so a plain start would wait for the end of the boot.\n"
    "[Unit]\n"
    "Description=Start bowout's gates\n"
    "Documentation=man:bowout(8)\n"
    "DefaultDependencies=no\n"
    "StartLimitIntervalSec=0\n"
    "\n[Service]\n"
    "Type=oneshot\n"
    "ExecStart=systemctl start --no-block --job-mode=ignore-dependencies " SYSTEMD_GATE;

static const char ORDER[] = "# This unit stops only after bowout's gates have.\n"
                            "[Unit]\n"
                            "Before=" SYSTEMD_GATE;

static const char EXEMPTION[] = "# Hides the file of this name in service.d from this unit.\n";

static const char NO_LIMIT[] =
    "# This systemd is too old to put a reboot off, so the gate holds it for as long as it takes.\n"
    "[Unit]\n"
    "JobTimeoutSec=infinity\n";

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

static struct buffer *add_unit(struct install_plan *plan, size_t file, const char *body,
                               const char *setting, const char *program, const char *hook)
{
    struct buffer *text = install_file_begin(plan, file, body);
    buffer_append_text(text, setting);
    unit_text_word(text, program, false);
    buffer_format(text, " hook %s\n", hook);
    return text;
}

void install_gate_fill(struct install_plan *plan, int64_t budget_ms, const char *program)
{
    const char *others = plan->puts_off ? " " SYSTEMD_RESTART_GATE "\n" : "\n";
    if (!budget_ms)
        return;
    struct buffer *text = add_unit(plan, INSTALL_GATE, GATE, "ExecStop=-", program, "shutdown");
    buffer_append_text(text, "# For a bowout that hangs. One that holds a shutdown extends it.\n");
    unit_text_limit(text, "TimeoutStopSec", budget_ms + INSTALL_STOP_MARGIN_MS);
    install_file_begin(plan, INSTALL_GATE_EXEMPTION, EXEMPTION);
    buffer_append_text(install_file_begin(plan, INSTALL_GATE_STARTER, STARTER), others);
    buffer_append_text(add_unit(plan, INSTALL_PROVER, PROVER, "ExecStart=", program, "prove"),
                       INSTALL_SANDBOX);
    /* The same under another name. systemd warns at each start of a unit that is the OnFailure= of
     * two others, which for the timer's would be every two minutes. */
    buffer_append_text(
        add_unit(plan, INSTALL_FAILURE_REPORTER, PROVER, "ExecStart=", program, "prove"),
        INSTALL_SANDBOX);
    install_file_begin(plan, INSTALL_PROVER_TIMER, PROVER_TIMER);
    install_file_begin(plan, INSTALL_PROVER_EXEMPTION, EXEMPTION);
    if (plan->has_soft_reboot) {
        install_file_begin(plan, INSTALL_SOFT_REBOOT_UNIT, SOFT_REBOOT);
        install_file_begin(plan, INSTALL_SOFT_REBOOT_WANTS,
                           "[Unit]\nWants=" SYSTEMD_SOFT_REBOOT "\n");
    }
    if (!plan->puts_off) {
        install_file_begin(plan, INSTALL_REBOOT_LIMIT, NO_LIMIT);
        install_file_begin(plan, INSTALL_KEXEC_LIMIT, NO_LIMIT);
        return;
    }
    add_unit(plan, INSTALL_RESTART_GATE, RESTART_GATE, "ExecStop=-", program, "restart");
    install_file_begin(plan, INSTALL_RESTART_GATE_EXEMPTION, EXEMPTION);
    add_unit(plan, INSTALL_WAITER, WAITER, "ExecStart=", program, "wait");
    for (size_t i = 0; i < INSTALL_UNIT_TYPES; i++)
        buffer_append_text(install_file_begin(plan, INSTALL_ORDERS + i, ORDER), others);
}
