"""Two voters wait if the cluster is meant to have three, and go in turn if it is to have two."""
import pytest

from lab import wait_for
from lab.autopilot import names, title
from lab.doubt import Restart, assert_go_one_at_a_time, assert_keep_waiting
from lab.outcomes import holder

pytestmark = pytest.mark.slow

CLEANING = {"autopilot": {"cleanup_dead_servers": True}}
# The second of two may find no leader from its start, and has to outlast the first one's restart.
PATIENT = "--timeout=60s"


def lose_a_voter(cluster):
    """One dies and is removed, by autopilot or by etcd's own call. Returns it."""
    lost = cluster.followers()[0]
    lost.kill()
    if cluster.backend == "etcd":
        cluster.remove_member(lost)
    wait_for(lambda: lost.name not in names(cluster), f"the removal of {lost}", timeout=120)
    return lost


def hold_both(cluster):
    restarts = [Restart(member) for member in cluster.up()]
    for restart in restarts:
        restart.wait_cause()
    assert_keep_waiting(*restarts)
    cluster.put("written", "meanwhile")
    return restarts


def record_size(cluster):
    cluster.leader().bowout("resume").expect(0)


def assert_two_go_in_turn(cluster, restarts):
    assert len(restarts) == len(cluster.voters()) == 2
    assert_go_one_at_a_time(restarts, may_skip=["proof"])
    assert holder(cluster) is None


@pytest.mark.parametrize("kind", ["consul", "nomad"])
def test_restarts_wait_for_a_server_that_stock_autopilot_has_dropped(make_cluster, kind):
    """bowout has never run here, so only bootstrap_expect tells of the third."""
    cluster = make_cluster(kind, fast=False)
    lost = lose_a_voter(cluster)
    restarts = hold_both(cluster)
    lost.start()
    assert_go_one_at_a_time(restarts)


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_shrunken_cluster_waits_until_evict_accepts_its_size(make_cluster, kind):
    cluster = make_cluster(kind, config={} if kind == "etcd" else CLEANING)
    record_size(cluster)
    lose_a_voter(cluster)
    restarts = hold_both(cluster)
    cluster.leader().bowout("evict", "--dead").expect(0)
    assert_two_go_in_turn(cluster, restarts)


@pytest.mark.parametrize("kind, command", [("etcd", "leave"), ("consul", "leave"),
                                           ("etcd", "evict"), ("nomad", "evict")])
def test_two_that_remain_after_a_removal_by_bowout_go_in_turn(make_cluster, kind, command):
    cluster = make_cluster(kind)
    record_size(cluster)
    removed = cluster.followers()[0]
    if command == "leave":
        removed.bowout("leave", "--min-voters=2").expect(0)
    else:
        removed.kill()
        cluster.leader().bowout("evict", title(removed)).expect(0)
    assert_two_go_in_turn(cluster, [Restart(m, PATIENT) for m in cluster.others(removed)])


def test_restarts_that_waited_for_a_member_outlast_its_eviction(make_cluster):
    cluster = make_cluster("etcd")
    lost = cluster.followers()[0]
    lost.bowout("drain").expect(0)
    lost.kill()
    restarts = hold_both(cluster)
    cluster.leader().bowout("evict", lost.name).expect(0)
    for restart in restarts:
        restart.wait_cause("shrunk")
    assert_keep_waiting(*restarts)


def test_expect_voters_overrules_the_recorded_size(make_cluster):
    cluster = make_cluster("etcd")
    record_size(cluster)
    lose_a_voter(cluster)
    restarts = [Restart(member, PATIENT, "--expect-voters=2") for member in cluster.up()]
    assert_two_go_in_turn(cluster, restarts)
