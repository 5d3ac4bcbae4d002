"""`bowout history`, and who is protected."""
import json
import signal

import pytest

from lab import in_parallel, wait_for
from lab.daemon import start_daemon
from lab.outcomes import findings, holder
from lab.site import kinds, protected, reports, turns

HISTORY, MEMBERS = "/bowout/slot-history", "/bowout/slot-members"
DAMAGE = {"not-json": "{oops", "malformed": '{"format": 1}', "oversized": "x" * 100_000}


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("etcd")


def test_a_guard_and_the_stop_event_within_it_are_one_turn(cluster):
    leader = cluster.leader()
    leader.bowout("drain", "--reason", "CVE-1", env={"SUDO_USER": "alice"}).expect(0)
    successor = cluster.leader()
    leader.bowout("hook stop").expect(0)
    [turn] = turns(leader)  # through its peers
    assert turn["down_ms"] is None
    leader.start().bowout("resume").expect(0)
    [turn] = turns(successor)
    assert turn.items() >= {"member": leader.name, "user": "alice", "reason": "CVE-1",
                            "kind": "drain", "successor": successor.name, "skipped": [],
                            "forced": False, "detail": "then a stop by init"}.items()
    assert turn["down_ms"] > 0
    shown = successor.bowout("history").expect(0).out.splitlines()
    assert shown[1].split() == (
        "WHEN MEMBER KIND USER QUEUED DOWN RESULT VERSION SUCCESSOR REASON".split())
    assert shown[2].split()[:4] == [turn["at"], leader.name, "drain", "alice"]


def test_what_is_forced_unlocked_or_let_go_is_there_and_a_refusal_is_not(cluster):
    first, second = cluster.followers()
    first.bowout("drain").expect(0)
    second.bowout("drain").expect(3)
    second.bowout("drain", "--dry-run", "--force").expect(0)
    second.bowout("drain", "--force").expect(0)
    second.bowout("resume").expect(0)
    hook = second.start_bowout("hook stop")
    hook.wait_log("our turn")
    second.bowout("proceed", env={"SUDO_USER": "carol"}).expect(0)
    hook.wait().expect(0)
    first.bowout("unlock", "--reason", "stuck").expect(0)
    drain, forced, proceed, stop, unlock = turns(first)
    assert (drain["forced"], forced["forced"], forced["skipped"]) == (False, True, ["slot"])
    assert (proceed["kind"], proceed["user"], stop["skipped"]) == ("proceed", "carol", ["slot"])
    assert (unlock["kind"], unlock["reason"]) == ("unlock", "stuck")
    assert second.name in unlock["detail"]
    first.bowout("history").expect(0, "[forced] [skipped slot]")


def test_a_turn_that_could_not_be_written_is_written_at_the_resume(cluster):
    last, *others = cluster
    for member in others:
        member.kill()
    last.bowout("hook stop", "--timeout=2s", "--reason", "no quorum").expect(0, "going on")
    cluster.start()
    assert turns(others[0]) == []
    last.bowout("resume").expect(0)
    [turn] = turns(others[0])
    assert turn["reason"] == "no quorum" and "proof" in turn["skipped"]


def test_it_keeps_exactly_the_last_100(cluster):
    def entry(number):
        return {"id": str(number), "kind": "drain", "reason": str(number)}

    def page(number):
        return json.dumps({"format": 1, "page": number,
                           "entries": [entry(10 * number + i) for i in range(10)]})
    for number in range(90, 100):
        cluster.put(f"{HISTORY}-{number % 10}", page(number))
    cluster.put(HISTORY, page(100))
    cluster[0].bowout("drain", "--reason", "long").expect(0)
    in_parallel(lambda m: [m.bowout("freeze", "--reason", f"{m.name} {i}").expect(0)
                           for i in range(4)], cluster)
    cluster[0].bowout("resume").expect(0)
    history = turns(cluster[0])
    reasons = [turn["reason"] for turn in history]
    assert reasons[:88] == [*map(str, range(923, 1010)), "long"] and history[87]["down_ms"] > 0
    assert sorted(reasons[88:]) == [f"{m.name} {i}" for m in cluster for i in range(4)]
    assert sum(len(json.loads(cluster.get(key))["entries"]) for key in cluster.keys(HISTORY)) == 100


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_record_is_shown_as_unreadable_and_blocks_nothing(cluster, damage):
    leader = cluster.leader()
    cluster.put(f"{HISTORY}-4", json.dumps({"format": 1, "page": 4,
                                            "entries": [{"id": "a", "kind": "old"}]}))
    for key in HISTORY, MEMBERS:
        cluster.put(key, DAMAGE[damage])
    leader.bowout("history").expect(0, "unreadable: slot-history", " old ")
    leader.bowout("status").expect(0, "slot-members is unreadable", "safe to stop: yes")
    assert {each["protected"] for each in reports(leader).values()} == {None}
    assert findings(leader.bowout("check", "--json").expect(0), "protection", "warn")
    leader.bowout("drain").expect(0)
    leader.bowout("resume").expect(0)
    leader.bowout("hook started").expect(0)
    assert kinds(leader) == ["old", "drain"] and protected(leader) == {leader.name}
    assert json.loads(cluster.get(HISTORY))["page"] == 5


