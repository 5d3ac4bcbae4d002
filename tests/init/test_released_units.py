"""The unit files that a release installed, with today's binary. See tests/release/README.md."""
import pytest

from lab import holds_for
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
