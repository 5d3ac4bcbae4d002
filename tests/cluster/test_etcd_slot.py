"""When the slot is taken over and when it is not, shutdowns, hung members and a full database."""
import pytest

from lab import ETCD_KINDS, in_parallel
from lab.outcomes import holder


def shorten_allowance(cluster):
    """To 1 s. A --timeout that short would fail the holder itself on a busy machine."""
    cluster.write_slot({**cluster.slot(), "allowance_ms": 1000})


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("etcd")


def test_slot_of_a_stopped_member_never_lapses_while_it_is_down(cluster):
    stopped, other = cluster.followers()
    stopped.bowout("stop", "--timeout", "40s", "--kill-after", "10s").expect(0)
    assert cluster.slot()["allowance_ms"] == 50_000
    shorten_allowance(cluster)
    other.bowout("drain", "--wait", "2s").expect(3, stopped.name, "resume")
    assert holder(cluster) == (stopped.name, "stop")


def test_slot_of_a_member_that_came_back_without_a_resume_is_taken_over(cluster):
    stopped, other = cluster.followers()
    stopped.bowout("stop", "--timeout", "40s", "--kill-after", "10s").expect(0)
    assert cluster.slot()["allowance_ms"] == 50_000
    shorten_allowance(cluster)
    stopped.start()
    cluster.wait_healthy()
    result = other.bowout("drain").expect(0, "taking the slot over")
    assert result.seconds >= 1
    assert holder(cluster) == (other.name, "drain")


def test_drain_is_never_taken_over(cluster):
    drained, other = cluster.followers()
    drained.bowout("drain").expect(0)
    shorten_allowance(cluster)
    other.bowout("drain", "--wait", "2s").expect(3, drained.name)
    assert holder(cluster) == (drained.name, "drain")


def test_stop_enters_its_own_members_drain_and_leaves_it_one(cluster):
    member = cluster.followers()[0]
    member.bowout("drain", "--reason", "kernel").expect(0)
    member.bowout("drain", "--reason", "kernel").expect(0)
    member.bowout("drain", "--reason", "disk").expect(3, "kernel")
    member.bowout("stop").expect(0)
    assert holder(cluster) == (member.name, "drain")
    member.bowout("resume", "--wait", "300ms").expect(4)
    member.start().bowout("resume").expect(0)
    assert holder(cluster) is None


def test_waiter_gets_the_slot_at_the_resume(cluster):
    first, second = cluster.followers()
    first.bowout("drain").expect(0)
    waiter = second.start_bowout("drain", "--wait", "1m")
    waiter.wait_log("waiting")
    first.bowout("resume").expect(0)
    waiter.wait().expect(0)
    assert holder(cluster) == (second.name, "drain")


@pytest.mark.parametrize("last", ["leader", "follower"])
def test_announced_shutdown_lets_all_stop_and_the_cluster_comes_back_whole(cluster, last):
    cluster.make_leader(cluster[2 if last == "leader" else 1])
    cluster.put("kept", "yes")
    members = cluster.members()
    cluster[0].bowout("drain", "--cluster").expect(0)
    cluster[1].bowout("guard", "--", "true").expect(3, "going down")
    for member in cluster:  # the last has no quorum, and reads its own copy of the slot
        result = member.bowout("stop", "--json", "--policy", "leave", "--kill-after", "500ms")
        assert not result.expect(0).json["left"] and not member.alive()
    cluster.start()
    assert (cluster.get("kept"), cluster.members()) == ("yes", members)
    assert holder(cluster) == ("n1", "shutdown")
    cluster[2].bowout("resume").expect(0)
    assert holder(cluster) is None


def test_of_three_stops_at_once_only_one_goes_through(cluster):
    codes = in_parallel(lambda m: m.bowout("stop").code, cluster)
    assert sorted(codes) == [0, 3, 3]
    assert [m.alive() for m in cluster] == [code != 0 for code in codes]


def test_hung_member_is_stopped_through_its_cached_peers_while_another_holds_the_slot(cluster):
    hung, drained = cluster.followers()
    hung.bowout("resume").expect(0)
    drained.bowout("drain").expect(0)
    hung.freeze()
    assert hung.bowout("stop", "--json", "--kill-after", "100ms").expect(0).json["killed"]
    assert not hung.alive() and holder(cluster) == (drained.name, "drain")


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_full_database(make_cluster, kind):
    cluster = make_cluster(kind, config={"quota-backend-bytes": 1 << 20})
    leader, follower = cluster.leader(), cluster.followers()[0]
    follower.bowout("drain").expect(0)
    cluster.fill()

    follower.bowout("resume").expect(0)
    assert holder(cluster) is None
    leader.bowout("stop").expect(3, "NOSPACE", "alarm disarm")
    assert leader.alive()
    leader.bowout("check").expect(1, "NOSPACE", "defrag")
    result = leader.bowout("drain", "--force", "--json").expect(0).json
    assert (result["handoff"], result["skipped"]) == ("done", ["slot"])
    assert cluster.leader() is not leader