def test_a_record_of_a_newer_format_is_left_alone(cluster):
    for key in HISTORY, MEMBERS:
        cluster.put(key, '{"format": 2}')
    cluster[0].bowout("guard", "--", "true").expect(0)
    cluster[0].bowout("hook started").expect(0)
    cluster[0].bowout("history").expect(0, "a newer bowout")
    assert [cluster.get(HISTORY), cluster.get(MEMBERS)] == ['{"format": 2}'] * 2


def test_text_in_a_record_stays_text(cluster):
    text = 'a\x1b[2J\n"b\u202e'
    member = cluster[0]
    cluster.put(HISTORY, json.dumps({"format": 1, "page": 0, "entries": [dict.fromkeys(
        ["id", "at", "member", "user", "kind", "reason", "successor", "detail"], text)]}))
    cluster.put(MEMBERS, json.dumps({"format": 1, "members": [
        {"id": member.id, "setup": text, "version": text}]}))
    member.bowout("freeze", "--reason", text, env={"SUDO_USER": text}).expect(0)
    metrics = member.dir / "metrics"
    history = member.bowout("history").expect(0).out
    status = member.bowout("status", "--textfile", metrics).expect(0).out
    assert len(history.splitlines()) == 4
    for shown in history, status, metrics.read_text():
        assert "a?[2J?" in shown and "\x1b" not in shown and "\u202e" not in shown
    assert all(line.startswith(("#", "bowout_")) for line in metrics.read_text().splitlines())


def test_a_sidecar_protects_its_member_for_as_long_as_it_runs(cluster):
    member, other = cluster.followers()
    api = start_daemon(member)
    wait_for(lambda: protected(other), "its proof")
    report = reports(other)[member.name]
    version = other.bowout("--version").out.split()[1]
    assert (report["setup"], report["bowout_version"]) == ("sidecar", version)
    other.bowout("status").expect(0, f"yes        sidecar  {version}", report["confirmed"])
    api.running.signal(signal.SIGTERM)
    api.running.wait().expect(0)
    assert protected(other) == set()


def test_a_command_that_queues_shows_as_waiting_until_it_gives_up(cluster):
    first, second = cluster.followers()
    first.bowout("drain").expect(0)
    queued = second.start_bowout("guard", "--", "true")
    waiting = wait_for(lambda: reports(first)[second.name]["waiting"], "the wait to show")
    assert waiting["kind"] == "guard" and protected(first) == set()
    first.bowout("status").expect(0, "owns the slot\n", f"waiting since {waiting['since']}")
    queued.signal(signal.SIGINT)
    queued.wait().expect(1)
    assert reports(first)[second.name]["waiting"] is None


def test_those_who_leave_or_are_evicted_are_struck_out(make_cluster):
    cluster = make_cluster("etcd", 4)
    leader, (leaver, dead, _) = cluster.leader(), cluster.followers()
    ids = {member: member.id for member in cluster}
    in_parallel(lambda member: member.bowout("hook started").expect(0), cluster)
    assert findings(leader.bowout("check", "--json"), "protection", "ok")
    leaver.bowout("leave").expect(0)
    dead.kill()
    leader.bowout("evict", dead.name).expect(0)
    assert {each["id"] for each in json.loads(cluster.get(MEMBERS))["members"]} == {
        ids[member] for member in cluster.others(leaver, dead)}
    leave, evict = turns(leader)
    assert (leave["kind"], leave["member"], evict["kind"]) == ("leave", leaver.name, "evict")
    assert dead.name in evict["detail"] and holder(cluster) is None
