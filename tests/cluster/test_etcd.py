"""drain, stop and guard on each release of etcd."""
import contextlib
import fcntl
import os
import signal
import subprocess

import pytest

from lab import (ETCD_KINDS, HANG, DownMonitor, Proxy, Reply, Writers, holds_for, in_parallel,
                 wait_for)
from lab.outcomes import holder
from lab.programs import clean_env, spawn


@pytest.fixture(params=ETCD_KINDS, scope="module")
def kind(request):
    return request.param


@pytest.fixture
def cluster(shared_cluster, kind):
    return shared_cluster(kind)


class Watch:
    """`etcdctl watch` on a prefix."""

    def __init__(self, members, prefix, path):
        self.path, self.prefix = path, prefix
        urls = ",".join(m.url for m in members)
        with open(path, "w") as out:
            self.process = spawn(members[0].etcdctl_command("watch", "--prefix", prefix,
                                                            endpoints=urls),
                                 stdout=out, stderr=subprocess.DEVNULL, env=clean_env())
        self.cluster = members[0].cluster

    def keys(self):
        return set(self.path.read_text().split())

    def __enter__(self):
        key = self.prefix + "ready"
        wait_for(lambda: self.cluster.put(key, "x") or key in self.keys(), "the watch to begin")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


def test_drain_moves_leadership_and_holds_the_slot_through_a_restart(cluster):
    leader = cluster.leader()
    other = cluster.others(leader)[0]
    with Writers(cluster) as writers:
        result = leader.bowout("drain", "--json").expect(0).json
        assert (result["handoff"], result["leader"]) == ("done", cluster.leader().name)
        assert cluster.leader() is not leader
        other.bowout("drain").expect(3, leader.name, "resume")
        leader.restart()
        cluster.wait_healthy()
        assert holder(cluster) == (leader.name, "drain")
        other.bowout("drain").expect(3, leader.name)
        leader.bowout("resume").expect(0)
        assert holder(cluster) is None
        other.bowout("drain").expect(0)
        writers.wait_progress()
    assert not writers.lost()


def test_drain_of_a_follower_leaves_the_leader_alone(cluster):
    leader, term = cluster.leader(), cluster.term()
    result = cluster.followers()[0].bowout("drain", "--json").expect(0)
    assert result.json["handoff"] == "not-leader"
    assert (cluster.leader(), cluster.term()) == (leader, term)


def test_successor_by_name_and_by_id(cluster):
    for way in ("name", "id"):
        leader, successor = cluster.leader(), cluster.followers()[-1]
        leader.bowout("drain", "--to", getattr(successor, way)).expect(0)
        assert cluster.leader() is successor
        leader.bowout("resume").expect(0)


@pytest.mark.parametrize("mishap", ["kill", "freeze"])
def test_stop_is_refused_when_a_peer_failed_an_instant_before(cluster, mishap):
    leader, (victim, _) = cluster.leader(), cluster.followers()
    getattr(victim, mishap)()
    result = leader.bowout("stop", "--json").expect(3, victim.name)
    assert (result.json["code"], result.json["changed"]) == ("no-quorum", False)
    assert leader.alive() and cluster.leader() is leader and holder(cluster) is None


def test_stop_is_refused_when_the_leader_died_an_instant_before(cluster):
    leader, follower = cluster.leader(), cluster.followers()[0]
    leader.kill()
    follower.bowout("stop").expect(3)
    assert follower.alive()
    wait_for(lambda: holder(cluster) is None, "the slot to be free")


def test_guard_on_all_members_rolls_with_one_change_of_leader(cluster, tmp_path):
    term, pids = cluster.term(), {m.process.pid for m in cluster}
    with Watch(list(cluster), "load/", tmp_path / "watch") as watch:
        with Writers(cluster) as writers, DownMonitor(cluster) as monitor:
            guards = [m.start_bowout("guard", "--", *m.restart_command()) for m in cluster]
            for guard in guards:
                guard.wait().expect(0)
            writers.wait_progress()
        wait_for(lambda: watch.keys() >= set(writers.acknowledged), "the watch to see every write")
    assert sorted(monitor.order) == ["n1", "n2", "n3"]
    assert not pids & {m.process.pid for m in cluster}
    assert not writers.lost()
    assert cluster.term() == term + 1
    assert holder(cluster) is None


def test_three_drains_at_once_have_exactly_one_winner(cluster):
    for _ in range(50):
        codes = in_parallel(lambda m: m.bowout("drain").code, cluster)
        assert sorted(codes) == [0, 3, 3]
        winner = cluster[codes.index(0)]
        assert holder(cluster) == (winner.name, "drain")
        cluster.clear_slot()


