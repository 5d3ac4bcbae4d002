"""Stop events whose time is limited still go one at a time."""
import time

import pytest

from lab import DownMonitor, Writers
from lab.doubt import Restart, assert_keep_waiting, bring_back, drain_records, take_next
from lab.outcomes import holder

pytestmark = pytest.mark.slow


def plain_stop(member, wait):
    return Restart(member, "--hold=0", f"--wait={wait}s", "--timeout=20s")


def keep_waiting_until(moment, *stops):
    assert_keep_waiting(*stops, seconds=moment - time.monotonic())


@pytest.mark.parametrize("kind, count", [("etcd", 4), ("consul", 2), ("nomad", 2)])
def test_holds_that_run_out_behind_a_dead_owner_go_one_at_a_time(make_cluster, kind, count):
    """Of five, any two that went beside the owner would cost quorum."""
    cluster = make_cluster(kind, 5)
    owner, *others = *cluster.followers(), cluster.leader()
    owner.bowout("hook stop").expect(0)
    with Writers(others, pause=0.1) as writers, DownMonitor(others):
        restarts = [Restart(member, "--hold=4s", "--timeout=60s") for member in others[:count]]
        while restarts:
            restart = take_next(restarts)
            assert "proof" not in restart.wait_stopped().json["skipped"]
            assert all(each.waits() for each in restarts), f"another went beside {restart}"
            assert holder(cluster) == (restart.member.name, "stop")
            writers.wait_progress()
            bring_back(restart.member)
    assert not writers.lost()
    assert holder(cluster) == (owner.name, "stop")


def test_last_stop_of_a_roll_that_takes_longer_than_wait_keeps_its_place(shared_cluster):
    cluster, wait = shared_cluster("etcd"), 20
    with DownMonitor(cluster):
        stops = [plain_stop(member, wait) for member in cluster]
        began = time.monotonic()
        for upgraded_at in began + wait / 2, began + wait + 3:
            stop = take_next(stops)
            stop.assert_goes_in_turn()
            keep_waiting_until(upgraded_at, *stops)
            bring_back(stop.member)
        stops[0].assert_goes_in_turn()


@pytest.mark.parametrize("kind", ["consul", "nomad"])
def test_wait_of_a_stop_starts_afresh_when_the_slot_passes_on_and_then_ends(shared_cluster, kind):
    cluster, wait = shared_cluster(kind), 12
    member, first = cluster.followers()
    first_record, second_record = drain_records(first, cluster.leader())
    cluster.write_slot(first_record)
    stop = plain_stop(member, wait).wait_cause(first.name)
    assert_keep_waiting(stop, seconds=wait / 2)
    passed = time.monotonic()
    cluster.write_slot(second_record)
    keep_waiting_until(passed + wait - 2, stop)
    assert "slot" in stop.wait_stopped().json["skipped"]
