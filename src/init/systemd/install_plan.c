#include "init/systemd/install_plan.h"

#include <string.h>
#include <unistd.h>

#define TEXT_MAX ((size_t)1024 * 1024)

/* Root, to read the server's command line, environment, files and sockets, to take its account's
 * rights while we do, and little else.
 * ProtectKernelTunables= and its kind mount a new /proc, which in a container has the host's boot
 * id: we would take every drain for one from before a reboot.
 * Nothing here may hide a file that `install` could read. PrivateDevices= hides every mount below
 * /dev/shm, where a credential may be. */
const char INSTALL_SANDBOX[] =
    "CapabilityBoundingSet=CAP_DAC_OVERRIDE CAP_DAC_READ_SEARCH CAP_KILL CAP_SYS_PTRACE "
    "CAP_SETUID CAP_SETGID\n"
    "NoNewPrivileges=yes\n"
    "ProtectSystem=full\n"
    "ProtectHome=read-only\n"
    "ProtectKernelModules=yes\n"
    "ReadOnlyPaths=/proc/sys /sys\n"
    "DevicePolicy=closed\n"
    "RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK\n"
    "RestrictNamespaces=yes\n"
    "RestrictRealtime=yes\n"
    "RestrictSUIDSGID=yes\n"
    "LockPersonality=yes\n"
    "MemoryDenyWriteExecute=yes\n"
    "SystemCallArchitectures=native\n"
    "SystemCallFilter=@system-service\n"
    "SystemCallErrorNumber=EPERM\n";

static const char *const HOST_FILES[INSTALL_HOST_FILE_COUNT] = {
    [INSTALL_GATE] = SYSTEMD_GATE,
    [INSTALL_GATE_STARTER] = SYSTEMD_GATE_STARTER,
    [INSTALL_GATE_EXEMPTION] = SYSTEMD_GATE ".d/bowout-gate.conf",
    [INSTALL_RESTART_GATE] = SYSTEMD_RESTART_GATE,
    [INSTALL_RESTART_GATE_EXEMPTION] = SYSTEMD_RESTART_GATE ".d/bowout-gate.conf",
    [INSTALL_WAITER] = SYSTEMD_WAITER,
    [INSTALL_PROVER] = SYSTEMD_PROVER,
    [INSTALL_FAILURE_REPORTER] = SYSTEMD_FAILURE_REPORTER,
    [INSTALL_PROVER_TIMER] = SYSTEMD_PROVER_TIMER,
    [INSTALL_PROVER_EXEMPTION] = SYSTEMD_PROVER ".d/bowout-gate.conf",
    [INSTALL_SOFT_REBOOT_UNIT] = SYSTEMD_SOFT_REBOOT,
    [INSTALL_SOFT_REBOOT_WANTS] = "soft-reboot.target.d/bowout-gate.conf",
    [INSTALL_REBOOT_LIMIT] = "reboot.target.d/" INSTALL_DROP_IN_NAME,
    [INSTALL_KEXEC_LIMIT] = "kexec.target.d/" INSTALL_DROP_IN_NAME,
    [INSTALL_SOFT_REBOOT_LIMIT] = "soft-reboot.target.d/" INSTALL_DROP_IN_NAME,
    [INSTALL_ORDERS] = "service.d/bowout-gate.conf",
    "scope.d/bowout-gate.conf",
    "timer.d/bowout-gate.conf",
    "path.d/bowout-gate.conf",
    "socket.d/bowout-gate.conf",
    "mount.d/bowout-gate.conf",
    "automount.d/bowout-gate.conf",
    "swap.d/bowout-gate.conf",
    "target.d/bowout-gate.conf",
    "slice.d/bowout-gate.conf",
};

struct planner {
    struct install_plan *plan;
    const struct install_request *install;
    const struct systemd_settings *stock;
    const char *program;
    struct buffer *drop_in;
};

