"""A restart waits in front of the units that depend on the server, and is put off when stuck."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import holds_for, wait_for
from lab.site import Step, turns
from machine import MODES, RESTART_GATE, WAITER

pytestmark = pytest.mark.slow
NEEDS = ("Requires=etcd.service", "After=etcd.service")


def restart_behind_a_drain(etcd):
    """Returns the future of `systemctl restart`, once that waits."""
    etcd.cluster[1].bowout("drain", "--reason=new disk").expect(0)
    pool = ThreadPoolExecutor(1)
    command = pool.submit(etcd.machine.run, "systemctl", "restart", etcd.unit)
    pool.shutdown(wait=False)
    etcd.wait_status("our turn: n2")
    return command


def pids(etcd, *units):
    return [etcd.machine.show(unit, "MainPID") for unit in (etcd.unit, *units)]


def assert_restarts_in_turn(etcd, before, *units):
    etcd.cluster[1].bowout("resume").expect(0)
    wait_for(lambda: not {"0", *before} & set(pids(etcd, *units)), "the restart")
    etcd.wait_back()
    assert etcd.failures() == 0
    turn = turns(etcd.cluster[1])[-1]
    assert (turn["member"], turn["kind"], turn["skipped"]) == ("n1", "restart", [])


@pytest.mark.parametrize("mode", MODES)
def test_dependents_run_on_and_the_command_returns_0_when_it_is_done(shared_unit, mode):
    """None of them was there when bowout was installed."""
    etcd = shared_unit("etcd").set_up(mode)
    machine = etcd.machine
    machine.add_app("needs", *NEEDS)
    machine.add_app("needs-that", "BindsTo=needs.service", "After=needs.service")
    machine.add_app("part", "PartOf=etcd.service")
    dependents = ("needs", "needs-that", "part")
    before = pids(etcd, *dependents)

    command = restart_behind_a_drain(etcd)
    machine.add_app("unrelated")
    machine.systemctl("daemon-reload")
    holds_for(lambda: pids(etcd, *dependents) == before, 3, "all to run on")
    assert not machine.waiting()["put_off"]
    assert_restarts_in_turn(etcd, before, *dependents)
    command.result().expect(0)
    machine.systemctl("stop", "unrelated", *dependents)


@pytest.mark.parametrize("order", [NEEDS, NEEDS[1:]], ids=["requires", "after"])
def test_it_is_put_off_for_a_unit_that_has_crashed(shared_unit, order):
    etcd = shared_unit("etcd").set_up("hook")
    machine = etcd.machine
    machine.add_app("app", *order)
    machine.systemctl("daemon-reload")
    before, app = pids(etcd), machine.show("app", "MainPID")
    command = restart_behind_a_drain(etcd)

    machine.systemctl("kill", "--signal=KILL", "app")
    wait_for(lambda: machine.show("app", "MainPID") not in ("0", app), "the unit to start again")
    died, started = machine.show("app", "ActiveExitTimestampMonotonic",
                                 "ActiveEnterTimestampMonotonic")
    assert int(started) - int(died) <= 15e6
    command.result().expect(1, "canceled")
    assert "put off, since it keeps app.service waiting" in machine.journal(f"--unit={WAITER}")
    assert pids(etcd) == before
    assert_restarts_in_turn(etcd, before)
    machine.systemctl("stop", "app")


def test_in_a_stuck_roll_it_is_put_off_and_so_is_a_second_request(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", "--wait=3s")
    machine = etcd.machine
    machine.add_app("needs", *NEEDS)
    before = pids(etcd, "needs")
    restart_behind_a_drain(etcd).result().expect(1, "canceled")
    waiting = machine.wait_put_off()
    assert "new disk" in waiting["waiting_for"] and "bowout cancel" in waiting["fix"]
    assert "put off, since it has waited 3 s for our turn: n2" in machine.journal(
        f"--unit={WAITER}", "--priority=warning")
    machine.run("systemctl", "restart", "etcd").expect(1, "canceled")
    assert machine.wait_put_off()["since"] == waiting["since"]
    assert pids(etcd, "needs") == before
    assert_restarts_in_turn(etcd, before, "needs")
    machine.systemctl("stop", "needs")


@pytest.mark.parametrize("command, user", [
    ("bowout cancel", "root"),
    ("systemctl cancel", "init"),
    ("systemctl cancel $(systemctl show --value --property=Job etcd)", "init"),
], ids=["bowout", "all-jobs", "its-job"])
def test_it_is_called_off(shared_unit, command, user):
    etcd = shared_unit("etcd").set_up("sidecar")
    machine, other = etcd.machine, etcd.cluster[1]
    machine.add_app("needs", *NEEDS)
    before = pids(etcd, "needs", "bowout@etcd")
    restart = restart_behind_a_drain(etcd)
    machine.run("sh", "-c", command).expect(0)
    restart.result().expect(1, "canceled")
    other.bowout("resume").expect(0)  # sooner than the waiter may have noticed
    wait_for(lambda: machine.show(WAITER, "ActiveState") == "inactive", "the waiter to end")
    machine.settle()
    assert pids(etcd, "needs", "bowout@etcd") == before and etcd.cluster.slot() is None
    assert [(turn["member"], turn["user"]) for turn in turns(other)[-2:]
            if turn["kind"] == "cancel"] == [("n1", user)]
    assert machine.are_active(RESTART_GATE)
    assert not machine.systemctl("list-units", "--no-legend", "--all", "bowout-hold*")
    machine.systemctl("stop", "needs")


def test_a_cancel_during_the_sites_step_undoes_that_step(shared_unit):
    etcd = shared_unit("etcd")
    machine, step = etcd.machine, Step(etcd.cluster.dir)
    etcd.set_up("hook", "--before-stop=/bin/sleep 1000", step.options[1])
    wait_for(lambda: not machine.are_active("bowout-resume@etcd"), "the first resume to end")
    before, earlier = pids(etcd), len(step.runs())
    etcd.systemctl("restart", "--no-block")
    etcd.wait_status("--before-stop")
    machine.bowout("cancel").expect(0, "called off the restart of etcd.service")
    assert pids(etcd) == before and etcd.cluster.slot() is None
    assert [run["CALLED_OFF"] for run in step.runs()[earlier:]][:1] == ["true"]


def test_a_server_that_crashes_meanwhile_starts_again_at_once(shared_unit):
    etcd = shared_unit("etcd").set_up("hook")
    before = etcd.pid
    command = restart_behind_a_drain(etcd)
    etcd.signal(9)
    command.result().expect(0)
    assert etcd.pid not in (0, before) and etcd.cluster.slot()["holder"]["name"] == "n2"
    wait_for(lambda: not etcd.machine.are_active(WAITER), "the waiter to end")


def test_a_stop_takes_the_place_of_one_that_is_put_off(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", "--wait=1s")
    restart_behind_a_drain(etcd).result().expect(1, "canceled")
    etcd.systemctl("stop")
    wait_for(lambda: not etcd.machine.are_active(WAITER), "the waiter to end")
    assert etcd.pid == 0 and etcd.machine.are_active(RESTART_GATE)


def test_a_reboot_takes_its_place_and_a_later_restart_comes_before_that(shared_unit):
    etcd = shared_unit("etcd").set_up("hook")
    machine, boot, other = etcd.machine, etcd.machine.boot_id(), etcd.cluster[1]
    command = restart_behind_a_drain(etcd)
    machine.run("systemctl", "reboot").expect(0)
    command.result().expect(1, "canceled")
    assert "reboot" in machine.wait_put_off()["reason"]
    etcd.systemctl("restart", "--no-block")
    wait_for(lambda: "restart" in machine.waiting().get("reason", ""), "the restart to wait")
    other.bowout("resume").expect(0)
    machine.wait_up(other_than=boot)
    etcd.wait_back()
    assert "the restart of etcd.service has its turn" in machine.journal("--boot=-1")
    assert not any(turn["skipped"] for turn in turns(other)[-2:])


def test_without_the_gate_the_hook_holds_and_a_cancel_cannot_leave_the_server_down(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", "--wait=1s")
    machine, before = etcd.machine, pids(etcd)
    machine.systemctl("stop", RESTART_GATE)
    assert "not set up to put a wait off" in machine.finding("gate")["detail"]
    command = restart_behind_a_drain(etcd)
    machine.bowout("cancel").expect(3, "too late")
    machine.systemctl("cancel")
    command.result().expect(1, "canceled")
    wait_for(lambda: "cancelled too late" in etcd.journal(), "the hook to notice")
    assert_restarts_in_turn(etcd, before)
