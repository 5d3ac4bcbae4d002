"""A halted roll, and its runbook: every member is restarted with a program that exits at once."""
import pytest

from fleet import WAIT
from lab import holds_for, in_parallel
from runbook import steps

pytestmark = [pytest.mark.portable, pytest.mark.slow]
TIMEOUT = 5


def test_one_goes_down_the_others_are_put_off_and_the_mend_ends_the_roll(packaged_fleet):
    fleet = packaged_fleet("nomad").install(f"--timeout={TIMEOUT}s")
    cluster = fleet.cluster
    look, read_log, end_turn, follow = steps("A halted roll")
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

        look(others[0]).expect(0, f"{first.name}.global has the turn")
        read_log(first).expect(0, "exited with status 1", "the server is not running")
        in_parallel(lambda member: member.mend_program(), others)
        first.mend_program()
        end_turn(first)
        follow(first)
        assert all(member.pid not in (0, pids[member]) for member in cluster)
        fleet.wait_back()
    assert not any("going on" in machine.warnings() for machine in fleet)
