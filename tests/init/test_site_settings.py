"""What a site had in its unit before `install`: stop commands and a stop limit."""
import re

import pytest

from lab import ROOT, holds_for, wait_for
from machine import CLEAN, MODES

pytestmark = pytest.mark.slow
MARK = "ExecStop=+sh -c 'test -d /proc/$MAINPID && echo %n >>/run/site'"


def marks(machine):
    return (machine.read("/run/site") or "").split()


@pytest.mark.parametrize("mode", MODES)
def test_a_stop_command_runs_in_turn_and_one_that_leaves_does_not(shared_unit, mode):
    consul = shared_unit("consul").set_up(mode, "--wait=1s")
    machine, other, pid = consul.machine, consul.cluster[1], consul.pid
    machine.run("rm", "-f", "/run/site").expect(0)
    consul.write_unit(MARK, f"ExecStop=/opt/consul/bin/consul leave -http-addr={consul.url}")
    assert machine.finding("stop-commands")["fix"] == "bowout install consul.service"
    done = consul.install()
    assert re.search(r"/run/site' still runs.*\n.*consul leave \S+ no longer runs", done.out)
    assert machine.finding("stop-commands") is None
    assert consul.install("--json").json["changed"] is False
    if mode == "sidecar":
        consul.wait_sidecar()

    other.bowout("drain").expect(0)
    consul.systemctl("restart", "--no-block")
    consul.wait_status("held")
    assert not marks(machine)
    other.bowout("resume").expect(0)
    wait_for(lambda: consul.pid not in (0, pid), "the restart")
    consul.wait_back()
    assert marks(machine) == ["consul.service"]
    assert consul.failures() == 0
    assert "EventMemberLeave: n1" not in other.log()


@pytest.mark.parametrize("mode", ["hook", "wrapper"])
def test_a_stop_that_is_let_go_before_a_stop_command_does_not_hold_again(shared_unit, mode):
    consul = shared_unit("consul")
    consul.write_unit(MARK)
    pid = consul.set_up(mode, "--wait=1s").pid
    consul.cluster[1].bowout("drain").expect(0)
    consul.systemctl("restart", "--no-block")
    consul.wait_status("held")
    consul.machine.bowout("proceed").expect(0)
    wait_for(lambda: consul.pid not in (0, pid), "the restart")
    consul.wait_listening().cluster[1].bowout("resume")


def test_a_stop_command_may_signal_the_server_unless_the_policy_chooses(shared_unit):
    consul = shared_unit("consul")
    consul.write_unit("ExecStop=sh -c 'kill $MAINPID; sleep 1'", "ExecStop=kill -0 1")
    assert "ExecStop=kill -0 1 no longer runs" in consul.install("--policy=keep", "--dry-run").out
    consul.write_unit("ExecStop=kill $MAINPID")
    consul.install().expect(0, "kill $MAINPID still runs")
    consul.cluster[1].bowout("drain").expect(0)
    consul.systemctl("stop", "--no-block")
    consul.wait_status("n2")
    holds_for(consul.listening, 0.5, "the server to run until its turn")
    consul.cluster[1].bowout("resume").expect(0)
    consul.machine.settle()
    assert consul.state() == CLEAN
    assert consul.cluster.slot()["holder"]["name"] == "n1"


@pytest.mark.parametrize("mode", MODES)
def test_a_longer_stop_limit_is_kept(shared_unit, mode):
    consul = shared_unit("consul")
    consul.write_unit("TimeoutStopSec=1h")
    consul.machine.write("/etc/bowout.conf", "")
    done = consul.install("--mode", mode)
    assert consul.show("TimeoutStopUSec").startswith("1h")
    # Where bowout does the killing, it must be as patient as systemd was.
    assert ("--kill-after=3600s" in done.out) == (mode != "sidecar")


@pytest.mark.parametrize("folder", ["/usr/bin", "/usr/local/bin"])
def test_the_guide_to_unattended_upgrades_finds_bowout(shared_unit, folder):
    consul = shared_unit("consul")
    machine, unit = consul.machine, "apt-daily-upgrade.service"
    guide = (ROOT / "docs/guides/patching.md").read_text()
    machine.write(f"/run/systemd/system/{unit}", "[Service]\nType=oneshot\nExecStart=false\n")
    machine.write(f"/etc/systemd/system/{unit}.d/override.conf",
                  re.search(r"```ini\n(.*?)```", guide, re.S)[1])
    machine.write("/usr/lib/apt/apt.systemd.daily", "#!/bin/sh\nbowout status >/run/seen\n", 0o755)
    machine.run("sh", "-c", f"mv /usr/bin/bowout /tmp && mv /tmp/bowout {folder}").expect(0)
    try:
        machine.systemctl("daemon-reload")
        machine.systemctl("start", unit)
    finally:
        machine.run("mv", f"{folder}/bowout", "/usr/bin")
    assert "unattended upgrade" in machine.run("sh", "-c", "cat /run/seen; rm /run/seen").out
    assert consul.cluster.slot() is None
