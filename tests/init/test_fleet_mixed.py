"""Fleets in which one machine is not set up as the others are."""
import pytest

from fleet import WAIT
from lab import holds_for, wait_for
from lab.outcomes import holder
from release import units
from release.recordings import RELEASES, load

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("release", RELEASES)
def test_all_reboot_while_one_has_the_units_of_a_release(new_fleet, release):
    """The upgrade has replaced the program everywhere, and `install` was not yet repeated on n1."""
    fleet = new_fleet("etcd")
    units.put_in(fleet.cluster[0], load(release, "units")["etcd"]["hook"])
    fleet.install(on=fleet[1:])
    fleet.assert_all_reboot_in_turn(unheld=["n1"])


def test_the_first_releases_units_hold_no_reboot_until_install_is_repeated(new_fleet):
    fleet = new_fleet("etcd", machines=1, down=2)
    machine, (member, other, _) = fleet[0], fleet.cluster
    units.put_in(member, load("0.1.0", "units")["etcd"]["hook"], wait=f"--wait={WAIT}s")
    other.bowout("drain").expect(0)

    with fleet.in_use():
        fleet.reboot()
        wait_for(lambda: len(fleet.cluster.up()) == 3, "n1 to start")
        wait_for(lambda: fleet.cluster.slot()["holder"]["id"] == other.id, "n2 to have its slot")
        assert "n2" in machine.warnings() and "is held" not in machine.warnings()
        assert "bowout install etcd.service" in machine.bowout("check").out

        member.install()
        assert "bowout install etcd" not in machine.bowout("check").out
        boot = machine.boot_id()
        machine.run("systemctl", "reboot").expect(0)
        wait_for(lambda: f"({units.REASON}) is held" in machine.warnings(), "a hold", every=0.5)
        holds_for(machine.listening, WAIT, "the server to run while the reboot is held")
        other.bowout("resume").expect(0)
        machine.wait_up(other_than=boot)
        fleet.wait_back()


def test_two_reboot_behind_a_drain_that_nothing_resumes(new_fleet):
    """n1 has no `install`. The others' holds run out together, and they still go one at a time."""
    fleet = new_fleet("etcd", down=2)
    fleet.install("--reboot-hold=25s", on=fleet[1:])
    forgotten, cluster = fleet[0], fleet.cluster

    with fleet.in_use():
        boot = forgotten.boot_id()
        drained = forgotten.run("sh", "-c", "bowout drain && systemctl reboot")
        assert "nothing will resume it" in drained.err
        forgotten.wait_up(other_than=boot)
        wait_for(lambda: len(cluster.up()) == 3, "n1 to start")
        cluster.wait_healthy()
        assert "fail  slot" in forgotten.bowout("check").expect(1, "bowout resume").out

        fleet.reboot(fleet[1:])
        wait_for(lambda: len(cluster.up()) == 3, "all to start")
        cluster.wait_healthy()
        wait_for(lambda: holder(cluster) == ("n1", "drain"), "the slot to be given back")
    assert all("borrowed the slot from n1" in machine.warnings() for machine in fleet[1:])
    forgotten.bowout("resume").expect(0)
    assert cluster.slot() is None
