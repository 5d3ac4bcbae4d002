"""The unit files that a release installed, with today's binary. See tests/release/README.md."""
import pytest

from lab import holds_for, wait_for
from machine import CLEAN, MODES
from release import units
from release.recordings import BACKENDS, RELEASES, breaches, load, of_command

pytestmark = pytest.mark.slow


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
    if mode == "wrapper":  # the one that runs keeps the options that it was started with
        restart_is_not_held()
    machine.settle()
    pid = member.pid
    member.systemctl("restart", "--no-block")
    member.wait_status("held, waiting for our turn: n2")
    other.bowout("resume").expect(0)
    wait_for(lambda: member.pid not in (0, pid), "the restart")
    member.wait_back()