bool install_plan_init(struct install_plan *plan, const char *service, struct error *err)
{
    *plan = (struct install_plan){.notes.limit = TEXT_MAX};
    text_copy(plan->service, sizeof plan->service, service);
    if (!systemd_companion_name(SYSTEMD_RESUME, service, plan->files[INSTALL_RESUME_UNIT].unit) ||
        !systemd_companion_name(SYSTEMD_SIDECAR, service, plan->files[INSTALL_SIDECAR_UNIT].unit))
        return error_set(err, ERR_USAGE, "the unit's name is too long");
    for (size_t i = 0; i < INSTALL_FILE_COUNT; i++) {
        char *path = plan->files[i].path;
        plan->files[i].text.limit = TEXT_MAX;
        if (i == INSTALL_DROP_IN)
            text_format(path, OS_PATH_MAX, INSTALL_UNIT_FOLDER "/%s.d/" INSTALL_DROP_IN_NAME,
                        service);
        else if (i == INSTALL_RESTART_GATE_PART)
            text_format(path, OS_PATH_MAX,
                        INSTALL_UNIT_FOLDER "/" SYSTEMD_RESTART_GATE ".d/%s.conf", service);
        else
            text_format(path, OS_PATH_MAX, INSTALL_UNIT_FOLDER "/%s",
                        i < INSTALL_HOST_FILE_COUNT ? HOST_FILES[i] : plan->files[i].unit);
    }
    install_pod_name(plan);
    return true;
}

void install_plan_free(struct install_plan *plan)
{
    for (size_t i = 0; i < INSTALL_FILE_COUNT; i++)
        buffer_free(&plan->files[i].text);
    buffer_free(&plan->notes);
}

static void add_options(const struct planner *planner, struct buffer *text)
{
    const struct install_request *install = planner->install;
    for (size_t i = 0; install->options && install->options[i]; i++) {
        const char *option = install->options[i];
        const char *value = option + strcspn(option, "=") + 1;
        char folder[OS_PATH_MAX];
        char whole[2 * OS_PATH_MAX];
        if (install->option_is_path && install->option_is_path[i] && value[0] != '/') {
            if (!getcwd(folder, sizeof folder) ||
                !text_format(whole, sizeof whole, "%.*s%s/%s", (int)(value - option), option,
                             folder[1] ? folder : "", value)) {
                text->failed = true;
                return;
            }
            option = whole;
        }
        buffer_append_text(text, " ");
        unit_text_word(text, option, true);
    }
    for (char *const *option = install->defaults; option && *option; option++)
        buffer_format(text, " %s", *option);
}

/* "KEY=PREFIX/usr/bin/bowout COMMAND", without the end of the line. */
static void add_command(const struct planner *planner, struct buffer *text, const char *start,
                        const char *command, bool names_unit)
{
    /* Only a hook in the server's own unit is root amid the server's variables. */
    bool is_exposed = text == planner->drop_in && text_starts_with(command, "hook ");
    bool launched = is_exposed && planner->plan->launcher[0];
    planner->plan->has_bare_hook |= is_exposed && !launched;
    buffer_append_text(text, start);
    unit_text_word(text, launched ? planner->plan->launcher : planner->program, false);
    buffer_format(text, " %s", command);
    if (names_unit) {
        char option[INIT_UNIT_MAX + 8];
        text_format(option, sizeof option, "--unit=%s", planner->plan->service);
        buffer_append_text(text, " ");
        unit_text_word(text, option, true);
    }
}

static void add_stop_limit(const struct planner *planner, struct buffer *text)
{
    struct install_plan *plan = planner->plan;
    int64_t ours = planner->install->budget_ms + INSTALL_STOP_MARGIN_MS;
    int64_t own = systemd_setting_limit_ms(planner->stock, SYSTEMD_STOP_LIMIT);
    int64_t sites = text != planner->drop_in ? 0 : own ? own : plan->default_stop_limit_ms;
    if (sites <= ours) {
        buffer_format(text,
                      "# wait + timeout + kill-after, and %s. A stop that holds extends it.\n",
                      duration_show(INSTALL_STOP_MARGIN_MS).text);
        unit_text_limit(text, "TimeoutStopSec", ours);
    } else if (sites < NEVER) {
        buffer_format(&plan->notes,
                      "The unit keeps its stop limit of %s, but bowout kills a server that "
                      "outlasts --kill-after.\n",
                      duration_show(sites).text);
    } else {
        buffer_append_text(
            &plan->notes, "The unit has no stop limit and gets none, so nothing would end a "
                          "bowout that hangs. bowout kills a server that outlasts --kill-after.\n");
    }
}

