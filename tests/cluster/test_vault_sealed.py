"""Vault with a Shamir seal, where each restart needs a person."""
import pytest

from lab import wait_for
from lab.doubt import Restart, assert_keep_waiting, take_next
from lab.outcomes import findings, holder


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("vault", seal="shamir")


def seal(member):
    member.restart()
    wait_for(member.listening, f"{member} to listen")
    assert member.sealed()


def test_check_says_beforehand_that_a_person_will_be_needed(cluster):
    [finding] = findings(cluster[0].bowout("check", "--json").expect(0), "unseal", "warn")
    assert "a person will be needed" in finding["detail"]


def test_a_sealed_node_counts_in_no_proof_and_every_member_says_so(cluster):
    member, sealed = cluster.followers()
    sealed.bowout("resume").expect(0)
    seal(sealed)
    advice = f"unseal {sealed.name}"
    member.bowout("stop").expect(3, advice)
    member.bowout("evict", "--dead")
    assert cluster.voters() == ["n1", "n2", "n3"] and member.alive()
    for each in cluster:
        status = each.bowout("status", "--json").json
        [row] = [row for row in status["members"] if row["name"] == sealed.name]
        assert not row["healthy"] and advice in row["why"]
        assert advice in each.bowout("check").out
    assert sealed.bowout("resume", "--wait=1s", "--json").expect(4, advice).json["code"] == "sealed"


@pytest.mark.parametrize("knows_peers", [True, False])
def test_a_sealed_node_may_be_restarted_at_once(cluster, knows_peers):
    owner, sealed = cluster.followers()
    if knows_peers:
        sealed.bowout("resume").expect(0)
    owner.bowout("drain").expect(0)
    seal(sealed)
    Restart(sealed).wait_stopped()
    assert holder(cluster) == (owner.name, "drain")


def test_a_roll_waits_for_each_node_to_be_unsealed(cluster):
    """The first for longer than every time limit, and than it takes a turn to lapse."""
    limits = "--timeout=2s", "--kill-after=2s"
    restarts = [Restart(member, *limits) for member in cluster]
    while restarts:
        restart = take_next(restarts)
        member = restart.member
        assert restart.wait_stopped().json["skipped"] == []
        resume = member.start().start_bowout("hook started", *limits)
        for other in restarts:
            other.wait_cause(f"unseal {member.name}")
        if len(restarts) == 2:
            assert_keep_waiting(*restarts, seconds=7)
        wait_for(member.listening, f"{member} to listen")
        assert [m for m in cluster if m.sealed()] == [member]
        assert holder(cluster) == (member.name, "stop")
        member.unseal()
        resume.wait().expect(0)
    assert cluster.wait_healthy().slot() is None


def test_with_two_sealed_the_third_names_them_and_refuses(cluster):
    active = cluster.leader()
    active.bowout("resume").expect(0)
    standbys = cluster.followers()
    for member in standbys:
        seal(member)
    wait_for(lambda: not active.standing().get("is_self"), "the active node to stand down")
    status = active.bowout("status", "--json").json
    assert status["leader"] is None and not status["safe_to_stop"]
    assert {row["why"] for row in status["members"]} > {
        f"sealed: unseal {m.address}" for m in standbys}
    active.bowout("stop").expect(3, "unseal")
    assert active.alive()


def test_without_an_active_node_a_host_that_knows_no_peer_may_still_restart(cluster):
    """That is the cure for a quorum that was lost before. It is not taken for the only voter."""
    member = cluster.followers()[0]
    for other in cluster.others(member):
        other.kill()
    member.bowout("stop", "--timeout=2s").expect(3, "no quorum")
    assert "only voter" not in Restart(member).wait_stopped().err
