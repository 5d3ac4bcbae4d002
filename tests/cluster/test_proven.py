"""A member is protected only while its last proof is recent, and has passed."""
import json
import shutil
import time

import pytest

from lab import KINDS, in_parallel, wait_for
from lab.outcomes import findings, unchanged
from lab.site import protected, reports

LIFE = 240


def prove(member):
    return member.bowout("hook prove", "--server", member.cluster.backend).expect(0)


def dated(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))


def alter(cluster, **fields):
    key = f"{cluster.slot_key}-members"
    record = json.loads(cluster.get(key))
    record["members"][0].update(fields)
    cluster.put(key, json.dumps(record))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_proof_makes_no_server_log_an_error(shared_cluster, kind):
    """It is repeated every two minutes, for ever."""
    def errors():
        return [line for member in cluster for line in member.log().splitlines()
                if "[ERROR]" in line]
    cluster = shared_cluster(kind)
    before = errors()
    prove(cluster[0])
    assert protected(cluster[1]) == {cluster[0].name} and errors() == before


@pytest.mark.parametrize("kind", KINDS)
def test_a_proof_that_is_old_damaged_or_from_a_wrong_clock_does_not_count(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member, other = cluster[0], cluster[1]
    for fields, why in [({"confirmed": dated(-LIFE)}, "no proof since"),
                        ({"confirmed": dated(3600)}, "clock"),
                        ({"confirmed": "yesterday"}, "no proof is on record"),
                        ({"proved": "yes"}, "no proof is on record"),
                        ({"problem": "a\x1b[2J\nb"}, "has failed: a?[2J?b")]:
        with unchanged(cluster):
            prove(member)
        assert protected(other) == {member.name}
        alter(cluster, **fields)
        report = reports(other)[member.name]
        assert report["protected"] is False and why in report["why_unprotected"]
        other.bowout("status").expect(0, f"not protected: {member.name}", why)
    assert any(why in each["detail"]
               for each in findings(other.bowout("check", "--json"), "protection", "warn"))


@pytest.mark.parametrize("kind", ["etcd", "etcd-3.4"])
def test_repeated_proofs_add_no_revision_to_etcd(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member, other = cluster.followers()

    def revision():
        return cluster.leader().call("kv/range", {"key": "YQ=="})["header"]["revision"]

    def leases():
        return set(member.etcdctl("lease", "list").splitlines()[1:])
    prove(member)
    alter(cluster, confirmed=dated(-86400))
    before, earlier = revision(), leases()
    assert protected(other) == set()
    for _ in range(3):
        prove(member)
    assert protected(other) == {member.name} and revision() == before
    assert reports(other)[member.name]["confirmed"] > dated(-LIFE)
    [lease] = leases() - earlier
    assert f"granted with TTL({LIFE}s)" in member.etcdctl("lease", "timetolive", lease)
    member.etcdctl("lease", "revoke", lease)  # as when it runs out
    assert protected(other) == set() and revision() == before


def test_a_right_that_is_taken_away_shows_on_every_member(make_cluster):
    cluster = make_cluster("consul", auth=True)
    member, other = cluster.followers()
    rules = 'agent_prefix "" { policy = "read" }\nkey_prefix "bowout/" { policy = "write" }\n'
    prove(member)
    member.configure(token_file=cluster.add_token("lesser", rules + 'operator = "read"'))
    assert "is not protected" in prove(member).err
    assert 'operator = "write"' in reports(other)[member.name]["why_unprotected"]
    member.configure()
    assert "protected again" in prove(member).err
    assert protected(other) == protected(member) == {member.name}


@pytest.mark.parametrize("kind", KINDS)
def test_purge_waits_for_the_last_member_and_for_the_slot(shared_cluster, kind):
    cluster = shared_cluster(kind)
    first, last = cluster.followers()
    in_parallel(prove, [first, last])
    first.bowout("guard", "--", "true").expect(0)
    cluster.put(f"{cluster.slot_key}-history-3", "an old page")
    keys = sorted(cluster.keys(cluster.slot_key))
    first.bowout("uninstall", kind, "--purge").expect(0, f"still set up for {last.name}")
    last.bowout("uninstall", kind, "--purge", "--dry-run").expect(0, "Would remove bowout's keys")
    first.bowout("freeze", "--reason=audit").expect(0)
    last.bowout("uninstall", kind, "--purge").expect(3, "audit")
    first.bowout("thaw").expect(0)
    assert sorted(cluster.keys(cluster.slot_key)) == keys and len(keys) == 3
    last.bowout("uninstall", kind, "--purge").expect(0, "Removed bowout's keys")
    assert not cluster.keys(cluster.slot_key)
    assert not last.bowout("uninstall", kind, "--purge", "--json").expect(0).json["changed"]
    assert not cluster.keys(cluster.slot_key)


def test_check_names_what_else_on_the_host_needs_a_turn(make_cluster, tmp_path):
    member = make_cluster("etcd", 1)[0]

    def neighbours(*options):
        return findings(member.bowout("check", "--json", *options), "neighbours")

    def start(name, *words):
        """A stand-in, by its name and arguments."""
        if not (tmp_path / name).exists():
            shutil.copy("/bin/sh", tmp_path / name)
        pid = member.host.spawn([tmp_path / name, "-c", "sleep 1d; :", *words]).own_pid
        wait_for(lambda: member.host.read(f"/proc/{pid}/comm") == f"{name}\n")
        return pid
    start("cockroach", "sql")
    start("java", "org.example.Shop")
    assert neighbours() == []
    pids = {"CockroachDB": start("cockroach", "start"),
            "Patroni": start("python3", "/usr/bin/patroni"),
            "ZooKeeper": start("java", "org.apache.zookeeper.server.quorum.QuorumPeerMain")}
    [warning] = neighbours()
    assert warning["level"] == "warn" and "--after-start" in warning["fix"]
    assert all(f"{name} (pid {pid})" in warning["detail"] for name, pid in pids.items())
    [covered] = neighbours("--before-stop=/bin/true", "--after-start=/bin/true")
    assert covered["level"] == "ok"


def test_check_warns_of_one_textfile_for_two_servers(make_cluster, tmp_path):
    member = make_cluster("etcd", 1)[0]
    make_cluster("consul", 1, hosts=[member.host])
    assert not findings(member.bowout("check", "--json"), "textfile")
    shared = member.bowout("check", "--json", env={"BOWOUT_TEXTFILE": tmp_path / "all.prom"})
    assert [each["level"] for each in findings(shared, "textfile")] == ["warn"]
