#include "cli/cli.h"

static const char QUEUE[] = "How long to queue for the slot.";
static const char HOLD[] = "How long past --wait a restart keeps the server running if it is not "
                           "safe to stop it.";
static const char FORCE[] = "Go on where it would refuse. This can take the cluster down.";

const struct command COMMANDS[] = {
    {
        .name = "status",
        .usage = "[--watch] [OPTIONS]",
        .summary = "Show the members, the slot, and whether this one is safe to stop",
        .description =
            "Shows each member's role, health, lag and version, whether bowout protects it, "
            "who owns the slot, how far a roll has come, and whether this member is safe to stop. "
            "It writes nothing, so it "
            "is advice, not proof. Exits 0 whenever it can report.",
        .examples = "bowout status\n"
                    "bowout status --json | jq .safe_to_stop",
        .options = {{.name = "watch", .help = "Report again every second, until interrupted."},
                    {.name = "server"},
                    {.name = "expect-voters"},
                    {.name = "textfile"},
                    {.name = "json"}},
        .run = cmd_status,
        .bit = CMD_STATUS,
    },
    {
        .name = "wait",
        .usage = "[--wait DURATION] [OPTIONS]",
        .summary = "Wait until no member owns or awaits a turn",
        .description =
            "Follows a roll from any member, whether its turns come from guard, restarts "
            "or reboots. Exits 0 once no member owns or awaits a turn. Exits 3, with the "
            "cause, if the roll has halted or the time is up. It writes nothing.",
        .examples = "bowout wait\n"
                    "bowout wait --wait 2h --json | jq .roll",
        .options = {{.name = "wait", .fallback = "30m", .help = "How long to wait for the roll."},
                    {.name = "server"},
                    {.name = "json"}},
        .run = cmd_wait,
        .bit = CMD_WAIT,
    },
    {
        .name = "history",
        .usage = "[OPTIONS]",
        .summary = "Show the cluster's last 100 turns",
        .description = "Shows who drained, stopped or restarted which member and why, how long it "
                       "queued and was down, how its turn ended, and what was skipped or forced. "
                       "Unlocks, evictions, "
                       "freezes and uses of proceed are listed too. It works on any member.",
        .examples = "bowout history\n"
                    "bowout history --json | jq '.turns[] | select(.member == \"n2\")'",
        .options = {{.name = "server"}, {.name = "json"}},
        .run = cmd_history,
        .bit = CMD_HISTORY,
    },
    {
        .name = "drain",
        .usage = "[--cluster] [OPTIONS]",
        .summary = "Take the slot, prove quorum and hand over leadership",
        .description = "Takes the slot, proves that quorum will hold without this member, and "
                       "hands over leadership. The server keeps running: exit 0 means \"stop it "
                       "now\". The slot is held until resume, or until the member is back from a "
                       "reboot. A repeat proves quorum again.\n\n"
                       "With --cluster it announces instead that the whole cluster is going down. "
                       "Stops then neither wait, hand over nor leave.",
        .examples = "bowout drain --wait 30m --reason 'kernel update' && reboot\n"
                    "bowout drain --to n3 --snapshot /var/backups/etcd.db\n"
                    "bowout drain --cluster",
        .options = {{.name = "wait", .fallback = "0", .help = QUEUE},
                    {.name = "reason"},
                    {.name = "to"},
                    {.name = "snapshot"},
                    {.name = "allow-no-return"},
                    {.name = "ignore-freeze"},
                    {.name = "force", .help = FORCE},
                    {.name = "dry-run"},
                    {.name = "cluster", .help = "Announce that the whole cluster is going down."}},
        .run = cmd_drain,
        .bit = CMD_DRAIN,
    },
    {
        .name = "resume",
        .usage = "[OPTIONS]",
        .summary = "Wait until this member is back, and let the next one go",
        .description =
            "Waits until this member is back: a caught-up voter that serves, and that its peers "
            "can dial. If its program or configuration has changed, it must stay so for --settle. "
            "Then it clears what drain set, and frees its "
            "slot. It also calls off an announced shutdown, and promotes a member that join added.",
        .examples = "bowout resume\n"
                    "bowout resume --wait 15m",
        .options = {{.name = "wait",
                     .fallback = "5m",
                     .help = "How long to wait for the member to be back."},
                    {.name = "settle"},
                    {.name = "after-start"},
                    {.name = "force", .help = "End the turn although --after-start fails."},
                    {.name = "dry-run"}},
        .run = cmd_resume,
        .bit = CMD_RESUME,
    },
    {
        .name = "stop",
        .usage = "[OPTIONS]",
        .summary = "Drain, leave or stay by policy, and stop the server",
        .description = "Drains, leaves or stays by --policy, then stops the server and waits until "
                       "it is gone. A server that a service manager runs is stopped through that "
                       "manager. Already stopped is success.",
        .examples = "bowout stop\n"
                    "bowout stop --pidfile /run/consul.pid --policy keep --wait 10m",
        .options = {{.name = "policy"},
                    {.name = "wait", .fallback = "0", .help = QUEUE},
                    {.name = "kill-after"},
                    {.name = "reason"},
                    {.name = "to"},
                    {.name = "force", .help = FORCE},
                    {.name = "dry-run"}},
        .run = cmd_stop,
        .bit = CMD_STOP,
    },
    {
        .name = "leave",
        .usage = "[OPTIONS]",
        .summary = "Take this member out of the cluster for good",
        .description = "Drains, removes this member from the cluster, and stops the server. Exits "
                       "0 only if the member is out. It needs the slot, the proof and "
                       "--min-voters, even with --force. It deletes no data.",
        .examples = "bowout leave\n"
                    "bowout leave --min-voters 3 --snapshot /var/backups/etcd.db",
        .options = {{.name = "min-voters"},
                    {.name = "wait", .fallback = "0", .help = QUEUE},
                    {.name = "snapshot"},
                    {.name = "reason"},
                    {.name = "kill-after"},
                    {.name = "dry-run"}},
        .run = cmd_leave,
        .bit = CMD_LEAVE,
    },
    {
        .name = "guard",
        .usage = "[OPTIONS] -- COMMAND...",
        .summary = "Drain, run a command, and resume",
        .description = "Drains, runs COMMAND, and resumes. Started on all members at once, it is a "
                       "rolling restart. It keeps the slot, and so halts the roll, if COMMAND "
                       "fails or is interrupted, if a shutdown is pending or scheduled, or with "
                       "--no-resume. It passes on COMMAND's status.\n\n"
                       "Only the same COMMAND with the same arguments, or the same --reason, takes "
                       "up a turn that was kept. It goes on if its terminal is lost.",
        .examples = "bowout guard -- systemctl restart etcd\n"
                    "bowout guard -- apt-get -y upgrade\n"
                    "bowout guard --no-resume -- reboot",
        .options = {{.name = "wait", .fallback = "30m", .help = QUEUE},
                    {.name = "reason"},
                    {.name = "no-resume",
                     .help = "Keep the slot after the command, as for one that reboots."},
                    {.name = "settle"},
                    {.name = "ignore-freeze"},
                    {.name = "before-stop"},
                    {.name = "after-start"},
                    {.name = "force", .help = FORCE},
                    {.name = "dry-run"}},
        .run = cmd_guard,
        .bit = CMD_GUARD,
        .takes_command = true,
        .needs_command = true,
    },
    {
        .name = "run",
        .usage = "[OPTIONS] -- SERVER...",
        .summary = "Run the server as a child, and stop it safely on a signal",
        .description =
            "Runs the server as its child. SIGTERM or SIGINT is a stop event, which runs stop; a "
            "second one ends the wait for the slot. Each start runs the automatic resume. Exits 0 "
            "after a requested stop, and otherwise with the server's own status.",
        .examples = "bowout run -- consul agent -config-dir /etc/consul.d\n"
                    "bowout run --join https://10.0.0.1:2379 -- etcd --config-file /etc/etcd.yml\n"
                    "bowout run --backend none -- etcd gateway start --endpoints 10.0.0.1:2379",
        .options = {{.name = "policy"},
                    {.name = "wait", .fallback = "5m", .help = QUEUE},
                    {.name = "hold", .fallback = "0", .help = HOLD},
                    {.name = "kill-after"},
                    {.name = "listen"},
                    {.name = "join"}},
        .run = cmd_run,
        .bit = CMD_RUN,
        .takes_command = true,
        .needs_command = true,
    },
    {
        .name = "daemon",
        .usage = "[OPTIONS]",
        .summary = "Stand beside a server that something else runs",
        .description = "Runs beside a server that something else started. It drains when that "
                       "server or the system is stopping, resumes when the server is back, and "
                       "serves the API. It never signals the server.",
        .examples = "bowout daemon --unit etcd --listen 127.0.0.1:9479",
        .options = {{.name = "unit"},
                    {.name = "listen"},
                    {.name = "api-token-file"},
                    {.name = "fleetlock"},
                    {.name = "textfile"},
                    {.name = "wait", .fallback = "5m", .help = QUEUE},
                    {.name = "hold", .fallback = "0", .help = HOLD}},
        .run = cmd_daemon,
        .bit = CMD_DAEMON,
    },
    {
        .name = "hook",
        .usage = "stop|stopped|started|drain|restart|shutdown|wait|pre-stop|prove [OPTIONS]",
        .summary = "Entry points for systemd units and init scripts",
        .description =
            "hook stop takes a stop event: it does all that it can within its time, "
            "says what it skipped, and stops the server. hook stopped tells a requested "
            "stop from a crash. hook started runs the automatic resume. hook drain "
            "takes the turn before a unit's own stop commands. hook restart and "
            "hook shutdown come before any unit stops, and ask hook wait for the "
            "host's turn. hook pre-stop takes that when a pod's preStop hook calls. hook prove "
            "repeats the proof that a member is protected, and writes its textfile.",
        .examples = "bowout hook stop --pidfile /run/consul.pid\n"
                    "bowout hook started --pidfile /run/consul.pid &",
        .options = {{.name = "pidfile"},
                    {.name = "policy"},
                    {.name = "wait", .fallback = "5m", .help = QUEUE},
                    {.name = "hold", .fallback = "0", .help = HOLD},
                    {.name = "reboot-hold", .fallback = "0"},
                    {.name = "kill-after"}},
        .run = cmd_hook,
        .bit = CMD_HOOK,
        .min_operands = 1,
        .max_operands = 1,
    },
    {
        .name = "check",
        .usage = "[OPTIONS]",
        .summary = "Find out today what would fail at shutdown",
        .description = "Shows what was discovered and from where, tries everything that a stop "
                       "will need, and prints the fix for each problem. For a server that a "
                       "service manager runs, it goes without the variables of this shell, as a "
                       "stop does. It changes nothing that "
                       "lasts. Exits 1 if any check fails.",
        .examples = "bowout check\n"
                    "bowout check --policy leave --token-file /etc/bowout.token",
        .options =
            {{.name = "policy"}, {.name = "server"}, {.name = "expect-voters"}, {.name = "json"}},
        .run = cmd_check,
        .bit = CMD_CHECK,
    },
    {
        .name = "install",
        .usage = "NAME [OPTIONS] [-- SERVER...]",
        .summary = "Wire bowout into a systemd unit, or create a Windows service",
        .description =
            "Wires bowout into the systemd unit NAME, so that a plain stop, restart or reboot is "
            "safe. It exits 3, and changes nothing, if the server runs and a stop could never take "
            "its turn. It does not restart the server, and is safe to repeat. "
            "Every command sees the options that it is given, and a repeat keeps them. "
            "With kubelet or rke2-server as NAME, it makes a reboot wait for etcd's pod.\n\n"
            "On Windows it creates the service NAME, which wraps SERVER or, without one, drains "
            "another service at pre-shutdown.",
        .examples = "bowout install consul\n"
                    "bowout install nomad --group workers --concurrency 2\n"
                    "bowout install etcd --mode sidecar --listen 127.0.0.1:9479 --dry-run",
        .options = {{.name = "mode", .help = "How bowout is wired into a systemd unit."},
                    {.name = "wait", .fallback = "5m", .help = QUEUE},
                    {.name = "hold", .fallback = "forever", .help = HOLD},
                    {.name = "reboot-hold", .fallback = "forever"},
                    {.name = "settle"},
                    {.name = "group", .help = "Take turns with this group's other hosts."},
                    {.name = "concurrency", .help = "How many may go at once."},
                    {.name = "dry-run"}},
        .run = cmd_install,
        .bit = CMD_INSTALL,
        .min_operands = 1,
        .max_operands = 1,
        .takes_command = true,
    },
    {
        .name = "uninstall",
        .usage = "NAME [OPTIONS]",
        .summary = "Undo install",
        .description = "Restores the systemd unit NAME exactly, or removes the Windows service "
                       "NAME. It also makes this host forget the server NAME, so that one that is "
                       "gone for good is no longer reported as down.",
        .examples = "bowout uninstall consul\n"
                    "bowout uninstall consul --purge",
        .options = {{.name = "purge"}, {.name = "dry-run"}},
        .run = cmd_uninstall,
        .bit = CMD_UNINSTALL,
        .min_operands = 1,
        .max_operands = 1,
    },
    {
        .name = "freeze",
        .usage = "--reason TEXT [--for DURATION] [OPTIONS]",
        .summary = "Let no member take a turn until the thaw",
        .description =
            "Stops every member from taking a turn. Commands refuse with the reason, and "
            "restarts and reboots hold. A turn that is under way may finish. It lasts "
            "until thaw, or for the time given, and a repeat replaces it.",
        .examples = "bowout freeze --reason 'sales weekend' --for 72h",
        .options = {{.name = "reason", .fallback = "none, it must be given"},
                    {.name = "for", .help = "End it by itself after this long."},
                    {.name = "wait",
                     .fallback = "0",
                     .help = "Has no effect, since a freeze waits for nobody."},
                    {.name = "dry-run"}},
        .run = cmd_freeze,
        .bit = CMD_FREEZE,
    },
    {
        .name = "thaw",
        .usage = "[OPTIONS]",
        .summary = "End a freeze",
        .description = "Ends a freeze, from any member. Restarts and reboots that were held then "
                       "take their turns. Exits 0 too if there was none.",
        .examples = "bowout thaw",
        .options = {{.name = "reason"}, {.name = "dry-run"}},
        .run = cmd_thaw,
        .bit = CMD_THAW,
    },
    {
        .name = "handover",
        .usage = "[--to MEMBER] [OPTIONS]",
        .summary = "Move leadership, and drain nothing",
        .description =
            "Moves leadership from whichever member has it to a caught-up voter. It works "
            "on any member, and takes no turn. Exits 0 too if MEMBER leads already.",
        .examples = "bowout handover --to n3\n"
                    "bowout handover --prefer n1,n2",
        .options = {{.name = "to"}, {.name = "prefer"}, {.name = "reason"}, {.name = "dry-run"}},
        .run = cmd_handover,
        .bit = CMD_HANDOVER,
    },
    {
        .name = "unlock",
        .usage = "[--group NAME [HOST]] [OPTIONS]",
        .summary = "Free the slot, whoever owns it",
        .description =
            "Frees the slot whoever owns it, and says whose it was. It is needed after "
            "a restore from a snapshot, and when the owner is gone for good. If the "
            "owner is about to stop, two members may then go down together. In a group it "
            "frees the place of HOST, which need not be named if it has the only one.",
        .examples = "bowout unlock --dry-run\n"
                    "bowout unlock --group workers web7",
        .options = {{.name = "group"}, {.name = "reason"}, {.name = "dry-run"}},
        .run = cmd_unlock,
        .bit = CMD_UNLOCK,
        .max_operands = 1,
    },
    {
        .name = "proceed",
        .usage = "[OPTIONS]",
        .summary = "Let this host's waiting stop, restart or reboot go now",
        .description =
            "Ends the wait of a stop event on this host, held or still within --wait, and says "
            "what it was waiting for. The server then stops without its turn or its proof if it "
            "has to, which can take the cluster down. It acts on all of the host's servers unless "
            "one is named, and needs root or the account that the stop event runs as. Exits 0 too "
            "if nothing waits.",
        .examples = "bowout proceed --dry-run\n"
                    "bowout proceed\n"
                    "bowout proceed --server nomad",
        .options = {{.name = "server"},
                    {.name = "unit"},
                    {.name = "timeout", .help = "How long to wait for the stop event to answer."},
                    {.name = "dry-run"}},
        .run = cmd_proceed,
        .bit = CMD_PROCEED,
    },
    {
        .name = "cancel",
        .usage = "[--all] [OPTIONS]",
        .summary = "Call off a restart or reboot that waits for its turn",
        .description =
            "Calls off this host's waiting restart or reboot. The server is not touched, and the "
            "history has it. With --all it calls off every member's, from any member, and waits "
            "until they have answered. It needs root. Exits 0 too if nothing waits, and 3 if a "
            "stop has gone too far to be called off.",
        .examples = "bowout cancel\n"
                    "bowout cancel --all",
        .options = {{.name = "all", .help = "Call off every member's."},
                    {.name = "timeout", .help = "How long to wait for the answers."},
                    {.name = "dry-run"}},
        .run = cmd_cancel,
        .bit = CMD_CANCEL,
    },
    {
        .name = "join",
        .usage = "[URL,...] --env-file FILE [OPTIONS] [-- SERVER...]",
        .summary = "Bring a new etcd member in as a learner",
        .description = "Adds this etcd member as a learner if its data folder is empty, and writes "
                       "the variables that its unit must start it with. resume promotes it once it "
                       "has caught up. It never deletes data, and never starts a new cluster.",
        .examples = "bowout join --join https://10.0.0.1:2379 --env-file /run/etcd-join.env",
        .options = {{.name = "join", .help = "Members of the cluster to join."},
                    {.name = "env-file",
                     .help = "Where to write the variables that etcd's unit must start it with."},
                    {.name = "archive-data",
                     .help = "Move a removed member's data folder aside, and join anew."},
                    {.name = "dry-run"}},
        .run = cmd_join,
        .bit = CMD_JOIN,
        .max_operands = 1,
        .takes_command = true,
    },
    {
        .name = "evict",
        .usage = "MEMBER|--dead [OPTIONS]",
        .summary = "Remove a member that is down",
        .description =
            "Removes a member that is down, through a live one, and frees its slot. "
            "MEMBER is an exact name or id. It refuses a member that still runs, and any "
            "removal that would cost quorum or go below --min-voters.",
        .examples = "bowout evict n3\n"
                    "bowout evict --dead --dry-run",
        .options = {{.name = "dead", .help = "Remove every member that is down."},
                    {.name = "min-voters"},
                    {.name = "wait", .fallback = "0", .help = QUEUE},
                    {.name = "force",
                     .help = "Count a named member as down if there is no sign of it either way."},
                    {.name = "dry-run"}},
        .run = cmd_evict,
        .bit = CMD_EVICT,
        .max_operands = 1,
    },
};

const size_t COMMAND_COUNT = COUNT_OF(COMMANDS);