def test_server_that_lingers_is_gone_when_stop_returns(cluster):
    member = cluster.followers()[0]
    stop = member.start_bowout("stop", "--json")
    wait_for(lambda: not member.listening(), "the signal", every=0.002)
    member.signal(signal.SIGSTOP)
    holds_for(lambda: stop.alive() or not member.alive(), 3, "stop waits for the server")
    member.thaw()
    assert not stop.wait().expect(0).json["killed"]
    assert not member.alive() and not member.listening()
    before = len(member.log())
    member.start()
    cluster.wait_healthy()
    assert "address already in use" not in member.log()[before:]


def test_stop_of_a_leader_with_an_open_watch(cluster, tmp_path):
    leader, term = cluster.leader(), cluster.term()
    with Watch([leader], "w/", tmp_path / "watch"):
        result = leader.bowout("stop", "--json", "--kill-after", "3s").expect(0).json
    assert not leader.alive()
    assert result["killed"] == (leader.wait_exit() == -9)
    assert (result["handoff"], cluster.term()) == ("done", term + 1)


def test_server_that_freezes_after_the_hand_over_is_killed_and_that_is_reported(cluster):
    leader = cluster.leader()
    # A pipe of one packet holds bowout to a line or two ahead of this loop.
    log, end = os.pipe2(os.O_DIRECT)
    fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, 1)
    stop = leader.start_bowout("stop", "--json", "--kill-after", "1s", "-v", stderr=end)
    os.close(end)
    with open(log, "rb") as lines:
        for line in lines:
            if b"handed leadership" in line:
                leader.freeze()
    assert stop.wait().expect(0).json["killed"]
    assert leader.wait_exit() == -9


@pytest.mark.parametrize("lie", ["nothing moves", "another member leads"])
def test_hand_over_is_judged_by_who_leads_and_not_by_the_reply(cluster, lie):
    leader, (asked, other) = cluster.leader(), cluster.followers()
    calls = []

    def handler(request):
        if request.path.endswith("/MoveLeader"):
            calls.append(request)
            if len(calls) == 1:
                if lie == "another member leads":
                    leader.transfer_to(other)
                return Reply.grpc()
        return None

    with Proxy(leader, handler) as proxy:
        result = leader.bowout("drain", "--json", "--to", asked.name, endpoint=proxy.url)
    real = asked if lie == "nothing moves" else other
    assert cluster.leader() is real
    assert result.expect(0).json["leader"] == real.name


def standing_still(request):
    """For a proxy: the server says that it has applied index 1."""
    applied_index_1 = b"\x38\x01"  # of a field that is repeated in a message, the last counts
    if request.path.endswith("/Status"):
        return Reply.grpc(request.forward().body[5:] + applied_index_1)
    return None


def test_a_server_that_does_not_apply_the_barrier_is_named_as_the_cause(make_cluster, kind):
    """Every member stands still, since bowout goes through another when one is slow to answer."""
    cluster = make_cluster(kind, start=False)
    with contextlib.ExitStack() as stack:
        for member in cluster:
            member.config["advertise-client-urls"] = stack.enter_context(
                Proxy(member, standing_still)).url
        member = cluster.start().followers()[0]
        member.bowout("drain", endpoint=member.config["advertise-client-urls"]).expect(
            3, "applied only index 1 of")
    assert holder(cluster) is None


def test_a_server_that_sits_on_the_barrier_is_passed_over_for_a_peer(cluster):
    member = cluster.followers()[0]

    def sit(request):
        return HANG if request.path.endswith("/DeleteRange") else standing_still(request)

    with Proxy(member, sit) as proxy:
        member.bowout("drain", "-v", endpoint=proxy.url).expect(
            0, f"instead of {proxy.url}", f"quorum holds without {member.name}")
    assert holder(cluster) == (member.name, "drain")


def test_frozen_follower_of_five_is_neither_chosen_nor_waited_for(make_cluster, kind):
    cluster = make_cluster(kind, 5)
    frozen = cluster.followers()[0]
    frozen.freeze()
    named = ",".join(m.url for m in cluster)
    for peers in ([], ["--peers", named]):
        leader, term = cluster.leader(), cluster.term()
        result = leader.bowout("drain", *peers).expect(0)
        assert cluster.leader() not in (leader, frozen) and cluster.term() == term + 1
        assert "did not work" not in result.err
        leader.bowout("resume").expect(0)


def test_stuck_hand_over_is_cancelled_so_that_writes_go_on(cluster):
    leader, (successor, _) = cluster.leader(), cluster.followers()

    def freeze_the_successor(request):
        if request.path.endswith("/MoveLeader") and not successor.frozen():
            successor.freeze()

    before = len(leader.log())
    with Proxy(leader, freeze_the_successor) as proxy:
        leader.bowout("drain", "--to", successor.name, endpoint=proxy.url).expect(
            1, "did not take over")
    assert "abort previous transferring leadership" in leader.log()[before:]
    assert cluster.leader() is leader and holder(cluster) is None
    successor.kill()  # thawed, it would act on the hand-over that it finds in its socket
