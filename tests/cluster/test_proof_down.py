"""A member that does not answer is not down for that: its port may be closed, or it may be busy."""
import pytest

from lab import KINDS, wait_for
from lab.autopilot import title


@pytest.fixture
def cluster(shared_cluster, kind):
    cluster = shared_cluster(kind)
    for member in cluster:
        member.bowout("resume").expect(0)  # so that each host knows its peers
    yield cluster
    for member in cluster:
        member.mend()


def member_named(status, member):
    return next(m for m in status.json["members"] if m["name"].startswith(member.name))


@pytest.mark.parametrize("kind", KINDS)
def test_member_with_a_firewalled_client_port_is_not_stopped_as_down(cluster):
    dead, member = cluster.followers()
    dead.kill()
    member.close_port()
    assert member.bowout("stop", "--json").expect(3, "is not down").json["code"] == "member-up"
    assert member.alive()
    cluster.put("after", "yes")


@pytest.mark.parametrize("kind", KINDS)
def test_busy_member_is_not_taken_for_hung(cluster):
    drained, member = cluster.followers()
    drained.bowout("drain").expect(0)
    with member.busy():
        member.bowout("stop", "--kill-after", "200ms").expect(3, "is not down")
    assert member.alive()


@pytest.mark.parametrize("kind", KINDS)
def test_evict_keeps_a_member_whose_client_port_is_closed(cluster):
    leader, member = cluster.leader(), cluster.followers()[0]
    member.close_port()
    leader.bowout("evict", "--dead").expect(0, "no member is down")
    leader.bowout("evict", title(member), "--force").expect(3, "is not down")
    assert len(cluster.voters()) == 3


@pytest.mark.parametrize("kind", ["etcd"])
def test_evict_keeps_a_member_that_is_defragmenting(cluster):
    leader, member = cluster.leader(), cluster.followers()[0]
    with member.busy():
        leader.bowout("evict", "--dead").expect(0, "no member is down")
        shown = member_named(leader.bowout("status", "--json"), member)
        assert not shown["healthy"] and "its peer port answers" in shown["why"]
    assert len(cluster.voters()) == 3


@pytest.mark.parametrize("kind", ["etcd"])
@pytest.mark.parametrize("refuses", [False, True])
def test_evict_keeps_a_member_that_only_the_leader_can_reach(cluster, refuses):
    asker, member = cluster.followers()
    if refuses:
        member.close_port(asker)
        member.host.close_port(member.peer_port, [asker.host])
    else:
        asker.cut(member)
    asker.bowout("evict", "--dead").expect(0, "no member is down")
    asker.bowout("evict", member.name).expect(3, "the leader hears from it")
    assert len(cluster.voters()) == 3


@pytest.mark.parametrize("kind", ["etcd"])
def test_frozen_member_is_down_once_the_leader_misses_it(cluster):
    asker, member = cluster.followers()
    member.freeze()
    asker.bowout("evict", "--dead", "--dry-run").expect(0, f"would evict {member.name}")


def test_evict_keeps_a_member_that_advertises_localhost_until_it_is_down(make_cluster):
    cluster = make_cluster("etcd")
    leader, member = cluster.leader(), cluster.followers()[0]
    member.config["advertise-client-urls"] = "http://localhost:2379"
    member.restart()
    cluster.wait_healthy()
    leader.bowout("evict", "--dead").expect(0, "no member is down")
    assert len(cluster.voters()) == 3
    member.kill()
    leader.bowout("evict", "--dead").expect(0, f"evicted {member.name}")


@pytest.mark.parametrize("kind", ["consul"])
def test_evict_keeps_a_member_that_only_gossip_has_lost(cluster):
    leader, member = cluster.leader(), cluster.followers()[0]
    gossip = f"meta l4proto {{ tcp, udp }} th dport {member.serf_port} drop"
    member.host._filter(incoming=gossip, outgoing=gossip)
    wait_for(lambda: leader.gossip()[member.name] == "failed", "gossip to give it up")
    leader.bowout("evict", member.name).expect(3, "marked it failed, but its peer port answers")
    assert len(cluster.voters()) == 3


@pytest.mark.parametrize("kind", ["etcd"])
def test_closed_client_ports_are_no_lost_quorum_that_would_end_a_hold(cluster):
    member = cluster.followers()[0]
    for other in cluster.others(member):
        other.close_port(member)
    hook = member.start_bowout("hook stop", "--wait", "0", "--timeout", "3s", "--hold", "forever",
                               env={"MAINPID": member.pid})
    hook.wait_log("keeps running.*its peer port answers")
    for other in cluster.others(member):
        other.mend()
    assert "going on without" not in hook.wait().expect(0, "quorum holds").err


def test_signs_of_life_are_read_through_tls(make_cluster):
    cluster = make_cluster("etcd", tls=True, start=False, config={"peer-auto-tls": "true"})
    for member in cluster:
        member.peer_url = member.peer_url.replace("http:", "https:")
    asker, member = cluster.start().followers()
    member.close_port(asker)
    assert "its peer port answers" in member_named(asker.bowout("status", "--json"), member)["why"]
    member.mend()
    member.freeze()
    asker.bowout("evict", "--dead").expect(0, "the leader does not hear from it")
    assert member.name not in cluster.voters()
