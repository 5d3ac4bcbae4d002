"""The host's gate, at which a reboot waits before anything stops."""
import time

import pytest

from lab import holds_for, wait_for

pytestmark = pytest.mark.slow
GATE = "bowout-gate.service"
UNITS = "/etc/systemd/system"
HELD = "--wait=1s"

# For a systemd that has no soft-reboot. As the real one does, it stops everything by way of
# final.target and starts it all again, with the same /run and the same boot id.
SOFT_REBOOT = {
    "soft-reboot.target": "[Unit]\nDefaultDependencies=no\nRequires=again.service\n"
                          "After=again.service\nJobTimeoutSec=30min\n",
    "again.service": "[Unit]\nDefaultDependencies=no\nRequires=shutdown.target final.target\n"
                     "After=shutdown.target final.target\n[Service]\n"
                     "ExecStart=sh -c 'until systemctl start --no-block default.target; "
                     "do sleep 0.1; done'\n",
}


def is_active(machine, *units):
    return all(machine.show(unit, "ActiveState") == "active" for unit in units)


def wait_held(machine):
    wait_for(lambda: "n2" in machine.show(GATE, "StatusText"), "the gate to wait for n2")


def let_go(member):
    """Free the slot, and wait until the machine has rebooted."""
    boot = member.machine.boot_id()
    member.cluster[1].bowout("resume").expect(0)
    member.machine.wait_up(other_than=boot)
    member.wait_back()


def start_target(machine, target):
    machine.systemctl("start", "--no-block", "--job-mode=replace-irreversibly", target)


@pytest.fixture
def stuck_boot(shared_unit):
    """An etcd whose machine will never finish its next boots."""
    etcd = shared_unit("etcd")
    etcd.machine.write(f"{UNITS}/stuck.service", "[Service]\nType=oneshot\nExecStart=sleep 1d\n"
                       "[Install]\nWantedBy=multi-user.target\n")
    etcd.machine.systemctl("enable", "stuck")
    yield etcd
    etcd.machine.systemctl("disable", "--now", "stuck")


@pytest.mark.parametrize("mode", ["hook", "wrapper"])
def test_nothing_stops_before_the_gate_also_in_an_unfinished_boot(stuck_boot, mode):
    etcd = stuck_boot.set_up(mode, HELD)
    machine = etcd.machine.reboot()
    etcd.wait_back()
    assert machine.run("systemctl", "is-system-running").out == "starting\n"
    machine.run("systemd-run", "--unit=app", "sleep", "1d").expect(0)
    machine.run("sh", "-c", "systemd-run --scope --unit=job sleep 1d >/dev/null 2>&1 &").expect(0)
    kept = (etcd.unit, "app.service", "job.scope", "dbus.service", "systemd-logind.service")
    wait_for(lambda: is_active(machine, *kept), "the applications to run")
    machine.systemctl("daemon-reload")

    etcd.cluster[1].bowout("drain").expect(0)
    machine.run("systemctl", "reboot").expect(0)
    wait_held(machine)
    holds_for(lambda: is_active(machine, *kept) and etcd.listening(), 2, "everything to run on")
    let_go(etcd)


