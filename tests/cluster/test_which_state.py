"""A member has one state, whoever runs bowout, and trouble with its folder is named."""
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import KINDS, wait_for
from lab.daemon import TOKEN, Api, restart_under_run
from lab.outcomes import findings, holder, unchanged

pytestmark = pytest.mark.slow
STATE = "/var/lib/bowout"


def wrap_as_its_own_account(member, *options):
    """As a unit with User= does, whose wrapper keeps its state in that account's home."""
    host = member.host
    member.user = member.cluster.backend
    host.account(member.user)
    host.sh(f"install -d -o {member.user} /var/lib/home")
    running = restart_under_run(member, *options,
                                env={"HOME": "/var/lib/home", "XDG_STATE_HOME": ""})
    return running, host.path("/var/lib/home/.local/state/bowout")


def removed_locks(member, folder, *patterns):
    """The paths of the locks that a drain takes, with nothing there."""
    member.bowout("drain").expect(0)
    member.bowout("resume").expect(0)
    locks = [lock for pattern in patterns for lock in folder.glob(pattern)]
    assert len(locks) >= len(patterns)
    for lock in locks:
        lock.unlink()
    return locks


def in_maintenance(member):
    return "_node_maintenance" in member.api("GET", "/v1/agent/checks")


@pytest.mark.parametrize("kind", ["etcd", "nomad"])
def test_a_wrapper_keeps_leadership_off_a_member_that_root_drained(make_cluster, kind):
    cluster = make_cluster(kind)
    member = cluster.followers()[0]
    running, folder = wrap_as_its_own_account(member)
    member.bowout("drain").expect(0)
    assert not list(member.state_dir.glob("*.json"))
    assert {file.stat().st_uid for file in folder.iterdir()} == {folder.stat().st_uid}

    def handed_back():
        if "leadership has come back" not in running.err and cluster.leader() is not member:
            cluster.leader().transfer_to(member)
        return "handed leadership" in running.err
    wait_for(handed_back, "the wrapper to hand over again")
    assert cluster.leader() is not member and holder(cluster) == (member.name, "drain")


def test_a_link_in_the_wrappers_folder_gains_its_account_nothing(make_cluster):
    member = make_cluster("etcd").followers()[0]
    _, folder = wrap_as_its_own_account(member)
    for lock in removed_locks(member, folder, "*.drain"):
        lock.symlink_to("/etc/planted")
    member.bowout("drain").expect(2, "/var/lib/home")
    assert not member.host.path("/etc/planted").exists()


def test_locks_that_root_once_left_in_the_wrappers_folder_do_not_keep_it_out(make_cluster):
    member = make_cluster("etcd").followers()[0]
    _, folder = wrap_as_its_own_account(member)
    for lock in removed_locks(member, folder, "*.drain", "*.lock"):
        lock.touch(0o600)
    member.bowout("drain").expect(0)
    assert holder(member.cluster) == (member.name, "drain")
    assert {file.stat().st_uid for file in folder.iterdir()} == {folder.stat().st_uid}


def test_a_drain_by_root_and_one_by_the_wrappers_api_exclude_each_other(make_cluster):
    cluster = make_cluster("etcd")
    member, other = cluster.followers()
    member.host.sh(f"echo {TOKEN} > /var/lib/token && chmod 644 /var/lib/token")
    running, _ = wrap_as_its_own_account(member, "--api-token-file", "/var/lib/token")
    api = Api(running)
    other.bowout("drain").expect(0)
    roots = member.start_bowout("drain", "--wait", "1m")
    roots.wait_log(other.name)
    assert "another drain or guard of it is running" in api.post("/v1/drain").text
    roots.signal(signal.SIGTERM)
    roots.wait(30)
    with ThreadPoolExecutor() as pool:
        pool.submit(api.post, "/v1/drain", {"wait": "5s"})
        running.wait_log(f"waiting.*{other.name}")
        member.bowout("drain").expect(3, "another drain or guard of it is running")


@pytest.mark.parametrize("by", ["resume", "hook started"])
def test_maintenance_is_cleared_although_the_state_was_lost(shared_cluster, by):
    cluster = shared_cluster("consul")
    member = cluster.followers()[0]
    member.bowout("stop", "--maintenance").expect(0)
    member.wait_exit()
    member.host.forget()
    member.start()
    cluster.wait_healthy()
    assert in_maintenance(member)
    member.bowout(by).expect(0, "back in discovery")
    assert not in_maintenance(member) and cluster.slot() is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_state_folder_that_cannot_be_written_is_named_with_its_cause(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member = cluster.followers()[0]
    for mount, fill, cause in [("ro", "", "read-only"), ("nr_inodes=1", "", "out of inodes"),
                               ("size=4k", f"head -c 4096 /dev/zero >{STATE}/big", "is full")]:
        member.host.sh(f"mkdir -p {STATE}; mount -n -t tmpfs -o {mount} none {STATE}; {fill}")
        try:
            [finding] = findings(member.bowout("check", "--json").expect(1), "state", "fail")
            assert STATE in finding["detail"] and cause in finding["detail"]
            if fill:  # the lock is an empty file, so the drain goes on
                member.bowout("drain").expect(0, cause)
                member.bowout("resume").expect(0)
            else:
                with unchanged(cluster):
                    assert "root" not in member.bowout("drain").expect(2, cause).err
        finally:
            member.host.sh(f"umount -n {STATE}")


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_remembered_holds_no_secret(make_cluster, kind):
    cluster = make_cluster(kind, 1, tls=True, auth=True)
    cluster[0].bowout("resume").expect(0)
    [file] = cluster[0].state_dir.glob("*.json")
    assert json.loads(file.read_text())["server"]["cacert"] == cluster.ca.cert
    [path] = [value for key, value in cluster.login.items() if key.endswith("-file")]
    with open(path) as secret:
        assert secret.read().strip() not in file.read_text()
