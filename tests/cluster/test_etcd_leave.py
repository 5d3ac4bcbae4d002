"""leave, learners, snapshots and splits."""
import contextlib
import stat
import subprocess

import pytest

from lab import (CLOSE, ETCD_KINDS, Proxy, Reply, Writers, in_parallel, server_program,
                 server_version, wait_for)
from lab.etcd_settings import AT_ONCE
from lab.outcomes import holder, unchanged


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_leave_on_all_three_at_once_removes_exactly_one(make_cluster, kind):
    cluster = make_cluster(kind, config=AT_ONCE)
    with Writers(cluster) as writers:
        results = in_parallel(lambda m: m.bowout("leave", "--json", "--wait", "1m"), cluster)
        writers.wait_progress()
    assert sorted(r.code for r in results) == [0, 3, 3]
    stayed = [m for m, r in zip(cluster, results) if r.code]
    assert cluster.voters() == [m.name for m in stayed] and cluster.up() == stayed
    assert not writers.lost() and holder(cluster) is None


def test_leave_right_after_a_peers_restart_is_retried(make_cluster):
    cluster = make_cluster("etcd")
    leader, restarted = cluster.leader(), cluster.followers()[0]
    restarted.kill()
    restarted.start()
    cluster.wait_healthy()
    term = cluster.term()
    assert leader.bowout("leave", "--json").expect(0).json["left"]
    assert any("rejecting member remove" in m.log() for m in cluster)
    assert leader.name not in cluster.voters() and not leader.alive()
    assert cluster.term() == term + 1


def test_removal_whose_reply_is_lost_succeeds_and_so_does_a_repeat(make_cluster):
    cluster = make_cluster("etcd", start=False, config=AT_ONCE)
    lost = []

    def lose_the_reply(request):
        if request.path.endswith("/MemberRemove"):
            lost.append(request.forward())
            return CLOSE
        return None

    with contextlib.ExitStack() as stack:
        for member in cluster:
            member.config["advertise-client-urls"] = stack.enter_context(
                Proxy(member, lose_the_reply)).url
        member = cluster.start().followers()[0]
        assert member.bowout("leave", "--json").expect(0).json["left"]
        assert lost and member.name not in cluster.voters()
        repeat = member.bowout("leave", "--json").expect(0, "already removed").json
    assert not repeat["changed"] and len(cluster.voters()) == 2 and holder(cluster) is None


def test_policy_leave_and_the_floor(make_cluster):
    cluster = make_cluster("etcd", config=AT_ONCE)
    with unchanged(cluster):
        cluster[0].bowout("leave", "--min-voters", "3").expect(3, "min-voters")
    assert cluster[0].bowout("stop", "--json", "--policy", "leave").expect(0).json["left"]
    assert cluster.voters() == ["n2", "n3"] and not cluster[0].alive()


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_caught_up_learner_is_never_counted_nor_chosen_and_takes_the_slot_through_a_peer(
        make_cluster, kind):
    cluster = make_cluster(kind, config=AT_ONCE)
    learner = cluster.add_learner()
    leader = cluster.leader()
    learner.bowout("drain").expect(2, "--peers")
    learner.bowout("drain", "--peers", leader.url).expect(0)
    assert holder(cluster) == (learner.name, "drain")
    learner.bowout("resume").expect(0)
    assert holder(cluster) is None and learner.name not in cluster.voters()

    leader.bowout("drain", "--to", learner.name).expect(3, "not a voter")
    leader.bowout("drain").expect(0)
    assert cluster.leader() not in (leader, learner)
    leader.bowout("resume").expect(0)
    leader.kill()
    cluster.leader().bowout("stop").expect(3, leader.name, "not a voter")