/* Also leaves what the next install or uninstall on this host needs to know of this one. */
static void join_gate(const struct planner *planner)
{
    const struct install_request *install = planner->install;
    struct buffer *text = planner->drop_in;
    buffer_append_text(
        text, "# The gates come before a reboot or a restart of this unit.\n"
              "Wants=" SYSTEMD_GATE_STARTER "\n"
              "Before=" SYSTEMD_GATE "\n"
              "# These tell the other members that it is protected, or that a start has failed.\n"
              "Wants=" SYSTEMD_PROVER_TIMER "\n"
              "OnFailure=" SYSTEMD_FAILURE_REPORTER "\n");
    unit_text_limit(text, "X-BowoutBudgetSec", install->budget_ms);
    if (planner->plan->puts_off && !install->for_pod)
        buffer_format(install_file_begin(planner->plan, INSTALL_RESTART_GATE_PART, "[Unit]\n"),
                      "PartOf=%s\n", planner->plan->service);
    if (!install->defaults || !install->defaults[0])
        return;
    buffer_append_text(text, "# Not given: the next install takes these from bowout.conf, if it "
                             "has them.\nX-BowoutDefaults=");
    for (char *const *option = install->defaults; *option; option++)
        buffer_format(text, "%s%s", *option, option[1] ? " " : "\n");
}

/* A unit that starts after the server and stops before it. The server only wants it, so that its
 * failure is never the server's. */
static struct buffer *add_companion(const struct planner *planner, enum install_file file,
                                    const char *description, const char *command)
{
    const char *service = planner->plan->service;
    struct buffer *text = install_file_begin(planner->plan, file, "[Unit]\n");
    buffer_format(text,
                  "Description=%s %s\n"
                  "Documentation=man:bowout(8)\n"
                  "After=%s network.target\n"
                  "PartOf=%s\n"
                  "StartLimitIntervalSec=0\n"
                  "\n[Service]\n",
                  description, service, service, service);
    add_command(planner, text, "ExecStart=", command, true);
    add_options(planner, text);
    buffer_format(text, "\nRestart=on-failure\nRestartSec=5\nNotifyAccess=main\n%s",
                  INSTALL_SANDBOX);
    buffer_format(planner->drop_in, "Wants=%s\n", planner->plan->files[file].unit);
    return text;
}

static void add_verdict(const struct planner *planner)
{
    if (!planner->install->exits_1_on_stop)
        return;
    buffer_append_text(planner->drop_in,
                       "# The server exits 1 both when it is stopped and when it fails.\n"
                       "# The hook tells which it was, and fails the unit in the second case.\n"
                       "SuccessExitStatus=1\n");
    add_command(planner, planner->drop_in, "ExecStopPost=+", "hook stopped", true);
    buffer_append_text(planner->drop_in, "\n");
}

/* The unit's own commands may end the server, so the turn is taken before them. A drop-in can only
 * add to the end of the list, so it empties the list and copies them. */
static void keep_stop_commands(const struct planner *planner, bool may_signal, bool takes_turn)
{
    struct buffer *text = planner->drop_in;
    struct buffer kept = {.limit = TEXT_MAX};
    size_t dropped = stop_commands_sort(systemd_setting(planner->stock, SYSTEMD_EXEC_STOP),
                                        may_signal, &kept, &planner->plan->notes);
    if (takes_turn || dropped) {
        buffer_append_text(text, "ExecStop=\n");
        if (takes_turn && kept.length) {
            add_command(planner, text, "ExecStop=-+", "hook drain", true);
            buffer_append_text(text, "\n");
        }
        buffer_append_text(text, buffer_text(&kept));
    }
    text->failed |= kept.failed;
    buffer_free(&kept);
}

