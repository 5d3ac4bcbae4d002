"""Networks that fail in part: what is proved must still be true after the stop."""
import pytest

from lab import KINDS, wait_for


@pytest.fixture
def cluster(shared_cluster, kind):
    cluster = shared_cluster(kind)
    yield cluster
    for member in cluster:
        member.mend()


def has_no_leader(member):
    if member.cluster.backend == "etcd":
        return member.leader_name() is None
    if member.cluster.backend == "vault":
        return member.has_no_leader()
    return not member.api("GET", "/v1/status/leader?stale")


def serves(member):
    return wait_for(lambda: member.put("after", "yes") or True, f"a write through {member}")


@pytest.mark.parametrize("kind", KINDS)
def test_leader_is_stopped_after_a_second_proof_under_its_successor(cluster):
    leader = cluster.leader()
    result = leader.bowout("stop", "--json").expect(0)
    if cluster.can_transfer():
        result.expect(0, f"with {result.json['leader']} leading, quorum holds")
    else:
        result.expect(0, "can reach each other", "cannot be known")
    serves(cluster.up()[0])


@pytest.mark.parametrize("kind", KINDS)
def test_leader_stays_if_its_followers_cannot_reach_each_other(cluster):
    if not cluster.can_transfer():
        pytest.skip("with no hand-over this cannot be known")
    leader, (one, other) = cluster.leader(), cluster.followers()
    one.cut(other)
    result = leader.bowout("stop", "--json")
    assert leader.alive()
    assert result.json["code"] == "no-quorum" and "reach each other" in result.json["fix"]
    # The follower that lost its leader meanwhile may force an election, which anyone can win.
    result.expect(3 if f"{leader.name} leads again" in result.err.replace(".global", "") else 1,
                  "taking leadership back")
    serves(leader)
    assert leader.get(cluster.slot_key) is None


@pytest.mark.parametrize("kind", ["etcd-3.5"])  # whose pre-vote leaves the outcome to us
def test_restart_of_a_leader_holds_until_its_followers_reach_each_other(cluster):
    leader, (one, other) = cluster.leader(), cluster.followers()
    one.cut(other)
    hook = leader.start_bowout("hook stop", "--wait", "1s", "--timeout", "10s", "--hold", "forever",
                               env={"MAINPID": leader.pid})
    hook.wait_log("gave the slot back")
    assert cluster.leader() is leader
    cluster.wait_healthy()
    one.mend()
    result = hook.wait().expect(0, "waits for the others to reach each other", "quorum holds")
    assert result.err.count("handed leadership") == 2 and "going on without" not in result.err
    assert not leader.alive()
    serves(one)


@pytest.mark.parametrize("kind", KINDS)
def test_follower_that_raft_has_lost_can_be_stopped(cluster):
    member = cluster.followers()[0]
    member.bowout("resume").expect(0)
    port = getattr(member, "peer_port", None) or member.rpc_port
    member.host.close_port(port)
    for other in cluster.others(member):
        other.host.close_port(port, [member.host])
    wait_for(lambda: has_no_leader(member), "it to lose its leader")
    result = member.bowout("stop", "--json").expect(0, "quorum holds")
    assert (result.json["handoff"], result.json["skipped"]) == ("not-leader", [])
    assert not member.alive()
    serves(cluster.up()[0])
