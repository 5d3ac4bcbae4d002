"""A reboot that cannot have its turn is put off, and the machine runs on until it has."""
import time

import pytest

from lab import holds_for, wait_for
from lab.site import turns
from machine import GATE, UNITS, WAITER

pytestmark = pytest.mark.slow
TEXTFILE = "/var/lib/bowout.prom"


def put_off(etcd, *command):
    """Asks for a reboot while n2 has the slot. Returns the boot's id."""
    etcd.cluster[1].bowout("drain", "--reason=new disk").expect(0)
    etcd.machine.run(*command or ("systemctl", "reboot")).expect(0)
    assert "new disk" in etcd.machine.wait_put_off()["waiting_for"]
    return etcd.machine.boot_id()


def let_go(etcd, boot):
    etcd.cluster[1].bowout("resume").expect(0)
    etcd.machine.wait_up(other_than=boot)
    etcd.wait_back()


def assert_called_off(etcd, boot, pid, user):
    machine, other = etcd.machine, etcd.cluster[1]
    wait_for(lambda: machine.show(WAITER, "ActiveState") == "inactive", "the waiter to end")
    other.bowout("resume").expect(0)
    holds_for(lambda: etcd.cluster.slot() is None, 2, "the slot to stay free")
    assert (machine.boot_id(), etcd.pid, machine.waiting()) == (boot, pid, {})
    assert machine.are_active(GATE)
    [entry] = [turn for turn in turns(other)[-2:] if turn["kind"] == "cancel"]
    assert (entry["member"], entry["user"]) == ("n1", user) and "reboot" in entry["reason"]


def test_the_machine_is_an_ordinary_running_one_and_reboots_in_turn(shared_unit):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    machine.configure(textfile=TEXTFILE)
    etcd.set_up("hook")
    machine.add_unit("tick.service", "[Unit]", "StartLimitIntervalSec=0", "[Service]",
                     "ExecStart=sh -c 'echo >>/run/ticks'")
    machine.add_unit("tick.timer", "[Timer]", "OnCalendar=*:*:0/2", "AccuracySec=1ms")
    machine.add_unit("tick.path", "[Path]", "PathChanged=/run/never")
    machine.add_unit("tick.socket", "[Socket]", "ListenStream=/run/tick.socket")
    machine.add_unit("srv-data.mount", "[Mount]", "What=/var/tmp", "Where=/srv/data",
                     "Options=bind,nofail")
    machine.systemctl("start", "tick.timer", "tick.path", "tick.socket", "srv-data.mount")
    machine.run("sh", "-c", "systemd-run --scope --unit=job sleep 1d >/dev/null 2>&1 &").expect(0)
    wait_for(lambda: machine.are_active("job.scope"), "the scope")
    before = machine.start_times()
    before.pop("tick.service", None)
    machine.add_app("crashy")

    boot = put_off(etcd)
    assert "the reboot is put off" in machine.journal("--boot", "--priority=warning")
    assert "put off" in machine.bowout("status").expect(0).out
    crashy, ticks = machine.show("crashy", "MainPID"), machine.read("/run/ticks")
    machine.systemctl("kill", "--signal=KILL", "crashy")
    wait_for(lambda: machine.show("crashy", "MainPID") not in ("0", crashy), "a crash's restart")
    wait_for(lambda: machine.read("/run/ticks") != ticks, "the timer")
    for name in ("healthy_voters", "slot_info", "member_protected", "stop_waiting_info"):
        assert f"bowout_{name}{{" in machine.read(TEXTFILE)

    since = machine.waiting()["since"]
    machine.run("shutdown", "-r", "now").expect(0)  # which joins the first
    wait_for(lambda: machine.journal("--boot").count("the reboot is put off") == 2,
             "the second request to be put off")
    assert machine.wait_put_off()["since"] == since
    machine.assert_runs_on(before)
    let_go(etcd, boot)
    assert [(turn["kind"], turn["skipped"]) for turn in turns(etcd.cluster[1])[-1:]] == [
        ("reboot", [])]
    holds_for(lambda: not machine.are_active(WAITER), 1, "the boot to have ended the wait")