static void record_stop_commands(const struct planner *planner)
{
    const char *lines = systemd_setting(planner->stock, SYSTEMD_EXEC_STOP);
    if (*lines)
        buffer_append_text(planner->drop_in,
                           "# The unit's own, as they were: install again when they change.\n");
    while (*lines) {
        size_t length = strcspn(lines, "\n");
        buffer_format(planner->drop_in, "X-BowoutExecStop=%.*s\n", (int)length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static void plan_hook(const struct planner *planner)
{
    struct buffer *text = planner->drop_in;
    bool all = text_equal(systemd_setting(planner->stock, SYSTEMD_NOTIFY_ACCESS), "all");
    planner->plan->uses_hook = true;
    add_companion(planner, INSTALL_RESUME_UNIT, "Free bowout's slot after the start of",
                  "hook started");
    buffer_append_text(text, "\n[Service]\n");
    keep_stop_commands(planner, planner->install->follows_signal, true);
    /* With "-", a hook that fails or has been removed leaves the stop as it was without us. */
    add_command(planner, text, "ExecStop=-+", "hook stop", true);
    add_options(planner, text);
    buffer_format(text, "\n# For the progress in `systemctl status`.\nNotifyAccess=%s\n",
                  all ? "all" : "exec");
    add_stop_limit(planner, text);
    add_verdict(planner);
}

static void plan_sidecar(const struct planner *planner)
{
    add_stop_limit(planner,
                   add_companion(planner, INSTALL_SIDECAR_UNIT, "bowout beside", "daemon"));
    buffer_append_text(planner->drop_in, "\n[Service]\n");
    keep_stop_commands(planner, true, false);
    add_verdict(planner);
}

/* The unit's stop leaves the pod running, so it gets no hook. */
static void plan_pod(const struct planner *planner)
{
    add_companion(planner, INSTALL_RESUME_UNIT, "Free bowout's slot once etcd is back, after",
                  "hook started");
    install_pod_fill(planner->plan, planner->program, INSTALL_SANDBOX);
}

static bool is_yes(const char *value)
{
    return text_equal_nocase(value, "yes") || text_equal_nocase(value, "true") ||
           text_equal_nocase(value, "on") || text_equal(value, "1");
}

static bool has_option(const struct install_request *install, const char *prefix)
{
    for (char *const *option = install->options; option && *option; option++)
        if (text_starts_with(*option, prefix))
            return true;
    return false;
}

/* The wrapper runs as the server's user, who cannot write to root's state. StateDirectory= would
 * change $STATE_DIRECTORY, where the server may keep its data. */
static void plan_wrapper_state(const struct planner *planner)
{
    const char *user = systemd_setting(planner->stock, SYSTEMD_USER);
    char *folder = planner->plan->state_folder;
    if (has_option(planner->install, "--state-dir=") || !user[0] || text_equal(user, "root") ||
        text_equal(user, "0") || is_yes(systemd_setting(planner->stock, SYSTEMD_DYNAMIC_USER)))
        return;
    char option[OS_PATH_MAX];
    text_format(folder, OS_PATH_MAX, INSTALL_STATE_FOLDER "/%s", planner->plan->service);
    text_format(option, sizeof option, "--state-dir=%s", folder);
    buffer_append_text(planner->drop_in, " ");
    unit_text_word(planner->drop_in, option, true);
}

static bool can_wrap(const struct planner *planner, const char *start, size_t flags,
                     struct error *err)
{
    const char *service = planner->plan->service;
    const char *type = systemd_setting(planner->stock, SYSTEMD_TYPE);
    const char *command = start + flags;
    if (type[0] && !text_equal(type, "simple") && !text_equal(type, "exec") &&
        !text_equal(type, "notify") && !text_equal(type, "idle"))
        return error_set(err, ERR_USAGE, "%s has Type=%s, which cannot be wrapped: use --mode hook",
                         service, type);
    if (!command[0] || strchr(command, '\n') || strcspn(start, "@:|") < flags ||
        (strchr("\"'", command[0]) && command[1] != '/'))
        return error_set(err, ERR_USAGE, "the ExecStart= of %s cannot be wrapped: use --mode hook",
                         service);
    return true;
}

static bool plan_wrapper(const struct planner *planner, struct error *err)
{
    struct buffer *text = planner->drop_in;
    const char *start = systemd_setting(planner->stock, SYSTEMD_EXEC_START);
    size_t flags = strspn(start, "-+!@:|");
    char key[32];
    if (!can_wrap(planner, start, flags, err))
        return false;
    text_format(key, sizeof key, "ExecStart=%.*s", (int)flags, start);
    buffer_append_text(text, "# Without root, only the bus can tell a power-off from a reboot.\n"
                             "After=dbus.service\n"
                             "\n[Service]\n"
                             "# A copy of the unit's own: install again when that changes.\n"
                             "ExecStart=\n");
    add_command(planner, text, key, "run", false);
    add_options(planner, text);
    plan_wrapper_state(planner);
    buffer_format(text, " -- %s\n", start + flags);
    keep_stop_commands(planner, false, true);
    buffer_append_text(text, "# The stop signal goes to bowout alone.\n"
                             "KillMode=mixed\n"
                             "NotifyAccess=all\n");
    if (text_equal(systemd_setting(planner->stock, SYSTEMD_PROTECT_SYSTEM), "strict"))
        buffer_append_text(text, "ReadWritePaths=-" INSTALL_STATE_FOLDER "\n");
    add_stop_limit(planner, text);
    return true;
}

static bool options_suit(const struct install_request *install, const char *mode, struct error *err)
{
    bool wrapper = text_equal(mode, "wrapper");
    if (has_option(install, "--unit="))
        return error_set(err, ERR_USAGE, "install takes the unit as its NAME, not as --unit");
    if (install->for_pod && (!text_equal(mode, "hook") || has_option(install, "--listen=")))
        return error_set(err, ERR_USAGE,
                         "a pod has one set-up, with no --mode and no API: for the API, run "
                         "`bowout daemon` beside it");
    if (!wrapper && (has_option(install, "--join=") || has_option(install, "--archive-data=")))
        return error_set(err, ERR_USAGE, "--join and --archive-data need --mode wrapper");
    if (text_equal(mode, "hook") &&
        (has_option(install, "--listen=") || has_option(install, "--fleetlock=") ||
         has_option(install, "--api-token-file=")))
        return error_set(err, ERR_USAGE, "a hook has no API: choose --mode sidecar or wrapper");
    return true;
}

static bool can_wire(const struct planner *planner, struct error *err)
{
    const struct install_request *install = planner->install;
    const char *service = planner->plan->service;
    if (install->command || install->account || install->workdir)
        return error_set(err, ERR_USAGE,
                         "a command, --account and --workdir are for a Windows service: "
                         "%s already says how its server starts",
                         service);
    if (text_starts_with(service, SYSTEMD_SIDECAR "@") ||
        text_starts_with(service, SYSTEMD_RESUME "@") || text_equal(service, SYSTEMD_GATE) ||
        text_equal(service, SYSTEMD_GATE_STARTER) || text_equal(service, SYSTEMD_RESTART_GATE) ||
        text_equal(service, SYSTEMD_WAITER) || text_equal(service, SYSTEMD_PROVER) ||
        text_equal(service, SYSTEMD_FAILURE_REPORTER))
        return error_set(err, ERR_USAGE, "%s is bowout's own: name the server's unit", service);
    if (strstr(systemd_setting(planner->stock, SYSTEMD_EXEC_START), "bowout run "))
        return error_set(err, ERR_USAGE, "%s runs its server under `bowout run` already", service);
    if (systemd_setting(planner->stock, SYSTEMD_ROOT_DIRECTORY)[0] ||
        systemd_setting(planner->stock, SYSTEMD_ROOT_IMAGE)[0])
        return error_set(err, ERR_USAGE,
                         "%s has a root folder of its own, in which bowout cannot be run", service);
    return true;
}

bool install_plan_fill(struct install_plan *plan, const struct install_request *install,
                       const struct systemd_settings *stock, const char *program, struct error *err)
{
    struct planner planner = {plan, install, stock, program, &plan->files[INSTALL_DROP_IN].text};
    const char *mode = install->mode ? install->mode : "hook";
    if (!can_wire(&planner, err) || !options_suit(install, mode, err))
        return false;
    install_file_begin(plan, INSTALL_DROP_IN,
                       "[Unit]\n"
                       "# At shutdown, the network stays up until the server has stopped.\n"
                       "After=network.target\n");
    join_gate(&planner);
    record_stop_commands(&planner);
    if (install->for_pod)
        plan_pod(&planner);
    else if (text_equal(mode, "hook"))
        plan_hook(&planner);
    else if (text_equal(mode, "sidecar"))
        plan_sidecar(&planner);
    else if (!plan_wrapper(&planner, err))
        return false;
    for (size_t i = 0; i < INSTALL_FILE_COUNT; i++)
        if (plan->files[i].text.failed)
            return error_set(err, ERR_USAGE, "%s would be too long, or our working folder is gone",
                             plan->files[i].path);
    return true;
}
