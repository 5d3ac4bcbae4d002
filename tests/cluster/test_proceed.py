"""`bowout proceed`, which lets this host's waiting stop event go."""
import json
import signal

import pytest

from lab import KINDS, holds_for, wait_for
from lab.daemon import restart_under_run
from lab.outcomes import holder, unchanged

pytestmark = pytest.mark.slow


def waiting(member, *options):
    return member.bowout("status", "--json", *options).json["waiting"]


def queued_hook(member, *options):
    hook = member.start_bowout("hook stop", *options)
    hook.wait_log("our turn")
    wait_for(lambda: f'"pid":{hook.pid}' in member.bowout("proceed", "--dry-run", "--json").out)
    return hook


def drained_elsewhere(cluster, member=None):
    member = member or cluster.followers()[0]
    other = next(m for m in cluster.followers() if m is not member)
    other.bowout("drain", "--reason", "new disk").expect(0)
    return member, other


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("held", [False, True])
def test_waiting_hook_goes_and_proceed_says_what_it_waited_for(shared_cluster, kind, held):
    cluster = shared_cluster(kind)
    member, other = drained_elsewhere(cluster)
    hook = queued_hook(member, *(["--wait=1s", "--hold=forever"] if held else []))
    wait_for(lambda: waiting(member)["held"] == held)
    result = member.bowout("proceed", "--json").expect(0, member.name, "new disk")
    assert (result.json["code"], result.json["changed"]) == ("let-go", True)
    assert [(stop["server"], stop["pid"], stop["held"]) for stop in result.json["stops"]] == [
        (kind, hook.pid, held)]
    hook.wait().expect(0, "`bowout proceed` has let this stop go")
    assert not member.alive() and "yet again" not in hook.err
    assert not list(member.host.path("/run/bowout").glob("stop-*"))


def test_hold_for_quorum_is_let_go_in_spite_of_a_bad_configuration(shared_cluster):
    member, dead = shared_cluster("etcd").followers()
    dead.kill()
    hook = member.start_bowout("hook stop", "--wait=1s", "--timeout=3s", "--hold=forever")
    hook.wait_log("is held, waiting for quorum")
    member.host.write("/etc/bowout.conf", "wiat = 5m\n")
    member.bowout("proceed").expect(0, "quorum", dead.name)
    hook.wait().expect(0)
    assert not member.alive()


def test_with_nothing_waiting_it_says_so_and_spares_the_next_stop(shared_cluster, host):
    cluster = shared_cluster("etcd")
    member, other = drained_elsewhere(cluster)
    guard = member.start_bowout("guard", "--", "true")
    guard.wait_log("our turn")
    with unchanged(cluster):
        for where in member, host:
            result = where.bowout("proceed", "--json").expect(0, "nothing waits").json
            assert result["code"] == "nothing-waits"
            assert (result["changed"], result["stops"]) == (False, [])
        hook = queued_hook(member)
        member.bowout("proceed", "--dry-run").expect(0, "would let")
        member.bowout("proceed", "--server=etdc").expect(2, "etdc")
        other.bowout("proceed").expect(0, "nothing waits")
        holds_for(lambda: hook.alive() and guard.alive(), 1.5, "both to go on waiting")
    hook.kill()
    guard.kill()


def test_other_accounts_are_refused(shared_cluster):
    member, _ = drained_elsewhere(shared_cluster("etcd"))
    hook = queued_hook(member)
    result = member.bowout("proceed", "--json", user="nobody").expect(1, "as root").json
    assert (result["changed"], result["stops"]) == (False, [])
    holds_for(lambda: hook.alive() and member.alive(), 1.5, "the hook to go on waiting")
    hook.kill()


def test_note_of_a_killed_hook_counts_for_nothing_when_its_pid_is_used_again(shared_cluster):
    member, _ = drained_elsewhere(shared_cluster("etcd"))
    queued_hook(member).kill()
    (left,) = member.host.path("/run/bowout").glob("stop-*")
    note = json.loads(left.read_text())
    left.write_text(json.dumps({**note, "writer": {**note["writer"], "pid": member.pid}}))
    assert waiting(member) is None
    member.bowout("proceed").expect(0, "nothing waits")
    assert member.alive()
    hook = queued_hook(member)
    assert not left.exists()
    hook.kill()


def test_hook_that_does_not_answer_is_a_failure_and_goes_when_it_runs_again(shared_cluster):
    member, _ = drained_elsewhere(shared_cluster("etcd"))
    hook = queued_hook(member)
    hook.signal(signal.SIGSTOP)
    for _ in range(2):
        member.bowout("proceed", "--timeout=1s").expect(1, "has not answered")
    hook.signal(signal.SIGCONT)
    assert "yet again" not in hook.wait().expect(0).err and not member.alive()


@pytest.mark.parametrize("user", [None, "etcd"])
def test_wrapper_under_its_own_account_is_let_go_by_root_or_by_that_account(make_cluster, user):
    cluster = make_cluster("etcd")
    member, _ = drained_elsewhere(cluster)
    member.user, folder = "etcd", "/var/lib/wrapper"
    member.host.account("etcd")
    member.host.sh(f"install -d -o etcd {folder}")
    member.kill()
    wrapper = member.start_under_bowout("--state-dir", folder, "--wait=1s", "--hold=forever")
    cluster.wait_healthy()
    wrapper.signal(signal.SIGTERM)
    wrapper.wait_log("is held")
    assert waiting(member)["pid"] == wrapper.pid
    member.bowout("proceed", "--state-dir", folder, user="nobody").expect(1, "as root")
    member.bowout("proceed", user=user).expect(0, "new disk")
    wrapper.wait().expect(0)


def test_stop_that_can_leave_no_note_names_the_signal_instead(make_cluster):
    cluster = make_cluster("etcd")
    member, _ = drained_elsewhere(cluster)
    member.host.sh("mkdir -p /run/bowout /var/lib/bowout; mount -n -t tmpfs -o ro x /run/bowout; "
                   "mount -n -t tmpfs -o ro x /var/lib/bowout")
    wrapper = restart_under_run(member, "--wait=1s", "--hold=forever")
    wrapper.signal(signal.SIGTERM)
    wrapper.wait_log(f"is held.*SIGTERM to pid {wrapper.pid} lets it go")
    wrapper.signal(signal.SIGTERM)
    wrapper.wait().expect(0)


def test_named_server_goes_alone_and_without_a_name_all_go(make_cluster):
    consul = make_cluster("consul")
    etcd = make_cluster("etcd", hosts=consul.hosts)
    nomad = make_cluster("nomad", hosts=consul.hosts)
    consul[1].bowout("drain").expect(0)
    hooks = [queued_hook(c[0], "--server", c.backend) for c in (consul, etcd, nomad)]
    assert waiting(consul[0])["server"] == "consul"
    stops = etcd[0].bowout("proceed", "--json", "--server=etcd").expect(0).json["stops"]
    assert [stop["server"] for stop in stops] == ["etcd"]
    hooks[1].wait().expect(0)
    assert consul[0].alive() and nomad[0].alive() and holder(consul)[0] == consul[1].name
    stops = etcd[0].bowout("proceed", "--json").expect(0).json["stops"]
    assert sorted(stop["server"] for stop in stops) == ["consul", "nomad"]
    assert [hook.wait().code for hook in hooks] == [0, 0, 0]
