"""The unit files that a release installed, with today's binary. See tests/release/README.md."""
import pytest

from lab import holds_for, wait_for
from lab.site import turns
from machine import CLEAN, GATE, MODES
from release import units
from release.recordings import BACKENDS, RELEASES, breaches, load, of_command

pytestmark = pytest.mark.slow
GATE_FILE = f"{units.FOLDER}/{GATE}"
WITH_GATE = [release for release in RELEASES
             if GATE_FILE in load(release, "units")["etcd"]["hook"]["files"]]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("release", RELEASES)
def test_units_of_a_release_stop_in_turn_resume_and_are_uninstalled(shared_unit, release, backend,
                                                                    mode):
    member, recorded = shared_unit(backend), load(release, "units")[backend][mode]
    machine, cluster, other = member.machine, member.cluster, member.cluster[1]
    stock = units.listing(machine)
    member.systemctl("stop")
    units.put_in(member, recorded)
    member.start().wait_back()
    assert member.is_wrapped() == (mode == "wrapper")
    if mode == "sidecar":
        member.wait_sidecar()
    member.forget()

    other.bowout("drain", "--wait=1m").expect(0)
    member.systemctl("stop", "--no-block")
    member.wait_status("n2")
    holds_for(member.listening, 0.5, "the server to run while the slot is another's")
    other.bowout("resume").expect(0)
    machine.settle()
    assert member.state() == CLEAN
    slot = cluster.slot()
    assert (slot["holder"]["id"], slot["reason"]) == (member.id, units.REASON)

    member.start().wait_back()
    assert member.failures() == 0
    removed = machine.bowout("uninstall", member.unit, "--json")
    assert not breaches(recorded["uninstall"], of_command(removed))
    assert units.listing(machine) == stock
    installed = member.install("--mode", mode, "--json")
    assert not breaches(recorded["install"], of_command(installed))


@pytest.mark.parametrize("release", WITH_GATE)
def test_gate_of_a_release_holds_a_reboot_until_its_turn(shared_unit, release):
    member = shared_unit("etcd")
    machine, other = member.machine, member.cluster[1]
    member.systemctl("stop")
    units.put_in(member, load(release, "units")["etcd"]["hook"], wait="--wait=1s")
    member.start().wait_back()
    wait_for(lambda: machine.show(GATE, "ActiveState") == "active", "the gate to start")
    machine.run("systemd-run", "--unit=app", "sleep", "1d").expect(0)
    other.bowout("drain").expect(0)

    boot = machine.boot_id()
    machine.run("systemctl", "reboot").expect(0)
    wait_for(lambda: (machine.bowout("status", "--json").json["waiting"] or {}).get("held"),
             "the reboot to be held", every=0.5)
    holds_for(lambda: member.listening() and machine.show("app", "ActiveState") == "active", 2,
              "the server and the application to run on")
    other.bowout("resume").expect(0)
    machine.wait_up(other_than=boot)
    member.wait_back()
    turn = turns(other)[-1]
    assert (turn["member"], turn["kind"], turn["skipped"]) == ("n1", "reboot", [])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("release", RELEASES)
def test_repeat_of_install_over_a_release_writes_what_a_new_one_would(shared_unit, release, mode):
    """So the operator's options are kept, and no file or default of that release stays behind."""
    member = shared_unit("etcd")
    machine = member.machine

    def written():
        return {path: link or machine.read(path) for path, link in units.listing(machine).items()}

    member.install("--mode", mode, *units.OPTIONS)
    new = written()
    machine.settle()
    machine.bowout("uninstall", member.unit).expect(0)
    units.put_in(member, load(release, "units")["etcd"][mode])
    member.install()
    assert written() == new


@pytest.mark.parametrize("mode", MODES)
def test_the_first_releases_units_hold_no_restart_until_install_is_repeated(shared_unit, mode):
    member = shared_unit("etcd")
    machine, cluster, other = member.machine, member.cluster, member.cluster[1]
    member.systemctl("stop")
    units.put_in(member, load("0.1.0", "units")["etcd"][mode], wait="--wait=1s")
    member.start().wait_back()
    if mode == "sidecar":
        member.wait_sidecar()
    other.bowout("drain").expect(0)

    def restart_is_not_held():
        member.systemctl("restart")
        cluster.wait_healthy()
        wait_for(lambda: cluster.slot()["holder"]["id"] == other.id, "n2 to have its slot")
        machine.settle()

    restart_is_not_held()
    assert "is held" not in member.journal()
    outdated = machine.finding("gate")
    assert outdated["level"] == "warn" and "earlier release" in outdated["detail"]
    member.install()
    assert machine.finding("gate")["level"] == "ok"
    machine.settle()
    pid = member.pid
    member.systemctl("restart", "--no-block")
    member.wait_status("held, waiting for our turn: n2")
    other.bowout("resume").expect(0)
    wait_for(lambda: member.pid not in (0, pid), "the restart")
    member.wait_back()
