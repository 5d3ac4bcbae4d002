"""The fleet's own judges, shown to find what they look for."""
import time

import pytest

from fleet import DOWN, Terms
from lab import wait_for


@pytest.mark.parametrize("kind", ["etcd", "nomad"])
def test_an_election_counts_as_a_pause_and_by_its_term_and_a_transfer_does_not(new_fleet, kind):
    fleet = new_fleet(kind, machines=0)
    cluster, terms = fleet.cluster, Terms(fleet.cluster)
    with fleet.in_use():
        cluster.make_leader(cluster.followers()[0])
    assert cluster.term() > terms.first and terms.elections() == 0
    with pytest.raises(AssertionError, match="paused.* on elections"), fleet.in_use():
        cluster.make_leader(cluster.followers()[0])  # which must not excuse the election
        cluster.leader().kill()


def test_without_bowout_machines_are_down_together_and_stay_silent_for_their_time(new_fleet):
    fleet = new_fleet("etcd", machines=2)
    fleet.cluster.make_leader(fleet.cluster[2])  # a leader whose successor stops lingers for 7 s
    with pytest.raises(AssertionError, match="down at the same time"), fleet.in_use():
        began = time.monotonic()
        for machine in fleet:
            machine.run("systemctl", "reboot")
        wait_for(lambda: not any(machine.has_link() for machine in fleet), "the links to go down")
        wait_for(lambda: all(machine.has_link() for machine in fleet), "the machines to boot")
        assert time.monotonic() - began > DOWN
