"""The LSB and OpenRC scripts, run by their own tools around a real Consul."""
import contextlib
import shlex

import pytest

from lab import ROOT, holds_for, wait_for
from lab.programs import spawn

pytestmark = pytest.mark.slow
PIDFILE = "/run/consul.pid"
ALL = ["n1", "n2", "n3"]


class Script:
    """n1 of a cluster under an init script, in a machine that shows no sign of systemd."""

    def __init__(self, kind, member):
        self.kind, self.member, self.machine = kind, member, member.machine
        self.machine.write("/etc/init.d/consul", (ROOT / "contrib" / kind / "consul").read_text(),
                           mode=0o755)
        program, *args = member.inside_command()
        if kind == "openrc":
            self.machine.write("/etc/conf.d/consul", "\n".join([
                f"command={program}", f"command_args='{shlex.join(args)}'", "command_user=server",
                "rc_need='!net'", "rc_cgroup_mode=none", ""]))
            self.machine.write("/run/openrc/softlevel", "default")
            self.machine.run("rc-update", "--update").expect(0)  # what a boot would have done
        else:
            self.machine.write("/etc/default/consul", "\n".join([
                f"DAEMON={program}", f"DAEMON_ARGS='{shlex.join(args)}'", "DAEMON_USER=server",
                ""]))
        self.machine.run("rm", "-r", "/run/systemd/system").expect(0)

    def command(self, action, *env):
        return ["env", *env, "prlimit", "--nofile=16384", "/etc/init.d/consul", action]

    def run(self, action, *env):
        return self.machine.run(*self.command(action, *env))

    def start(self):
        self.run("start").expect(0)
        self.wait_back()

    def wait_back(self):
        self.member.wait_listening().cluster.wait_healthy()
        wait_for(lambda: self.member.cluster.slot() is None, "the slot to be freed")

    def assert_stopped(self, result):
        result.expect(0, "stopping consul" if self.kind == "openrc" else "stopping: consul")
        assert "fail" not in result.out.lower() and "without a drain" not in result.out + result.err
        assert not self.member.listening()
        assert self.machine.read(PIDFILE) is None
        assert self.run("status").code == 3


@pytest.fixture(params=["sysvinit", "openrc"])
def script(request, make_cluster, boot):
    cluster = make_cluster("consul", start=False)
    script = Script(request.param, boot(cluster).adopt(cluster[0]))
    for member in cluster.others(cluster[0]):
        member.start()
    script.start()
    return script


def test_stop_waits_its_turn_and_a_start_frees_the_slot(script):
    machine, cluster = script.machine, script.member.cluster
    pid = machine.read(PIDFILE)
    script.run("status").expect(0)
    script.run("start").expect(0)
    assert machine.read(PIDFILE) == pid

    cluster[1].bowout("drain").expect(0)
    with contextlib.ExitStack() as stack:
        stop = spawn(machine.command(*script.command("stop")))
        stack.callback(stop.kill)
        holds_for(script.member.listening, 1, "the server to run while the slot is another's")
        cluster[1].bowout("resume").expect(0)

        def gone():
            # In this order: the pidfile must outlive the process.
            has_pidfile, runs = machine.read(PIDFILE), machine.read(f"/proc/{int(pid)}/cmdline")
            assert has_pidfile or not runs
            return not runs
        wait_for(gone, "the server to exit", every=0)
        assert stop.wait(60) == 0
    assert machine.read(PIDFILE) is None
    assert cluster.slot()["holder"]["name"] == "n1"
    assert cluster.voters() == ALL
    script.run("stop").expect(0)

    script.start()
    pid = machine.read(PIDFILE)
    script.run("restart").expect(0)
    script.wait_back()
    assert machine.read(PIDFILE) != pid


def test_stop_reports_success_after_a_leave(script):
    script.machine.configure(policy="leave")
    script.assert_stopped(script.run("stop"))
    assert script.member.cluster.voters() == ["n2", "n3"]


def test_server_stops_without_bowout_and_a_stale_pidfile_signals_nobody(script):
    machine = script.machine
    machine.run("rm", "/usr/bin/bowout").expect(0)
    script.run("stop").expect(0, "without a drain")
    assert not script.member.listening()

    script.start()
    machine.run("sh", "-c", f"kill -9 $(cat {PIDFILE})").expect(0)
    other = machine.run("sh", "-c", "sleep infinity >/dev/null 2>&1 & echo $!").out
    machine.write(PIDFILE, other)
    script.run("stop").expect(0)
    assert machine.read(f"/proc/{int(other)}/cmdline")


@pytest.mark.parametrize("script", ["sysvinit"], indirect=True)
def test_runlevel_tells_a_power_off_from_a_reboot(script):
    cluster = script.member.cluster
    script.machine.configure(policy="leave-on-poweroff")
    for env in ([], ["RUNLEVEL=6"]):
        script.assert_stopped(script.run("stop", *env))
        assert cluster.voters() == ALL
        script.start()
    script.assert_stopped(script.run("stop", "RUNLEVEL=0"))
    assert cluster.voters() == ["n2", "n3"]


@pytest.mark.parametrize("occasion", ["restart", "reboot"])
def test_a_restart_or_reboot_holds_past_the_wait(script, occasion):
    machine, member, other = script.machine, script.member, script.member.cluster[1]
    machine.configure(wait="1s")
    if script.kind == "openrc":  # which lets a script see only the variables that it is told to
        machine.write("/etc/rc.conf", "rc_env_allow=RC_REBOOT\n")
    reboot = "RC_REBOOT=YES" if script.kind == "openrc" else "RUNLEVEL=6"
    words = ["restart"] if occasion == "restart" else ["stop", reboot]
    pid = machine.read(PIDFILE)
    other.bowout("drain").expect(0)
    with contextlib.ExitStack() as stack:
        running = spawn(machine.command(*script.command(*words)))
        stack.callback(running.kill)
        wait_for(lambda: "held" in machine.bowout("status").out, "a hold", every=0.5)
        holds_for(member.listening, 2, "the server to run while it is held")
        other.bowout("resume").expect(0)
        assert running.wait(60) == 0
    assert machine.read(PIDFILE) != pid


def test_a_plain_stop_does_not_hold(script):
    script.machine.configure(wait="1s")
    script.member.cluster[1].bowout("drain").expect(0)
    script.run("stop").expect(0)
    assert not script.member.listening()
