"""Shutdowns that are not held, since the machine is to be off or no wait could help."""
import pytest

from fleet import SET_LINK, writing
from machine import MODES

pytestmark = pytest.mark.slow


def test_a_power_off_is_not_held(new_fleet):
    fleet = new_fleet("etcd", machines=1).install()
    fleet.cluster[1].bowout("drain").expect(0)
    with fleet.in_use():
        fleet[0].power_off()
    assert "n2" in fleet[0].warnings() and "is held" not in fleet[0].warnings()


@pytest.mark.parametrize("mode", MODES)
def test_a_power_off_hands_over_and_leaves_before_an_overlay_network_stops(new_fleet, mode):
    """Nothing orders the network's unit against the server's."""
    fleet = new_fleet("etcd", size=4, machines=1)
    machine, cluster = fleet[0], fleet.cluster
    cluster[0].set_up(mode, "--policy=leave-on-poweroff")
    machine.add_unit("vpn.service", "[Service]", "ExecStart=sleep 1d",
                     f"ExecStopPost={SET_LINK.format(0)}")
    machine.systemctl("start", "vpn")
    cluster.make_leader(cluster[0])
    with fleet.in_use():
        machine.power_off()
    assert cluster.voters() == ["n2", "n3", "n4"] and cluster.slot() is None


def test_a_cluster_of_two_goes_in_turn_without_a_proof(new_fleet):
    """It has no quorum without either member, so writes do pause."""
    fleet = new_fleet("etcd", size=2).install()
    with writing(fleet.cluster):
        fleet.reboot()
        fleet.wait_back()
    for machine in fleet:
        assert "without proof" in machine.warnings()
        assert "without the slot" not in machine.warnings()
