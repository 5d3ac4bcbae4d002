"""`handover`, --prefer, and the choice of a successor."""
import pytest

from lab.outcomes import findings, unchanged


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("etcd", 5)


def test_it_works_from_any_member_and_takes_no_turn(cluster):
    for asker in "leader", "successor", "third":
        leader, (successor, third, *_) = cluster.leader(), cluster.followers()
        member = {"leader": leader, "successor": successor, "third": third}[asker]
        result = member.bowout("handover", "--to", successor.name, "--json").expect(0)
        assert result.json["leader"] == successor.name and cluster.leader() is successor
    with unchanged(cluster):
        assert not third.bowout("handover", "--to", successor.id, "--json").json["changed"]
        third.bowout("handover", "--dry-run").expect(0, "would hand leadership")
    third.bowout("handover").expect(0)
    assert cluster.leader() is not successor and cluster.slot() is None


def test_it_refuses_a_member_that_is_unknown_down_or_drained(cluster):
    dead, drained, *_ = cluster.followers()
    drained.bowout("drain").expect(0)
    dead.kill()
    with unchanged(cluster):
        drained.bowout("handover", "--to", "n9").expect(2, "n9")
        drained.bowout("handover", "--to", dead.name).expect(3, "cannot take over")
        drained.bowout("handover", "--to", drained.name).expect(3, "owns the slot")
    drained.bowout("handover", "--prefer", drained.name).expect(0)
    assert cluster.leader() is not drained


def test_prefer_is_safe_in_a_file_that_all_members_share(cluster):
    for member in cluster:
        member.configure(prefer="elsewhere, n4, n2, n5")
    cluster.make_leader(cluster["n1"])
    for leader, successor in ("n1", "n4"), ("n4", "n2"), ("n2", "n5"):
        if successor == "n5":
            cluster["n4"].kill()
        cluster[leader].bowout("guard", "--wait=0", "--", "true").expect(0)
        assert cluster.leader().name == successor
    assert findings(cluster[0].bowout("check", "--json", "--prefer=elsewhere"), "prefer", "warn")


def test_a_roll_that_always_goes_for_the_leader_moves_leadership_twice(cluster):
    waiting, term = list(cluster), cluster.term()
    while waiting:
        member = leader if (leader := cluster.leader()) in waiting else waiting[0]
        member.bowout("guard", "--wait=0", "--", "true").expect(0)
        waiting.remove(member)
    assert cluster.term() - term == 2
