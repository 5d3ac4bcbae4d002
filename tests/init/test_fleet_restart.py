"""A bad upgrade: a program that is there but exits at once, and a plain restart of every member."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet import DEBIAN_ETCD, WAIT
from lab import holds_for, in_parallel, wait_for

pytestmark = pytest.mark.slow
TIMEOUT, KILL_AFTER = 5, 10
STOP_LIMIT = WAIT + TIMEOUT + KILL_AFTER + 15  # what `install` allows a stop that does not hold


@pytest.mark.parametrize("kind, broken_for", [(DEBIAN_ETCD, STOP_LIMIT + 3),
                                              ("nomad", WAIT + TIMEOUT + 3)])
def test_one_goes_down_the_others_hold_and_the_mend_ends_the_roll(new_fleet, kind, broken_for):
    fleet = new_fleet(kind).install(f"--timeout={TIMEOUT}s", f"--kill-after={KILL_AFTER}s")
    cluster = fleet.cluster
    pids = {member: member.pid for member in cluster}

    with fleet.in_use():
        in_parallel(lambda member: member.break_program(), cluster)
        pool = ThreadPoolExecutor(cluster.size)
        restarts = {member: pool.submit(member.machine.run, "systemctl", "restart", member.unit,
                                        timeout=400) for member in cluster}
        pool.shutdown(wait=False)
        first = wait_for(lambda: [m for m in cluster if not m.listening()], "one to go down")[0]
        others = cluster.others(first)
        holds_for(lambda: all(m.listening() for m in others), broken_for, "the others to serve")
        assert cluster.slot()["holder"]["id"] == first.id
        for member in others:
            assert member.pid == pids[member] and not restarts[member].done()
            assert first.name in member.show("StatusText")
            assert "bowout proceed" in member.show("StatusText")
            assert "bowout proceed" in member.machine.warnings()

        in_parallel(lambda member: member.mend_program(), others)
        first.mend_program()
        if kind == DEBIAN_ETCD:
            first.start()  # its unit does not try again after an exit status of 1
        for member in others:
            restarts[member].result().expect(0)
        fleet.wait_back()
    assert all(member.pid != pids[member] for member in cluster)
    assert not any("going on" in machine.warnings() for machine in fleet)
