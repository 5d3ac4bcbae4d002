"""A restart is the cure for a quorum that was lost before it, and not for one lost meanwhile."""
import pytest

from lab import KINDS, wait_for
from lab.doubt import TIMEOUT, Restart, assert_keep_waiting, bring_back, is_leaderless
from lab.outcomes import holder

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", KINDS)
def test_restart_that_was_waiting_outlasts_a_loss_of_quorum(shared_cluster, kind):
    cluster = shared_cluster(kind)
    crashing, (member, owner) = cluster.leader(), cluster.followers()
    owner.bowout("hook stop").expect(0)
    restart = Restart(member).wait_cause(owner.name)
    crashing.kill()
    wait_for(lambda: not restart.waits() or is_leaderless(member), "the loss of quorum")
    assert_keep_waiting(restart)
    crashing.start()
    cluster.wait_healthy()
    assert restart.waits() and holder(cluster) == (owner.name, "stop")
    bring_back(owner)
    restart.assert_goes_in_turn()


@pytest.mark.parametrize("kind, loss", [*((kind, "silent") for kind in KINDS), ("etcd", "killed")])
def test_restart_without_a_leader_goes_after_timeout_though_the_owner_is_lost(
        make_cluster, kind, loss):
    cluster = make_cluster(kind)
    member, owner = cluster.followers()
    member.bowout("resume").expect(0)  # so that its host knows the peers
    owner.bowout("drain").expect(0)
    if loss == "silent":
        member.cut()
    for other in cluster.others(member):
        other.kill()
    wait_for(lambda: is_leaderless(member), "the loss of quorum")
    result = Restart(member, "--wait=10m").wait_stopped(30)
    assert result.seconds >= TIMEOUT
    assert "slot" in result.json["skipped"]
