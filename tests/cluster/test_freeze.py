"""`freeze` and `thaw`."""
import pytest

from lab import KINDS, DownMonitor, holds_for, wait_for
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


@pytest.mark.parametrize("kind", KINDS)
def test_a_turn_that_ignores_it_still_needs_the_slot_and_the_proof(shared_cluster, kind):
    cluster = shared_cluster(kind)
    first, second = cluster.followers()
    freeze(first).expect(0)
    first.bowout("drain", "--ignore-freeze").expect(0, "in spite of the freeze", "quorum holds")
    assert second.bowout("drain", "--ignore-freeze", "--json").json["code"] == "slot-held"
    assert first.bowout("hook stop", "--json", "--hold=forever").expect(0).json["skipped"] == []
    first.start().bowout("resume").expect(0, "stays frozen")
    second.bowout("guard", "--force", "--", "true").expect(0, "quorum holds", "stays frozen")

    second.kill()
    refusal = first.bowout("drain", "--json").expect(3, "--ignore-freeze").json
    assert refusal["code"] == "frozen" and "also, only 1 of the 2 voters" in refusal["why"]
    assert first.bowout("drain", "--ignore-freeze", "--json").expect(3).json["code"] == "no-quorum"
    assert holder(cluster)[0] == "a freeze by alice"


def test_only_a_flag_of_a_command_can_ignore_it(cluster):
    member = cluster[0]
    freeze(member).expect(0)
    member.bowout("drain", env={"BOWOUT_IGNORE_FREEZE": "true"}).expect(3, "alice froze")
    member.bowout("hook stop", "--ignore-freeze").expect(2, "--ignore-freeze")
    member.configure(ignore_freeze="true")
    assert member.bowout("drain").code != 0
    assert member.alive() and holder(cluster)[0] == "a freeze by alice"
