"""A bad upgrade: a program that is there but exits at once, and a plain restart of every member."""
import pytest

from fleet import WAIT
from lab import holds_for, in_parallel, wait_for

pytestmark = pytest.mark.slow
TIMEOUT = 5


def test_one_goes_down_the_others_are_put_off_and_the_mend_ends_the_roll(new_fleet):
    fleet = new_fleet("nomad").install(f"--timeout={TIMEOUT}s")
    cluster = fleet.cluster
    pids = {member: member.pid for member in cluster}

    with fleet.in_use():
        in_parallel(lambda member: member.break_program(), cluster)
        restarts = in_parallel(lambda m: m.machine.run("systemctl", "restart", m.unit), cluster)
        [first] = [member for member in cluster if not member.listening()]
        others = cluster.others(first)
        holds_for(lambda: all(m.listening() for m in others), WAIT + TIMEOUT, "the others to serve")
        assert cluster.slot()["holder"]["id"] == first.id
        for member, restart in zip(cluster, restarts):
            if member is not first:
                restart.expect(1, "canceled")
                assert member.pid == pids[member]
                assert first.name in member.machine.waiting()["waiting_for"]
                assert "bowout proceed" in member.machine.warnings()

        in_parallel(lambda member: member.mend_program(), others)
        first.mend_program()
        wait_for(lambda: all(member.pid not in (0, pids[member]) for member in cluster),
                 "each to restart in turn", timeout=120, every=0.5)
        fleet.wait_back()
    assert not any("going on" in machine.warnings() for machine in fleet)