def test_member_id_above_2_to_the_63_is_handled_whole(make_cluster):
    def founded_with_a_huge_id():
        cluster = make_cluster("etcd", config=AT_ONCE)  # ids are hashes: 7 in 8 clusters have one
        huge = [m for m in cluster if int(m.id, 16) >= 1 << 63]
        return huge[0] if huge else cluster.close()
    member = wait_for(founded_with_a_huge_id, "a cluster with such an id", 240)
    cluster, member_id = member.cluster, member.id
    cluster.make_leader(cluster.others(member)[0])
    assert member_id in [m["id"] for m in member.bowout("status", "--json").json["members"]]
    old = cluster.leader()
    old.bowout("guard", "--to", member_id, "--", "true").expect(0)
    assert cluster.leader() is member
    member.bowout("leave").expect(0)
    assert member_id not in [peer.id for peer in cluster.members()]


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_snapshot_is_restored_by_etcds_own_tool(shared_cluster, make_cluster, kind, tmp_path):
    cluster, path = shared_cluster(kind), tmp_path / "before.db"
    for number in range(5):  # more than any reply that is held in memory may be
        cluster.put(f"big/{number}", str(number) * 1_000_000)
    cluster.leader().bowout("drain", "--snapshot", path).expect(0)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    restored = make_cluster(kind, 1, start=False)
    member = restored[0]
    tool = "etcdutl" if server_version(kind) >= (3, 6) else "etcdctl"
    subprocess.run([server_program(kind, tool), "snapshot", "restore", path, "--name", "n1",
                    "--data-dir", member.data_dir, "--initial-cluster", f"n1={member.peer_url}",
                    "--initial-advertise-peer-urls", member.peer_url], check=True, timeout=60)
    assert restored.start().get("big/4") == "4" * 1_000_000
    assert holder(restored) is None  # it was taken before any change


@pytest.mark.parametrize("fault, words", [("flip", "checksum"), ("cut", "cut short")])
def test_spoilt_snapshot_refuses_the_command(shared_cluster, tmp_path, fault, words):
    cluster, path = shared_cluster("etcd"), tmp_path / "before.db"
    path.write_text("the last good one")

    def spoil(request):
        if not request.path.endswith("/Snapshot"):
            return None
        reply = request.forward()
        body = bytearray(reply.body)
        body[1000] ^= fault == "flip"
        return Reply(200, bytes(body), reply.headers, reply.trailers,
                     cut=2000 if fault == "cut" else None)

    with unchanged(cluster), Proxy(cluster.leader(), spoil) as proxy:
        cluster.leader().bowout("leave", "--snapshot", path, endpoint=proxy.url).expect(3, words)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "the last good one"


def test_three_clusters_of_one_are_not_taken_for_one_of_three(make_cluster):
    alone = [make_cluster("etcd", 1, start=False) for _ in range(3)]
    in_parallel(lambda cluster: cluster.start(), alone)
    member, peers = alone[0][0], ["--peers", ",".join(c[0].url for c in alone)]
    with unchanged(alone[0]):
        member.bowout("stop", *peers).expect(3, "split", "another cluster")
        member.bowout("stop", "--expect-voters", "3").expect(3, "split")
        status = member.bowout("status", "--json", *peers).expect(0).json
        assert not status["safe_to_stop"] and "another cluster" in status["why"]
        member.bowout("check", *peers).expect(1, "another cluster")


def test_member_that_went_its_own_way_is_a_split_from_both_sides(make_cluster):
    cluster = make_cluster("etcd", 5)
    leader, rebel = cluster.leader(), cluster.followers()[0]
    rebel.kill()
    rebel.args = ["--force-new-cluster"]  # which keeps the cluster id
    # Out of the others' reach, or it would tell them that they have been removed.
    rebel.config["listen-peer-urls"] = f"http://{rebel.address}:12381"
    rebel.start()
    wait_for(lambda: rebel.leader_name() == rebel.name, "a second leader")
    leader.bowout("status").expect(0, "split", rebel.url)
    rebel.bowout("stop", "--peers", leader.url).expect(3, "split", leader.url)
    leader.bowout("drain", "--to", rebel.name).expect(3, "split", rebel.url)

    rebel.wipe()
    rebel.args, rebel.config["initial-cluster"] = [], f"{rebel.name}={rebel.peer_url}"
    wait_for(rebel.start().joined, "a cluster of one")
    leader.bowout("status").expect(0, "split", "another cluster")
    assert leader.leader_name() == leader.name and rebel.alive()


@pytest.mark.parametrize("address, cause", [
    (None, "n1 answers at its address"), ("localhost", "advertises only http://localhost")])
def test_peers_that_advertise_our_own_address_cannot_be_counted(make_cluster, address, cause):
    cluster = make_cluster("etcd", start=False)
    address = address or cluster[0].address
    for member in cluster:
        member.config = {"listen-client-urls": f"http://0.0.0.0:{member.port}",
                         "advertise-client-urls": f"http://{address}:{member.port}"}
    cluster.start().make_leader(cluster[0])
    with unchanged(cluster):
        cluster[0].bowout("stop").expect(3, cause)
        cluster[0].bowout("evict", "n2", "--force").expect(3, "n2 is not down", cause)
