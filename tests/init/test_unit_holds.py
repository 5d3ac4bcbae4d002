"""The second line of defence: which stops hold inside the unit's own job when no gate has come
before them, and systemd's limit behind them."""
import pytest

from lab import holds_for, wait_for
from machine import CLEAN, GATE, MODES, RESTART_GATE, WAITER

pytestmark = pytest.mark.slow
QUICK = ("--wait=1s", "--timeout=3s", "--kill-after=3s")
LIMIT = 8  # the least that leaves those whole


def cut_limit(machine, unit):
    machine.write(f"/etc/systemd/system/{unit}.d/zzz.conf", f"[Service]\nTimeoutStopSec={LIMIT}\n")
    machine.systemctl("daemon-reload")


def holding_unit(member, mode):
    return f"bowout@{member.unit}" if mode == "sidecar" else member.unit


def freeze_bowout(machine, unit):
    control, main = machine.show(unit, "ControlPID", "MainPID")
    pid = control if control != "0" else main
    assert machine.read(f"/proc/{pid}/comm").startswith("bowout")
    # Only a child of the shell that `enter` starts is in the machine's namespace of pids.
    machine.run("sh", "-c", f"kill -STOP {pid}").expect(0)


def assert_went_out_of_turn(member):
    assert member.cluster.slot()["lender"]["holder"]["name"] == "n2"


def hold_restart(member):
    member.machine.systemctl("stop", RESTART_GATE)
    member.cluster[1].bowout("drain").expect(0)
    member.systemctl("restart", "--no-block")
    member.wait_status("held")


@pytest.mark.parametrize("mode", MODES)
def test_a_restart_holds_past_the_units_limit_and_a_reload_but_a_stop_does_not(shared_unit, mode):
    etcd = shared_unit("etcd").set_up(mode, *QUICK)
    machine, other, pid = etcd.machine, etcd.cluster[1], etcd.pid
    cut_limit(machine, holding_unit(etcd, mode))
    hold_restart(etcd)
    holds_for(etcd.listening, LIMIT + 1, "the server to run past the unit's limit")
    machine.systemctl("daemon-reload")  # after which systemd has forgotten every extension
    holds_for(etcd.listening, 1, "the server to run after a reload")
    assert etcd.pid == pid
    other.bowout("resume").expect(0)
    wait_for(lambda: etcd.pid not in (0, pid), "the restart")
    etcd.wait_back()
    assert etcd.failures() == 0
    assert "timed out" not in etcd.journal()

    if mode == "sidecar":
        etcd.wait_sidecar()
    other.bowout("drain").expect(0)
    etcd.systemctl("stop")
    assert etcd.state() == CLEAN
    assert_went_out_of_turn(etcd)


@pytest.mark.parametrize("mode", MODES)
def test_a_stop_ends_the_hold_of_a_restart(shared_unit, mode):
    etcd = shared_unit("etcd").set_up(mode, *QUICK)
    hold_restart(etcd)
    etcd.systemctl("stop")
    assert etcd.state() == CLEAN
    assert_went_out_of_turn(etcd)


def test_a_power_off_ends_the_hold_of_a_restart(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", *QUICK)
    hold_restart(etcd)
    etcd.machine.power_off()
    assert_went_out_of_turn(etcd)


@pytest.mark.parametrize("mode", ["hook", "sidecar"])
def test_a_reboot_takes_a_held_restart_to_the_gate(shared_unit, mode):
    etcd = shared_unit("etcd").set_up(mode, *QUICK, "--reboot-hold=5s")
    machine, boot = etcd.machine, etcd.machine.boot_id()
    hold_restart(etcd)
    machine.run("systemctl", "reboot").expect(0)
    wait_for(lambda: "the reboot is put off" in machine.journal("--boot"), "the reboot's wait")
    assert etcd.listening()
    machine.wait_up(other_than=boot)
    assert "borrowed the slot from n2" in machine.journal(f"--unit={WAITER}", "--boot=-1")
    etcd.wait_listening()


def test_a_wrapper_without_d_bus_does_not_hold_a_power_off(shared_unit):
    etcd = shared_unit("etcd")
    etcd.override("InaccessiblePaths=/run/dbus")
    etcd.set_up("wrapper", *QUICK).cluster[1].bowout("drain").expect(0)
    etcd.machine.power_off()
    assert_went_out_of_turn(etcd)


@pytest.mark.parametrize("mode", ["hook", "wrapper"])
def test_a_frozen_bowout_does_not_hang_a_restart(shared_unit, mode):
    etcd = shared_unit("etcd").set_up(mode, *QUICK)
    pid = etcd.pid
    cut_limit(etcd.machine, holding_unit(etcd, mode))
    hold_restart(etcd)
    freeze_bowout(etcd.machine, holding_unit(etcd, mode))
    wait_for(lambda: etcd.pid not in (0, pid), "systemd to go on with the restart", timeout=120)
    assert "timed out" in etcd.journal()


def test_a_frozen_gate_does_not_hang_a_shutdown(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", "--wait=10m", "--timeout=10m")
    machine = etcd.machine
    cut_limit(machine, GATE)
    machine.add_unit(f"{GATE}.d/mute.conf", "[Service]", "NotifyAccess=none")
    machine.systemctl("daemon-reload")
    etcd.cluster[1].bowout("drain").expect(0)
    machine.run("systemctl", "poweroff").expect(0)
    wait_for(machine.waiting, "the gate to wait")
    freeze_bowout(machine, GATE)
    etcd.cluster[1].bowout("resume").expect(0)
    machine.process.wait(120)
    assert "timed out" in machine.boot().journal(f"--unit={GATE}")
