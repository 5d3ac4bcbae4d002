"""A stop event that cannot have the slot, and still goes in turn."""
import pytest

from lab import DownMonitor, holds_for, wait_for
from lab.outcomes import holder

pytestmark = pytest.mark.slow


def first_to_end(hooks):
    member = wait_for(lambda: next((m for m in hooks if not hooks[m].alive()), None))
    return member, hooks.pop(member).wait()


def test_two_waiters_whose_time_runs_out_borrow_a_forgotten_drain_in_turn(shared_cluster):
    cluster = shared_cluster("etcd")
    forgotten, waiters = cluster.leader(), cluster.followers()
    forgotten.bowout("drain", "--reason", "forgotten").expect(0)
    with DownMonitor(cluster):
        hooks = {member: member.start_bowout("hook stop", "--wait=1s", "--hold=15s")
                 for member in waiters}
        while hooks:
            member, result = first_to_end(hooks)
            result.expect(0, f"borrowed the slot from {forgotten.name}")
            assert cluster.slot()["lender"]["reason"] == "forgotten"
            member.start()
            member.bowout("resume").expect(0, "gave the slot back")
    assert holder(cluster) == (forgotten.name, "drain") and "lender" not in cluster.slot()
    forgotten.bowout("resume").expect(0)
    assert holder(cluster) is None


@pytest.mark.parametrize("kind", ["consul", "nomad"])
def test_borrowed_slot_goes_back_to_its_lender(shared_cluster, kind):
    cluster = shared_cluster(kind)
    lender, borrower = cluster.followers()
    lender.bowout("drain").expect(0)
    borrower.bowout("hook stop", "--wait=1s").expect(0, "borrowed")
    assert holder(cluster) == (borrower.name, "stop")
    borrower.start()
    borrower.bowout("resume").expect(0)
    assert holder(cluster) == (lender.name, "drain")


def test_lender_that_is_resumed_does_not_get_its_drain_back(shared_cluster):
    cluster = shared_cluster("etcd")
    lender, borrower = cluster.followers()
    lender.bowout("drain").expect(0)
    borrower.bowout("hook stop", "--wait=1s").expect(0, "borrowed")
    lender.bowout("resume").expect(0)
    assert holder(cluster) == (borrower.name, "stop")
    borrower.start()
    borrower.bowout("resume").expect(0)
    assert holder(cluster) is None


def test_with_a_full_database_two_restarts_go_one_at_a_time(make_cluster):
    cluster = make_cluster("etcd", config={"quota-backend-bytes": 1 << 20})
    cluster.fill()
    hooks = {member: member.start_bowout("hook stop", "--hold=forever")
             for member in cluster.followers()}
    member, result = first_to_end(hooks)
    result.expect(0, "take turns by the clock")
    (other,) = hooks
    holds_for(other.alive, 25, "the other to outlast a round of shifts")
    member.start()
    hooks[other].wait().expect(0, "quorum holds")
    assert not other.alive()
