"""What a team does on a patch night, on each backend, with the least rights of release 0.1.0."""
import pytest

from lab import KINDS, holds_for, wait_for
from lab.autopilot import title
from lab.daemon import start_daemon
from lab.outcomes import findings, holder, unchanged
from lab.site import Step, protected, reports, turns

pytestmark = pytest.mark.slow

CONSUL_RULES = """agent_prefix "" { policy = "read" }
node_prefix "" { policy = "read" }
operator = "write"
key_prefix "bowout/slot" { policy = "write" }
"""
# A hand-over needs a management token, which is what `check` prints. All else works with this.
NOMAD_RULES = """agent { policy = "read" }
node { policy = "read" }
operator { policy = "read" }
namespace "default" {
  variables {
    path "bowout/slot*" { capabilities = ["read", "write", "destroy"] }
  }
}
"""


def least_login(cluster):
    if cluster.needs_login:
        return cluster.login
    if cluster.backend != "etcd":
        rules = CONSUL_RULES if cluster.backend == "consul" else NOMAD_RULES
        return {"token_file": cluster.add_token("least", rules)}
    cluster.leader().etcdctl("role", "add", "bowout")
    cluster.leader().etcdctl("role", "grant-permission", "bowout", "--prefix=true", "readwrite",
                             "/bowout/")
    password = cluster.add_user("bowout", "its-password", role="bowout")
    if cluster.status_needs_login():  # such a release gives a member's status only to root
        cluster.leader().etcdctl("user", "grant-role", "bowout", "root")
    return {"user": "bowout", "password_file": password}


@pytest.mark.parametrize("kind", KINDS)
def test_patch_night(make_cluster, tmp_path, kind):
    cluster, step = make_cluster(kind, auth=True), Step(tmp_path)
    login = least_login(cluster)
    for member in cluster:
        member.configure(login=False, **login)
    leader, (first, second) = cluster.leader(), cluster.followers()

    if kind == "nomad":  # only a management token can hand over, and so pass the proof
        first.configure()
    api = start_daemon(first)
    assert wait_for(lambda: protected(second), "its proof") == {first.name}
    [warning] = findings(second.bowout("check", "--json"), "protection", "warn")
    assert leader.name in warning["detail"] and first.name not in warning["detail"]
    gauge = f'bowout_member_protected{{member="{title(second)}",id="{second.id}"}}'
    assert api.metrics()[gauge] == 0

    leader.bowout("freeze", "--reason", "sales weekend", env={"SUDO_USER": "alice"}).expect(0)
    with unchanged(cluster):
        first.bowout("guard", "--", "true").expect(3, "alice", "sales weekend")
    hook = second.start_bowout("hook stop", "--json", "--wait=1s", "--hold=forever", "--grace=1s",
                               *step.options)
    hook.wait_log("is held.*sales weekend")
    wait_for(lambda: reports(first)[second.name]["waiting"], "the others to see the wait")
    holds_for(second.alive, 1, "the freeze to hold the stop")
    assert step.runs() == []
    first.bowout("thaw", env={"SUDO_USER": "bob"}).expect(0)
    assert hook.wait().expect(0).json["skipped"] == []
    assert reports(first)[second.name]["waiting"] is None

    second.start()
    second.bowout("resume", *step.options).expect(0)
    assert step.steps() == ["before-stop", "after-start"] and holder(cluster) is None

    cluster.wait_healthy()
    target = cluster.others(first, cluster.leader())[0]
    moved = first.bowout("handover", "--to", target.name, "--json")
    if cluster.can_transfer():
        assert moved.expect(0).json["handoff"] == "done" and cluster.leader() is target
    elif cluster.hands_over():
        moved.expect(2, "takes no successor's name")
    else:
        assert moved.expect(1, "no transfer call").json["handoff"] == "unsupported"

    history = turns(second)
    assert {(turn["kind"], turn["user"], turn["member"]) for turn in history[:3]} == {
        ("freeze", "alice", title(leader)), ("thaw", "bob", title(first)),
        ("stop", "init", title(second))}
    [turn] = [turn for turn in history if turn["kind"] == "stop"]
    assert turn["queued_ms"] >= 2000 and turn["down_ms"] > 0 and turn["skipped"] == []
    assert len(history) == 3 + cluster.can_transfer()
