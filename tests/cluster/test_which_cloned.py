"""What a host remembers of a member holds for that machine and that server, and for no other."""
import json
import shutil

import pytest

from lab import KINDS, wait_for
from lab.outcomes import holder

pytestmark = pytest.mark.slow


def remembered(cluster):
    member = cluster.followers()[0]
    member.bowout("resume").expect(0)
    [file] = member.state_dir.glob("*.json")
    assert len(json.loads(file.read_text())["peers"]) == 2
    return member


def clone(member, host, stored_by="this release"):
    """As from an image. The lab's hosts all have one machine id, and one boot id."""
    shutil.copytree(member.state_dir, host.state_dir)
    for file in host.state_dir.glob("*.json") if stored_by == "0.2.0" else []:
        state = json.loads(file.read_text())
        state.pop("machine", None)
        file.write_text(json.dumps(state))


def records(cluster):
    return {key: cluster.get(key) for key in cluster.keys(cluster.slot_key)}


def stop_hung(member):
    member.freeze()
    member.bowout("hook stop", "--pid", member.pid, "--wait=2s", "--timeout=12s",
                  "--kill-after=100ms").expect(0)
    member.wait_exit()


@pytest.mark.parametrize("stored_by", ["this release", "0.2.0"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_clone_without_a_server_leaves_the_cluster_alone(shared_cluster, host, kind, stored_by):
    cluster = shared_cluster(kind)
    member = remembered(cluster)
    member.kill()  # or the clone would see that something answers at the remembered address
    cluster.wait_healthy()
    clone(member, host, stored_by)
    before = records(cluster)
    host.bowout("freeze", "--reason=test-box").expect(2, "server runs on this host")
    assert records(cluster) == before


def test_a_clones_hung_server_takes_no_slot_in_the_other_cluster(shared_cluster, make_cluster):
    cluster = shared_cluster("etcd")
    member = remembered(cluster)
    own = make_cluster("etcd", 1)[0]
    clone(member, own.host)
    for file in own.state_dir.glob("*.json"):  # an image has the same name and paths everywhere
        state = json.loads(file.read_text())
        state["server"].update(name=own.name, data_dir=str(own.data_dir))
        file.write_text(json.dumps(state))
    before = records(cluster)
    stop_hung(own)
    assert records(cluster) == before


def test_another_server_at_a_members_address_is_not_that_member(make_cluster):
    cluster = make_cluster("etcd")
    member = remembered(cluster)
    member.kill()
    member.args += ["--name=other", f"--data-dir={member.dir}/other", "--initial-cluster-token=x",
                    f"--initial-cluster=other={member.peer_url}"]
    cluster.nodes.remove(member)
    try:
        member.start()
        wait_for(member.listening, "the other server")
        before = records(cluster)
        stop_hung(member)
        assert records(cluster) == before
    finally:
        cluster.nodes.append(member)


def test_a_server_that_answers_as_another_member_has_none_of_the_old_peers(make_cluster):
    member = make_cluster("consul", 1)[0]
    member.bowout("resume").expect(0)
    [file] = member.state_dir.glob("*.json")
    state = json.loads(file.read_text())
    state["self"]["id"] = "00000000-0000-0000-0000-000000000001"
    file.write_text(json.dumps({**state, "peers": [f"http://{member.address}:18999"]}))
    with member.host.listen(member.address, 18999) as old_peer:
        member.bowout("status").expect(0)
        old_peer.setblocking(False)
        with pytest.raises(BlockingIOError):
            old_peer.accept()


@pytest.mark.parametrize("kind", KINDS)
def test_a_member_whose_address_has_changed_ends_its_turn_and_is_remembered_anew(shared_cluster,
                                                                                 kind):
    cluster = shared_cluster(kind)
    member = cluster.followers()[0]
    member.bowout("drain").expect(0)
    assert holder(cluster)[1] == "drain"
    [file] = member.state_dir.glob("*.json")
    file.write_text(json.dumps({**json.loads(file.read_text()), "machine": "10.77.200.1"}))
    member.bowout("resume").expect(0)
    assert cluster.slot() is None
    assert json.loads(file.read_text())["counts"]["done"] == 1
    member.kill()
    assert len(member.bowout("status", "--json").expect(0).json["members"]) == 3
