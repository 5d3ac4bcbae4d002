"""k3s, whose etcd is inside its own process, and RKE2's membership. Both are stand-ins."""
import pytest

from lab import DownMonitor, Writers, in_parallel, k3s
from lab.outcomes import holder, unchanged
from lab.pki import with_days

pytestmark = pytest.mark.slow

KUBECTL = "kubectl delete node"


def as_k3s(member, **layout):
    script = k3s.lay_out(member, member.host.write, member.cluster.program, **layout)
    member.host.write("/var/lib/k3s", script, 0o755)
    member.command = lambda: ["bash", "/var/lib/k3s"]
    return member


@pytest.fixture
def make_k3s(make_cluster):
    def make(size=3, tls=True, config=None, **layout):
        cluster = make_cluster("etcd", size, tls=tls, start=False, config=config)
        for member in cluster:
            as_k3s(member, **layout)
        cluster.start()
        return cluster
    return make


def test_check_drain_and_a_roll_need_no_option(make_k3s):
    cluster = make_k3s(config=k3s.TIMERS)
    leader = cluster.leader()
    leader.bowout("check").expect(0, f"{k3s.USUAL_DATA}/server/db/etcd/config")
    assert leader.bowout("drain", "--json").expect(0).json["handoff"] == "done"
    assert holder(cluster) == (leader.name, "drain") and cluster.leader() is not leader
    leader.bowout("resume").expect(0)
    with Writers(cluster) as writers, DownMonitor(cluster):
        results = in_parallel(lambda m: m.bowout("guard", "--", *m.restart_command()), cluster)
    assert [result.code for result in results] == [0, 0, 0]
    assert not writers.lost() and cluster.slot() is None


def test_a_command_outwaits_an_election_of_five_seconds(make_k3s):
    cluster = make_k3s(5, tls=False, config=k3s.TIMERS)
    leader, follower = cluster.leader(), cluster.followers()[0]
    leader.kill()
    follower.bowout("drain").expect(0, "quorum holds")


@pytest.mark.parametrize("layout", [
    {"data": "/var/lib/other place"}, {"title": "k3s server"}, {"title": f"{k3s.PROGRAM} agent"}])
def test_it_is_found_with_another_data_folder_or_title(make_k3s, layout):
    (member,) = make_k3s(1, **layout)
    for options in [], ["--backend=etcd"], ["--pid", member.pid]:
        status = member.bowout("status", "--json", *options).json
        assert [each["name"] for each in status["members"]] == [member.name]


def test_membership_is_left_to_k3s(make_k3s):
    cluster = make_k3s()
    member, dead = cluster.followers()
    config = f"{k3s.USUAL_DATA}/server/db/etcd/config"
    dead.bowout("resume").expect(0)
    with unchanged(cluster):
        member.bowout("leave").expect(3, KUBECTL)
        member.bowout("stop", "--policy=leave").expect(3, KUBECTL)
        member.bowout("join", "--server-config", config, "--env-file=/run/env").expect(3, KUBECTL)
    dead.bowout("hook stop", "--policy=leave").expect(0, "keeping membership", KUBECTL)
    for asked in member, dead:
        asked.bowout("evict", dead.name).expect(3, KUBECTL)
    dead.bowout("leave").expect(3, KUBECTL)
    assert len(cluster.members()) == 3


def test_an_expired_certificate_blocks_nothing_since_a_restart_renews_it(make_k3s):
    member = make_k3s(1)[0]
    ours = ["--cert", member.cluster.client.cert, "--key", member.cluster.client.key]
    config = member.host.path(f"{k3s.USUAL_DATA}/server/db/etcd/config")
    expired = with_days(member.cluster.ca, member.identity, -1)
    assert member.identity.cert in config.read_text()
    config.write_text(config.read_text().replace(member.identity.cert, expired.cert))
    assert "come back" not in member.bowout("drain", *ours).expect(0).err


def test_membership_is_left_to_rke2(make_cluster):
    cluster = make_cluster("etcd", yaml=True,
                           config={"data-dir": "/var/lib/rancher/rke2/server/db/etcd"})
    with unchanged(cluster):
        cluster[0].bowout("leave").expect(3, KUBECTL)
        cluster[0].bowout("evict", "--dead").expect(3, KUBECTL)


def test_with_sqlite_there_is_no_cluster_and_another_server_is_the_only_one(make_k3s, make_cluster):
    (member,) = make_k3s(1, sqlite=True)
    for command in "check", "status", "drain":
        result = member.bowout(command)
        assert result.code != 0 and "no cluster to protect" in result.out + result.err
    (consul,) = make_cluster("consul", 1, hosts=[member.host])
    consul.bowout("stop").expect(0)
    assert member.alive() and not consul.alive()
