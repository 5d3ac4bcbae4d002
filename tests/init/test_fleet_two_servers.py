"""`systemctl restart consul nomad` on all hosts at once. Were each server to take its own turn, two
hosts could each own one slot and wait for the other."""
import os

import pytest

from lab import in_parallel, wait_for

pytestmark = pytest.mark.slow
ROLLS = int(os.environ.get("BOWOUT_TEST_ROLLS", 2))


@pytest.mark.parametrize("needs", ["Wants", "Requires"])
def test_every_roll_ends(new_fleet, needs):
    """The clusters have different leaders, and in every second roll one host reboots instead."""
    fleet = new_fleet("consul", "nomad", down=1)
    consul, nomad = fleet.clusters
    for member in nomad:
        member.override("[Unit]", f"{needs}=consul.service", "After=consul.service")
    fleet.install("--wait=5m")

    def runs():
        return {(member, member.machine.run("systemctl", "show", "--value", "-pInvocationID",
                                            member.unit, quiet=True).out.strip())
                for machine in fleet for member in machine.members}

    for roll in range(ROLLS):
        nomad.make_leader(nomad[consul.followers()[roll % 2].name])
        rebooting, before = fleet[roll // 2 % 3] if roll % 2 else None, runs()
        with fleet.in_use() as monitor:
            in_parallel(lambda machine: machine.run("systemctl", "reboot") if machine is rebooting
                        else machine.run("systemctl", "restart", "consul", "nomad",
                                         timeout=300).expect(0), fleet)
            wait_for(lambda: all(run[1] and run not in before for run in runs()),
                     "every server to start anew", timeout=120, every=1)
            fleet.wait_back()
        assert sorted(set(monitor.order)) == [machine.name for machine in fleet]
    assert not any("going on" in machine.warnings() for machine in fleet)