def test_the_wait_outlasts_a_reload_a_reexec_a_crash_and_an_upgrade(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", "--wait=1s", "--timeout=3s", "--kill-after=2s")
    machine = etcd.machine
    before, boot = machine.start_times(), put_off(etcd)

    machine.write("/run/systemd/system-generators/slow", "#!/bin/sh\nsleep 5\n", 0o755)
    machine.systemctl("daemon-reexec")
    machine.run("rm", "/run/systemd/system-generators/slow").expect(0)
    upgrade = "cp /usr/bin/bowout /usr/bin/new && mv /usr/bin/new /usr/bin/bowout"
    for line in (f"systemctl kill --signal=KILL {WAITER}", f"systemctl kill {WAITER}",
                 f"{upgrade} && systemctl restart {WAITER}", "bowout install etcd --wait=2s"):
        waiter = machine.wait_put_off()["pid"]
        machine.run("sh", "-c", line).expect(0)
        wait_for(lambda: machine.waiting().get("pid", waiter) != waiter, "a new waiter")
    machine.assert_runs_on(before)
    let_go(etcd, boot)


def test_a_power_off_replaces_it(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", "--wait=2s")
    machine = etcd.machine
    put_off(etcd)
    machine.run("shutdown", "-h", "now").expect(0)
    machine.process.wait(60)
    machine.boot()
    etcd.wait_listening()
    assert "that was waiting is forgotten" in machine.journal("--boot=-1", f"--unit={GATE}")
    assert not machine.are_active(WAITER)


def test_cancel_calls_it_off(shared_unit):
    etcd = shared_unit("etcd").set_up("sidecar")
    machine, pid = etcd.machine, etcd.pid
    assert machine.bowout("cancel", "--json").expect(0).json["code"] == "nothing-waits"
    boot = put_off(etcd)
    machine.run("setpriv", "--reuid=nobody", "bowout", "cancel").expect(1, "as root")
    machine.bowout("cancel", "--dry-run").expect(0, "would call off the reboot")
    assert machine.waiting()["put_off"]
    answer = machine.bowout("cancel", "--json").expect(0).json
    assert (answer["changed"], answer["cancelled"]) == (True, [{"member": None,
                                                                "what": "the reboot"}])
    assert_called_off(etcd, boot, pid, "root")


def stand_at_the_gate(etcd):
    """Asks for a reboot whose turn is slow to take, though nothing is in its way."""
    etcd.set_up("hook", "--before-stop=/bin/sleep 1000")
    etcd.machine.run("systemctl", "reboot").expect(0)
    etcd.wait_status("--before-stop")


def test_systemctl_cancel_calls_off_one_that_stands_at_the_gate(shared_unit):
    etcd = shared_unit("etcd")
    pid, boot = etcd.pid, etcd.machine.boot_id()
    stand_at_the_gate(etcd)
    etcd.machine.systemctl("cancel")
    assert_called_off(etcd, boot, pid, "init")


def test_what_fell_due_while_it_stood_at_the_gate_is_made_up_for(shared_unit):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    machine.add_unit("beat.service", "[Unit]", "StartLimitIntervalSec=0", "[Service]",
                     "ExecStart=sh -c 'echo >>/run/beats'")
    machine.add_unit("beat.timer", "[Timer]", "OnCalendar=*:*:*", "AccuracySec=1ms")
    machine.systemctl("start", "beat.timer")
    machine.add_app("fragile")
    fragile = machine.show("fragile", "MainPID")
    stand_at_the_gate(etcd)
    machine.systemctl("kill", "--signal=KILL", "fragile")
    wait_for(lambda: "is put off" in machine.journal("--boot", f"--unit={GATE}"), "the put-off")
    beats = machine.read("/run/beats")
    wait_for(lambda: machine.read("/run/beats") != beats, "the timer")
    wait_for(lambda: machine.show("fragile", "MainPID") not in ("0", fragile), "the restart")
    machine.systemctl("stop", "beat.timer", "fragile")
    machine.bowout("cancel").expect(0, "called off the reboot")


def test_uninstall_says_that_it_calls_the_wait_off_and_restores_everything(shared_unit):
    etcd = shared_unit("etcd")
    machine, pid = etcd.machine, etcd.pid
    stock = sorted(machine.run("find", UNITS).out.split())
    boot = put_off(etcd.set_up("hook"))
    machine.bowout("uninstall", "etcd", "--dry-run").expect(0, "would be called off")
    machine.bowout("uninstall", "etcd").expect(0, "the reboot waits", "is now called off")
    assert sorted(machine.run("find", UNITS).out.split()) == stock
    wait_for(lambda: not machine.systemctl("list-units", "--no-legend", "bowout*"),
             "bowout's units to be gone")
    etcd.cluster[1].bowout("resume").expect(0)
    holds_for(lambda: (machine.boot_id(), etcd.pid) == (boot, pid), 2, "the machine to run on")


def test_proceed_lets_it_go_although_the_disk_is_full(shared_unit):
    etcd = shared_unit("etcd").set_up("hook")
    machine = etcd.machine
    machine.add_unit("var-lib-bowout.mount", "[Unit]", "Before=etcd.service", "[Mount]",
                     "What=tmpfs", "Where=/var/lib/bowout", "Type=tmpfs",
                     "Options=size=4k,mode=755")
    machine.systemctl("start", "var-lib-bowout.mount")
    machine.run("cp", "/dev/zero", "/var/lib/bowout/filler").expect(1, "No space")
    boot = put_off(etcd)
    machine.bowout("proceed").expect(0, "reboot by the init system")
    machine.wait_up(other_than=boot)
    assert "keeps running, and waits" not in machine.journal("--boot=-1", "--unit=etcd")
    etcd.wait_listening()


def test_a_scheduled_reboot_that_is_put_off_bars_no_login(shared_unit):
    etcd = shared_unit("etcd").set_up("hook")
    machine = etcd.machine
    boot = put_off(etcd, "busctl", "call", "org.freedesktop.login1", "/org/freedesktop/login1",
                   "org.freedesktop.login1.Manager", "ScheduleShutdown", "st", "reboot",
                   int((time.time() + 3) * 1e6))  # as `shutdown -r`, which counts in minutes
    assert "Creating /run/nologin" in machine.journal("--boot", "--unit=systemd-logind")
    wait_for(lambda: machine.read("/run/nologin") is None, "logins to be allowed")
    assert machine.read("/run/systemd/shutdown/scheduled") is None
    let_go(etcd, boot)


def test_a_kexec_is_carried_out_as_one(shared_unit):
    etcd = shared_unit("etcd").set_up("hook")
    let_go(etcd, put_off(etcd, "systemctl", "start", "--no-block",
                         "--job-mode=replace-irreversibly", "kexec.target"))
    # In a container it ends in a plain reboot.
    assert "systemd-kexec.service" in etcd.machine.journal("--boot=-1", "--identifier=systemd")


@pytest.mark.parametrize("mode", ["hook", "wrapper"])
def test_it_waits_for_both_of_two_etcds_on_one_host(make_cluster, boot, mode):
    """As on a Kubernetes control plane that keeps its events apart."""
    clusters = [make_cluster("etcd", start=False) for _ in range(2)]
    machine = boot(*clusters)
    main, events = [machine.adopt(cluster[0], name)
                    for cluster, name in zip(clusters, ("etcd", "etcd-events"))]
    for member in main, events:
        member.cluster.start()
        member.set_up(mode)
    boot_id = put_off(events)
    assert main.cluster.slot() is None
    let_go(events, boot_id)
    main.wait_back()
    assert [turns(cluster[1])[-1]["kind"] for cluster in clusters] == ["reboot", "reboot"]
