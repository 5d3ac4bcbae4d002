"""Fleets in which one machine is not set up as the others are."""
import pytest

from lab import wait_for
from release import units
from release.recordings import RELEASES, load

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("release", RELEASES)
def test_all_reboot_while_one_has_the_units_of_a_release(new_fleet, release):
    """The upgrade has replaced the program everywhere, and `install` was not yet repeated on n1."""
    fleet = new_fleet("etcd")
    units.put_in(fleet.cluster[0], load(release, "units")["etcd"]["hook"])
    fleet.install(on=fleet[1:])
    fleet.assert_all_reboot_in_turn()


def test_two_reboot_behind_a_drain_that_nothing_resumes(new_fleet):
    """n1 has no `install`. The others' holds run out together, and they still go one at a time."""
    fleet = new_fleet("etcd", down=2)
    fleet.install("--reboot-hold=25s", on=fleet[1:])
    forgotten, cluster = fleet[0], fleet.cluster

    with fleet.in_use():
        boot = forgotten.boot_id()
        forgotten.run("sh", "-c", "bowout drain && systemctl reboot")
        forgotten.wait_up(other_than=boot)
        wait_for(lambda: len(cluster.up()) == 3, "n1 to start")
        cluster.wait_healthy()
        assert forgotten.bowout("check").code != 0

        fleet.reboot(fleet[1:])
        wait_for(lambda: len(cluster.up()) == 3, "all to start")
        cluster.wait_healthy()
        wait_for(lambda: (cluster.slot() or {}).get("kind") == "drain", "the slot to be given back")
    assert cluster.slot()["holder"]["name"] == "n1"
    forgotten.bowout("resume").expect(0)
    assert cluster.slot() is None
