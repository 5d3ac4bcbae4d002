"""`freeze` and `thaw`."""
import pytest

from lab import DownMonitor, holds_for, wait_for
from lab.outcomes import holder, unchanged


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("etcd")


def freeze(member, *options):
    return member.bowout("freeze", "--reason", "audit", *options, env={"SUDO_USER": "alice"})


def frozen(member):
    return member.bowout("status", "--json").expect(0).json["freeze"]


def test_commands_refuse_at_once_and_only_a_thaw_ends_it(cluster):
    first, second, third = cluster
    first.bowout("freeze").expect(2, "--reason")
    freeze(first, "--for=0").expect(2, "more than 0")
    with unchanged(cluster):
        freeze(first, "--dry-run").expect(0)
    freeze(first).expect(0)
    with unchanged(cluster):
        for command in ("drain --wait=1h", "drain --cluster", "stop", "leave", "unlock", "handover",
                        "evict --dead"):
            refusal = first.bowout(command, "--json").expect(3, "alice", "audit", "bowout thaw")
            assert refusal.json["code"] == "frozen"
        for command in "resume", "hook started", "thaw --dry-run":
            first.bowout(command).expect(0)
        second.bowout("status").expect(0, "safe to stop: no, because alice froze")
    assert frozen(second).items() >= {"user": "alice", "reason": "audit", "until": None}.items()
    assert [third.bowout("thaw", "--json").expect(0).json["changed"] for _ in "12"] == [True, False]
    assert cluster.slot() is None


def test_a_turn_under_way_finishes_and_the_queue_behind_it_halts(cluster):
    first, second = cluster.followers()
    first.bowout("drain").expect(0)
    queued = second.start_bowout("guard", "--", "true")
    queued.wait_log("our turn")
    freeze(second).expect(0, f"{first.name} has its turn already")
    queued.wait().expect(3, "audit")
    assert first.bowout("hook stop", "--json").expect(0).json["skipped"] == []
    first.start().bowout("resume").expect(0, "stays frozen")
    assert holder(cluster)[0] == "a freeze by alice"


def test_a_thaw_or_an_unlock_ends_only_its_own_part(cluster):
    first, second = cluster.followers()
    first.bowout("drain").expect(0)
    freeze(second).expect(0)
    second.bowout("thaw").expect(0)
    assert holder(cluster) == (first.name, "drain") and not frozen(first)
    freeze(second).expect(0)
    second.bowout("unlock").expect(0)
    assert holder(cluster)[0] == "a freeze by alice"


def test_it_runs_out_and_a_command_that_can_outwait_it_does(cluster):
    first, second = cluster.followers()
    freeze(first, "--for=1h").expect(0)
    second.bowout("drain", "--wait=59m").expect(3, "until")
    freeze(first, "--for=3s").expect(0, "takes the place of another freeze")
    second.bowout("drain", "--wait=1m").expect(0)
    assert holder(cluster) == (second.name, "drain") and cluster.slot()["freeze"] is None


def test_stops_whose_time_runs_out_go_one_at_a_time_and_leave_it_in_force(cluster):
    first, second = cluster.followers()
    freeze(first).expect(0)
    with DownMonitor(cluster):
        hooks = {m: m.start_bowout("hook stop", "--wait=1s", "--timeout=2m")
                 for m in (first, second)}
        [gone] = wait_for(lambda: [m for m in hooks if not m.alive()], "one to go")
        [waiting] = [m for m in hooks if m is not gone]
        holds_for(waiting.alive, 2, "the other to wait for it")
        for member in gone, waiting:
            hooks[member].wait().expect(0, "in spite of a freeze by alice")
            member.start().bowout("hook started").expect(0)
    assert frozen(first)["reason"] == "audit" and holder(cluster)[0] == "a freeze by alice"