def test_a_scheduled_reboot_that_is_held_does_not_bar_users(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", HELD)
    machine = etcd.machine
    etcd.cluster[1].bowout("drain").expect(0)
    machine.run("busctl", "call", "org.freedesktop.login1", "/org/freedesktop/login1",
                "org.freedesktop.login1.Manager", "ScheduleShutdown", "st", "reboot",
                int((time.time() + 2) * 1e6)).expect(0)  # as `shutdown -r`, which counts in minutes
    wait_held(machine)
    assert "Creating /run/nologin" in machine.journal("--boot", "--unit=systemd-logind")
    assert machine.read("/run/nologin") is None
    let_go(etcd)


def test_a_kexec_is_held_like_a_reboot(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", HELD)
    etcd.cluster[1].bowout("drain").expect(0)
    start_target(etcd.machine, "kexec.target")  # which in a container ends in a plain reboot
    wait_held(etcd.machine)
    holds_for(etcd.listening, 2, "the server to run past its wait")
    let_go(etcd)


def test_a_power_off_keeps_no_other_service_waiting(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", "--wait=10m")
    machine = etcd.machine
    machine.run("systemd-run", "--unit=app", "sleep", "1d").expect(0)
    etcd.cluster[1].bowout("drain").expect(0)
    machine.run("systemctl", "poweroff").expect(0)
    etcd.wait_status("n2")
    wait_for(lambda: not is_active(machine, "app"), "the application to stop")
    assert etcd.listening()
    etcd.cluster[1].bowout("resume").expect(0)
    machine.process.wait(120)


def test_a_power_off_ends_the_hold_of_a_reboot(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", HELD)
    machine, boot = etcd.machine, etcd.machine.boot_id()
    etcd.cluster[1].bowout("drain").expect(0)
    machine.run("systemctl", "reboot").expect(0)
    wait_held(machine)
    start_target(machine, "poweroff.target")
    wait_for(lambda: not machine.is_on() or machine.boot_id() not in ("", boot), "the shutdown")
    if machine.is_on():  # systemd has both jobs, and either may win
        machine.wait_up()


def test_after_a_crash_of_the_gate_the_servers_own_hook_holds(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", HELD)
    machine = etcd.machine
    etcd.cluster[1].bowout("drain").expect(0)
    machine.run("systemctl", "reboot").expect(0)
    wait_held(machine)
    machine.systemctl("kill", "--signal=KILL", GATE)
    etcd.wait_status("held")
    assert etcd.listening()
    let_go(etcd)


def test_stopping_the_gate_drains_nothing_and_the_servers_next_start_brings_it_back(shared_unit):
    etcd = shared_unit("etcd").set_up("hook")
    machine = etcd.machine
    assert machine.finding("gate")["level"] == "ok"
    machine.systemctl("stop", GATE)
    assert etcd.cluster.slot() is None
    assert "not active" in machine.finding("gate")["detail"]
    etcd.systemctl("restart")
    wait_for(lambda: is_active(machine, GATE), "the gate to be active")

    machine.run("rm", f"{UNITS}/{GATE}").expect(0)
    machine.systemctl("daemon-reload")
    missing = machine.finding("gate")
    assert (missing["level"], missing["fix"]) == ("warn", "bowout install etcd.service")
    assert "missing" in missing["detail"]
    etcd.install()
    assert machine.finding("gate")["level"] == "ok"


def test_the_limits_are_the_sums_for_the_host_and_the_last_uninstall_removes_all(shared_unit):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    machine.write("/run/systemd/system/other.service", "[Service]\nExecStart=sleep 1d\n")
    stock = machine.run("find", UNITS).out
    limited = machine.show("kexec.target", "JobTimeoutUSec") != "infinity"  # by a later systemd

    def limits():
        assert machine.show("poweroff.target", "JobTimeoutUSec") == "30min"
        reboot = machine.show("reboot.target", "JobTimeoutUSec")
        assert machine.show("kexec.target", "JobTimeoutUSec") == (reboot if limited else "infinity")
        return machine.show(GATE, "TimeoutStopUSec"), reboot

    etcd.install("--wait=25s", "--reboot-hold=2h").expect(
        0, "reboot.target after 30 min", "raised to 14 h 31 min")
    assert limits() == ("1min 15s", "14h 31min")
    machine.bowout("install", "other", "--backend=none", "--wait=85s", "--reboot-hold=1h").expect(0)
    assert limits() == ("3min 15s", "21h 33min")
    machine.bowout("uninstall", "etcd").expect(0)
    assert limits() == ("2min 15s", "7h 32min")
    assert is_active(machine, GATE)
    machine.bowout("uninstall", "other").expect(0, f"removed {UNITS}/{GATE}")
    assert limits()[1] == "30min"
    assert machine.show(GATE, "LoadState", "ActiveState") == ("not-found", "inactive")
    assert sorted(machine.run("find", UNITS).out.split()) == sorted(stock.split())


def test_the_limit_on_a_reboot_is_raised_only_where_the_hold_needs_that(shared_unit):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    for hold, limit in (("forever", "infinity"), ("1m", "30min"), ("0", "30min")):
        etcd.install(f"--reboot-hold={hold}")
        assert machine.show("reboot.target", "JobTimeoutUSec") == limit
        assert machine.finding("reboot-limit") is None

    machine.write(f"{UNITS}/reboot.target.d/site.conf", "[Unit]\nJobTimeoutSec=2 days\n")
    etcd.install("--reboot-hold=2h")
    assert machine.show("reboot.target", "JobTimeoutUSec") == "2d"

    machine.write(f"{UNITS}/reboot.target.d/site.conf", "[Unit]\nJobTimeoutSec=1h\n")
    machine.systemctl("daemon-reload")
    short = machine.finding("reboot-limit")
    assert short["level"] == "warn" and "after 60 min" in short["detail"]
    etcd.install()
    assert machine.finding("reboot-limit") is None


def test_guard_keeps_the_slot_for_a_reboot_that_logind_is_delaying(shared_unit):
    etcd = shared_unit("etcd").set_up("hook")
    machine, boot = etcd.machine, etcd.machine.boot_id()
    machine.write("/run/systemd/logind.conf.d/delay.conf", "[Login]\nInhibitDelayMaxSec=10min\n")
    machine.systemctl("restart", "systemd-logind")
    machine.run("systemd-run", "--unit=lock", "systemd-inhibit", "--what=shutdown", "--mode=delay",
                "sleep", "1d").expect(0)
    wait_for(lambda: "sleep" in machine.run("systemd-inhibit", "--list").out, "the lock")

    machine.bowout("guard", "--", "sh", "-c", "systemctl reboot").expect(0)
    assert "reboot.target" not in machine.systemctl("list-jobs")
    assert etcd.cluster.slot()["kind"] == "drain"
    machine.run("systemctl", "stop", "--no-block", "lock")
    machine.wait_up(other_than=boot)
    etcd.wait_back()


def test_a_soft_reboot_is_held_and_ends_a_drain(new_unit):
    etcd = new_unit("etcd")
    machine, other = etcd.machine, etcd.cluster[1]
    if not machine.read("/lib/systemd/system/soft-reboot.target"):
        for name, text in SOFT_REBOOT.items():
            machine.write(f"/lib/systemd/system/{name}", text)
    # Nothing in the machine could mount the server's program again.
    machine.write(f"{UNITS}/opt-etcd.mount.d/stay.conf", "[Unit]\nDefaultDependencies=no\n")
    etcd.set_up("hook", HELD)
    assert machine.show("soft-reboot.target", "JobTimeoutUSec") == "infinity"
    boot, pid = machine.boot_id(), etcd.pid

    other.bowout("drain").expect(0)
    start_target(machine, "soft-reboot.target")
    wait_held(machine)
    holds_for(etcd.listening, 2, "the server to run past its wait")
    other.bowout("resume").expect(0)
    wait_for(lambda: machine.run("systemctl", "show", "--value", "--property=MainPID", etcd.unit,
                                 quiet=True).out.strip() not in ("", "0", str(pid)),
             "systemd to answer, and the server to start again")
    etcd.wait_back()

    machine.bowout("drain").expect(0)
    start_target(machine, "soft-reboot.target")
    wait_for(lambda: etcd.cluster.slot() is None, "the drain to be resumed")
    assert machine.boot_id() == boot
