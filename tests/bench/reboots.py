"""Machines with real systemd: all told to reboot at once, and one that waits."""
import time
from pathlib import Path

from figure import Figure, scenario
from fleet import standalone_fleet
from pulse import Pulse
from stops import cpu_seconds, private_mb

WAIT_SETTLES = 60  # by then a wait has slowed to the pace that it keeps
WINDOW = 30


@scenario("reboot", repeats=3)
def reboot(repeats):
    figure = Figure("Reboot of three etcd machines at once: time without writes", "ms",
                    "no bowout", 0)
    with standalone_fleet("etcd") as fleet:
        for samples in (figure.baseline, figure.ours):
            if samples is figure.ours:
                fleet.install()
            for _ in range(repeats):
                with Pulse(fleet.cluster) as pulse:
                    fleet.reboot()
                    fleet.wait_back()
                samples.append(pulse.time_without_writes_ms())
    return [figure]


@scenario("vault-reboot", repeats=2)
def vault_reboot(repeats):
    """With auto-unseal and Vault's default timers. bowout is given its login and no option."""
    title = "Reboot of three Vault machines at once: longest pause in writes"
    plain = Figure(f"{title}, against one stop", "ms", "SIGINT to the active node", 1)
    careless = Figure(title, "ms", "no bowout", 0.05, plain.ours)

    def longest_pause(act):
        with Pulse(fleet.cluster) as pulse:
            act()
            fleet.wait_back()
        return max(pulse.gaps_ms())

    with standalone_fleet("vault", fast=False) as fleet:
        fleet.cluster.admin("POST", "sys/mounts/pulse", {"type": "kv"})
        for _ in range(repeats):
            active = fleet.cluster.leader()
            plain.baseline.append(longest_pause(lambda: active.systemctl("restart")))
            careless.baseline.append(longest_pause(fleet.reboot))
        for machine in fleet:
            machine.write("/etc/bowout.conf", machine.logins)
            machine.members[0].install()
        plain.ours.extend(longest_pause(fleet.reboot) for _ in range(repeats))
    return [careless, plain]


def processes(machine):
    """The machine's, by pid: the name of the unit that each belongs to. PID 1's is init.scope."""
    return {int(pid): path.parent.name for path in machine.cgroup.rglob("cgroup.procs")
            for pid in path.read_text().split() if path.parent.suffix in (".service", ".scope")}


def cost_of_wait(title, machine, repeats):
    memory = Figure(f"{title}: private memory", "MB", target=3)
    cpu = Figure(f"{title}: share of a core, with PID 1's", "%", target=0.1)
    time.sleep(WAIT_SETTLES)
    units = {pid: unit for pid, unit in processes(machine).items() if unit != "etcd.service"}
    ours = [pid for pid, unit in units.items() if unit.startswith("bowout")]
    assert ours and "init.scope" in units.values(), units
    for _ in range(repeats):
        before = sum(map(cpu_seconds, units))
        time.sleep(WINDOW)
        assert all(Path(f"/proc/{pid}").exists() for pid in units)
        cpu.ours.append(100 * (sum(map(cpu_seconds, units)) - before) / WINDOW)
        memory.ours.append(sum(map(private_mb, ours)))
    return [memory, cpu]


@scenario("wait", repeats=3)
def wait(repeats):
    with standalone_fleet("etcd", machines=1) as fleet:
        machine, (member, owner, _) = fleet[0], fleet.cluster
        machine.run("rm", "/etc/bowout.conf").expect(0)
        member.install()
        owner.bowout("drain").expect(0)
        member.systemctl("restart", "--no-block")
        figures = cost_of_wait("Waiting restart", machine, repeats)
        machine.systemctl("reboot")
        machine.wait_put_off()
        return figures + cost_of_wait("Put-off reboot", machine, repeats)
