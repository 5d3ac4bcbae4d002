"""A stop event that holds past --wait."""
import datetime
import time

import pytest

from lab import KINDS, holds_for, wait_for
from lab.outcomes import holder

pytestmark = pytest.mark.slow

HOLD = "--wait=1s", "--timeout=3s", "--hold=forever"


@pytest.mark.parametrize("kind", KINDS)
def test_it_holds_until_the_holder_is_back(shared_cluster, kind):
    cluster = shared_cluster(kind)
    first, second = cluster.followers()
    first.bowout("hook stop").expect(0)
    hook = second.start_bowout("hook stop", "--json", *HOLD)
    hook.wait_log(f"is held, waiting for our turn: {first.name}")
    holds_for(second.alive, 5, "the member to outlast its wait and its timeout")
    cluster.put("written", "meanwhile")
    first.start()
    first.bowout("resume").expect(0)
    assert hook.wait().expect(0).json["skipped"] == []
    assert not second.alive() and holder(cluster) == (second.name, "stop")


@pytest.mark.parametrize("kind", ["etcd", "nomad"])
def test_leader_that_lacks_its_proof_hands_over_and_leaves_the_slot_to_the_mend(
        shared_cluster, kind):
    cluster = shared_cluster(kind)
    leader, (dead, third) = cluster.leader(), cluster.followers()
    dead.kill()
    hook = leader.start_bowout("hook stop", "--json", *HOLD, "--timeout=9s")
    hook.wait_log("is held, waiting for quorum")
    wait_for(lambda: cluster.leader() is third, "the hand-over")
    holds_for(lambda: leader.alive() and holder(cluster) is None, 3, "the slot to stay free")
    dead.start()
    assert hook.wait().expect(0).json["skipped"] == []
    assert dead.joined() and not leader.alive()


def test_it_goes_in_a_shutdown_with_quorum_lost_or_with_its_server_dead(shared_cluster):
    cluster = shared_cluster("etcd")
    first, second, third = cluster
    first.bowout("drain", "--cluster").expect(0)
    first.bowout("hook stop", *HOLD).expect(0, "whole cluster is going down")
    second.bowout("resume").expect(0)
    second.kill()
    third.bowout("hook stop", *HOLD).expect(0, "going on without", "no leader")
    assert not third.alive()
    assert "is held" not in second.bowout("hook stop", *HOLD).expect(0).err


def test_hold_ends_when_its_own_server_dies_and_not_when_another_does(shared_cluster):
    cluster = shared_cluster("etcd")
    first, second, third = cluster
    first.bowout("hook stop").expect(0)
    hooks = [member.start_bowout("hook stop", *HOLD) for member in (second, third)]
    for hook in hooks:
        hook.wait_log("is held")
    second.kill()
    hooks[0].wait().expect(0, "exited before it was asked to")
    hooks[1].wait_log("waits for the cluster to answer")
    holds_for(third.alive, 5, "the hold to outlast --timeout")
    for member in first, second:
        member.start()
    first.bowout("resume").expect(0)
    assert "going on without" not in hooks[1].wait().expect(0).err


def test_forced_drain_waives_the_wait_only_behind_the_holder_that_it_met(shared_cluster):
    cluster = shared_cluster("etcd")
    forced, other = cluster.followers()
    other.bowout("drain", "--reason", "first").expect(0)
    forced.bowout("drain", "--force").expect(0)
    forced.bowout("unlock").expect(0)
    other.bowout("drain", "--reason", "second").expect(0)
    hook = forced.start_bowout("hook stop", "--json")
    hook.wait_log("our turn.*second")
    holds_for(forced.alive, 2, "the stop event to wait")
    other.bowout("resume").expect(0)
    assert hook.wait().expect(0).json["skipped"] == []


def test_since_is_when_the_slot_was_taken(shared_cluster):
    cluster = shared_cluster("etcd")
    first, second = cluster.followers()
    first.bowout("drain").expect(0)
    queued = second.start_bowout("drain", "--wait=1m")
    queued.wait_log("our turn")
    holds_for(queued.alive, 2.5, "the drain to queue")
    freed = int(time.time())
    first.bowout("resume").expect(0)
    queued.wait().expect(0)
    since = datetime.datetime.fromisoformat(cluster.slot()["since"]).timestamp()
    assert freed - 1 <= since <= time.time()
