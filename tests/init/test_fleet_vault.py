"""Vault on machines with real systemd. test_fleet_reboot.py has it beside Consul and Nomad."""
import contextlib
import os

import pytest

from fleet import WAIT, writing
from lab import DownMonitor, ServerError, holds_for, in_parallel, wait_for
from lab.outcomes import holder
from machine import CLEAN, MODES

pytestmark = pytest.mark.slow
# How long the person takes to unseal the first node. If it is set, bowout keeps its default limits.
ABSENCE = int(os.environ.get("BOWOUT_TEST_UNSEAL_SECONDS", 0))
TIMEOUT, KILL_AFTER = 5, 3


def sealed(cluster):
    found = []
    for member in cluster:
        with contextlib.suppress(ServerError):
            found += [member] if member.sealed() else []
    return found


def test_with_a_shamir_seal_two_nodes_are_never_sealed(new_fleet):
    """All are told to reboot at once. The person takes longer than all the time limits together.
    To the monitor, a machine is down from its stop until its node is unsealed and caught up."""
    fleet = new_fleet("vault", seal="shamir", down=1)
    cluster, waiting = fleet.cluster, list(fleet.cluster)
    if ABSENCE:
        in_parallel(lambda member: member.install(), cluster)
    else:
        fleet.install(f"--timeout={TIMEOUT}s", f"--kill-after={KILL_AFTER}s")

    with writing(cluster), DownMonitor(fleet, every=0.1) as monitor:
        in_parallel(lambda machine: machine.run("systemctl", "reboot"), fleet)
        while waiting:
            [member] = wait_for(lambda: sealed(cluster), "a node to be sealed", 120, every=0.2)
            waiting.remove(member)
            for other in waiting:
                other.wait_status(f"unseal {member.name}")
            if len(waiting) == 2:
                holds_for(lambda: sealed(cluster) == [member] and all(m.alive() for m in waiting),
                          ABSENCE or WAIT + TIMEOUT + KILL_AFTER + 4, "the others to wait")
                for each in cluster:
                    assert f"unseal {member.name}" in each.machine.bowout("status").out
            assert holder(cluster)[0] == member.name
            member.unseal()
        fleet.wait_back()
    assert sorted(monitor.order) == ["n1", "n2", "n3"]
    assert not any("going on" in machine.warnings() for machine in fleet)


def test_a_restart_waits_for_its_turn_in_each_set_up(new_unit):
    member = new_unit("vault")
    owner = member.cluster[1]
    secret = member.cluster.login["secret-id-file"]
    member.machine.run("chown", "server", secret).expect(0)  # for a wrapper
    for mode in MODES:
        member.set_up(mode, "--wait=1s")
        owner.bowout("drain").expect(0)
        before = member.server_pid()
        member.systemctl("restart", "--no-block")
        member.wait_status(f"{owner.name} owns the slot")
        assert member.server_pid() == before
        owner.bowout("resume").expect(0)
        wait_for(lambda: "is back in service" in member.journal(), "its turn to end", every=0.5)
        member.wait_back()
        assert member.server_pid() != before and member.failures() == 0, mode
    member.systemctl("stop")
    assert member.state() == CLEAN
