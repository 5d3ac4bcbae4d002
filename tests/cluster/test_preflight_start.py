"""Will the server come back? What it does with its settings and its data when it starts."""
import json
import os
import shutil

import pytest

from lab import KINDS, holds_for, wait_for
from lab.doubt import Restart, is_leaderless
from lab.outcomes import findings

pytestmark = pytest.mark.slow


def failures(member, name):
    return findings(member.bowout("check", "--json").expect(1), name, "fail")


def arrange_recovery(member):
    """Have its next start make it the only member. Returns what takes that back."""
    if member.cluster.backend == "etcd":
        member.config["force-new-cluster"] = "true"
        member.write_config()
        return lambda: (member.config.clear(), member.write_config())
    raft = member.data_dir / ("server/raft" if member.cluster.backend == "nomad" else "raft")
    (raft / "peers.json").write_text(json.dumps(
        [{"id": member.id, "address": f"{member.address}:{member.rpc_port}", "non_voter": False}]))
    return (raft / "peers.json").unlink


def from_a_file(make, kind, size=3, **options):
    return make(kind, size, **({"yaml": True} if kind == "etcd" else {}), **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_start_that_would_split_the_cluster_waits_unless_it_is_the_cure(make_cluster, kind):
    cluster = from_a_file(make_cluster, kind)
    member = cluster.followers()[0]
    cause = "force-new-cluster" if kind == "etcd" else "peers.json"
    take_back = arrange_recovery(member)
    assert cause in failures(member, "new-cluster")[0]["detail"]
    member.bowout("drain").expect(3, "would not come back", cause)
    held = Restart(member).wait_cause(f"a mend.*{cause}")
    holds_for(lambda: held.waits() and cluster.slot() is None, 2, "the restart to wait")
    take_back()
    held.assert_goes_in_turn()
    member.start().bowout("resume").expect(0)

    cluster.wait_healthy()
    for other in cluster.others(member):
        other.kill()
    arrange_recovery(member)
    wait_for(lambda: is_leaderless(member), "it to miss its leader")
    assert "waits for a mend" not in Restart(member).wait_stopped().err
    cluster.wait_healthy([member.start()])
    assert cluster.voters() == [member.name]
    if kind == "etcd":  # the setting is still there, and the only member has nobody to lose
        member.bowout("resume").expect(0)
        assert "come back" not in member.bowout("drain", "--dry-run").err


# Each is shown to be fatal, by a start of the server itself.
FATAL = [
    ("etcd", {"election-timeout": 300}, "election-timeout"),
    ("etcd", {"listen-peer-urls": "https://127.0.0.1:12380"}, "no peer-cert-file"),
    ("etcd", {"listen-client-urls": "https://127.0.0.1:12379"}, "no cert-file"),
    ("consul", {"data_dir": None}, "without a data_dir"),
    ("consul", {"bootstrap": True, "bootstrap_expect": 3}, "both bootstrap and bootstrap_expect"),
    ("consul", {"server": False}, "only with server = true"),
    ("nomad", {"data_dir": None}, "without a data_dir"),
    ("nomad", {"data_dir": "data"}, "relative data_dir"),
]


@pytest.mark.parametrize("kind, setting, cause", FATAL)
def test_a_setting_that_ends_the_server_fails_the_check(shared_cluster, kind, setting, cause):
    member = from_a_file(shared_cluster, kind, 1)[0]
    try:
        member.config = setting
        member.write_config()
        assert cause in failures(member, "settings")[0]["detail"]
        member.bowout("drain").expect(3, cause)
        member.kill()
        assert member.start().wait_exit() != 0
    finally:
        member.config = {}
        member.kill()


def test_a_data_folder_with_no_log_in_it_refuses_a_drain(make_cluster):
    cluster = from_a_file(make_cluster, "etcd")
    member = cluster.followers()[0]
    member.config["data-dir"] = member.dir / "new-disk"
    member.write_config()
    assert "holds no raft log" in failures(member, "data")[0]["detail"]
    member.bowout("drain").expect(3, "new-disk")
    member.bowout("guard", "--", "mv", member.data_dir, member.dir / "new-disk")
    assert findings(member.bowout("check", "--json"), "data") == []


def name_a_new_key(make_cluster, kind, group, mode):
    """A server under its own account, whose next start reads a key that root has put in place."""
    cluster = from_a_file(make_cluster, kind, 1, tls=True, start=False)
    member = cluster[0]
    member.user = kind
    cluster.start()
    member.configure(cert=cluster.client.cert, key=cluster.client.key)
    key = shutil.copy(member.identity.key, member.dir / "renewed.pem")
    os.chown(key, 0, group)
    os.chmod(key, mode)
    text = member.config_file.read_text()
    member.config_file.write_text(text.replace(str(member.identity.key), str(key)))
    return member, key


@pytest.mark.parametrize("kind", KINDS)
def test_a_key_that_the_servers_account_cannot_read_holds_a_restart(make_cluster, kind):
    member, key = name_a_new_key(make_cluster, kind, 0, 0o600)
    failed = findings(member.bowout("check", "--json").expect(1), level="fail")
    assert any(f"may not read {key}" in each["detail"] for each in failed)
    held = Restart(member).wait_cause("a mend.*may not read")
    holds_for(held.waits, 2, "the restart to wait")
    os.chmod(key, 0o644)
    held.wait_stopped()


def test_a_group_that_the_next_start_will_have_leaves_that_in_doubt(make_cluster):
    member, _ = name_a_new_key(make_cluster, "etcd", 7007, 0o640)
    member.host.write("/etc/group", member.host.read("/etc/group") + "keys:x:7007:etcd\n")
    member.bowout("drain").expect(0, "may not come back")
