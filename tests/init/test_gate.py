"""The host's gate, which a shutdown comes to before anything stops."""
import pytest

from lab import holds_for, wait_for
from machine import GATE, UNITS

pytestmark = pytest.mark.slow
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
    wait_for(lambda: machine.are_active(*kept), "the applications to run")
    machine.systemctl("daemon-reload")

    etcd.cluster[1].bowout("drain").expect(0)
    machine.run("systemctl", "reboot").expect(0)
    wait_for(lambda: machine.waiting().get("put_off"), "the reboot to be put off", every=0.5)
    holds_for(lambda: machine.are_active(*kept) and etcd.listening(), 2, "everything to run on")
    let_go(etcd)


def test_a_power_off_keeps_other_services_waiting_for_no_more_than_the_timeout(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", "--wait=10m", "--timeout=3s")
    machine = etcd.machine
    machine.run("systemd-run", "--unit=app", "sleep", "1d").expect(0)
    etcd.cluster[1].bowout("drain").expect(0)
    machine.run("systemctl", "poweroff").expect(0)
    etcd.wait_status("n2")
    wait_for(lambda: not machine.are_active("app"), "the application to stop")
    assert etcd.listening()
    etcd.cluster[1].bowout("resume").expect(0)
    machine.process.wait(120)


def test_after_a_crash_of_the_gate_the_servers_own_hook_holds(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", HELD)
    machine = etcd.machine
    machine.add_unit(f"{GATE}.d/crash.conf", "[Service]", "ExecStop=",
                     "ExecStop=sh -c 'kill -SEGV $$$$'")
    machine.systemctl("daemon-reload")
    etcd.cluster[1].bowout("drain").expect(0)
    machine.run("systemctl", "reboot").expect(0)
    etcd.wait_status("held")
    assert etcd.listening() and "SEGV" in machine.journal("--boot", f"--unit={GATE}")
    let_go(etcd)


def test_stopping_the_gate_drains_nothing_and_the_servers_next_start_brings_it_back(shared_unit):
    etcd = shared_unit("etcd").set_up("hook")
    machine = etcd.machine
    assert machine.finding("gate")["level"] == "ok"
    machine.systemctl("stop", GATE)
    assert etcd.cluster.slot() is None
    assert "not active" in machine.finding("gate")["detail"]
    etcd.systemctl("restart")
    wait_for(lambda: machine.are_active(GATE), "the gate to be active")

    machine.run("rm", f"{UNITS}/{GATE}").expect(0)
    machine.systemctl("daemon-reload")
    missing = machine.finding("gate")
    assert (missing["level"], missing["fix"]) == ("warn", "bowout install etcd.service")
    assert "missing" in missing["detail"]
    etcd.install()
    assert machine.finding("gate")["level"] == "ok"


def test_the_gates_limit_is_the_sum_for_the_host_and_the_last_uninstall_removes_all(shared_unit):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    machine.write("/run/systemd/system/other.service", "[Service]\nExecStart=sleep 1d\n")
    stock = machine.run("find", UNITS).out

    def limit():
        for target in ("poweroff.target", "reboot.target"):
            assert machine.show(target, "JobTimeoutUSec") == "30min"
        return machine.show(GATE, "TimeoutStopUSec")

    etcd.install("--wait=25s")
    assert limit() == "1min 15s"
    machine.bowout("install", "other", "--backend=none", "--wait=85s").expect(0)
    assert limit() == "3min 15s"
    machine.bowout("uninstall", "etcd").expect(0)
    assert limit() == "2min 15s"
    assert machine.are_active(GATE)
    machine.bowout("uninstall", "other").expect(0, f"removed {UNITS}/{GATE}")
    assert machine.show(GATE, "LoadState", "ActiveState") == ("not-found", "inactive")
    assert sorted(machine.run("find", UNITS).out.split()) == sorted(stock.split())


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


def test_a_soft_reboot_is_put_off_and_ends_a_drain(new_unit):
    etcd = new_unit("etcd")
    machine, other = etcd.machine, etcd.cluster[1]
    if not machine.read("/lib/systemd/system/soft-reboot.target"):
        for name, text in SOFT_REBOOT.items():
            machine.write(f"/lib/systemd/system/{name}", text)
    # Nothing in the machine could mount the server's program again.
    machine.write(f"{UNITS}/opt-etcd.mount.d/stay.conf", "[Unit]\nDefaultDependencies=no\n")
    etcd.set_up("hook", HELD)
    boot, pid = machine.boot_id(), etcd.pid

    other.bowout("drain").expect(0)
    start_target(machine, "soft-reboot.target")
    machine.wait_put_off()
    other.bowout("resume").expect(0)
    wait_for(lambda: machine.run("systemctl", "show", "--value", "--property=MainPID", etcd.unit,
                                 quiet=True).out.strip() not in ("", "0", str(pid)),
             "systemd to answer, and the server to start again")
    etcd.wait_back()

    machine.bowout("drain").expect(0)
    start_target(machine, "soft-reboot.target")
    wait_for(lambda: etcd.cluster.slot() is None, "the drain to be resumed")
    assert machine.boot_id() == boot
