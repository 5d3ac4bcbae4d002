"""A roll, as `status`, `wait` and the history show it on any member."""
import json
import signal

import pytest

from lab import KINDS, wait_for
from lab.outcomes import findings
from lab.site import Step, turns
from lab.terminal import Terminal


def roll(member):
    found = member.bowout("status", "--json").expect(0).json["roll"]
    return json.loads(json.dumps(found).replace(".global", ""))


def wait_roll(member, **wanted):
    return wait_for(lambda: (now := roll(member) or {}).items() >= wanted.items() and now,
                    f"a roll with {wanted}", every=0.2)


def start_guard(member, folder, *options):
    """Its command ends, with the status in the member's file, once that exists."""
    script = 'until [ -s "$0" ]; do sleep 0.1; done; exit $(cat "$0")'
    return member.start_bowout("guard", *options, "--", "sh", "-c", script, folder / member.name)


@pytest.mark.parametrize("kind", KINDS)
def test_a_roll_from_its_start_to_a_failed_patch_and_its_end(shared_cluster, kind, tmp_path):
    cluster = shared_cluster(kind)
    (first, second), third = cluster.followers(), cluster.leader()
    assert roll(third) is None
    guards = {first: start_guard(first, tmp_path)}
    wait_roll(third, owner=first.name, phase="drained", done=0, total=1, halted=None)
    guards[second] = start_guard(second, tmp_path)
    wait_roll(third, next=[second.name], total=2)
    guards[third] = start_guard(third, tmp_path)
    wait_roll(first, next=[second.name, third.name], done=0, total=3)
    waiting = first.start_bowout("wait", "--json")

    (tmp_path / first.name).write_text("0")
    now = wait_roll(first, done=1, total=3, phase="drained", halted=None)
    owner, last = cluster[now["owner"]], cluster[now["next"][0]]
    first.bowout("status").expect(0, f"roll: 1 of 3 done; {owner.name}", f"next: {last.name}")
    assert first.bowout("wait", "--wait=0", "--json").expect(3, "1 of 3").json["code"] == "time-up"

    (tmp_path / owner.name).write_text("100")
    guards[owner].wait().expect(100)
    halt = waiting.wait().expect(3, "sh failed with status 100").json
    assert halt["code"] == "halted" and halt["roll"]["done"] == 1
    guards[last].signal(signal.SIGINT)
    guards[last].wait().expect(1)
    for member in cluster:
        now = roll(member)
        assert (now["done"], now["total"], now["gave_up"]) == (1, 3, [last.name])
        assert now["halted"] == f"the turn of {owner.name} has failed: sh failed with status 100"

    owner.bowout("resume").expect(0)
    assert roll(first) is None
    assert first.bowout("wait", "--json").expect(0).json["roll"] is None
    history = turns(first)
    assert [(each["member"].removesuffix(".global"), each["result"], each["exit_status"])
            for each in history] == [(first.name, "ok", 0), (owner.name, "failed", 100),
                                     (last.name, "gave-up", None)]
    version = first.bowout("status", "--json").json["members"][0]["version"]
    assert history[0]["version_before"] == history[0]["version_after"] == version
    first.bowout("history").expect(0, " ok ", " failed ", " gave-up ", "status 100")


def test_a_repeat_that_succeeds_does_not_hide_the_failure(shared_cluster, tmp_path):
    member, other = shared_cluster("etcd").followers()
    (tmp_path / member.name).write_text("7")
    start_guard(member, tmp_path).wait().expect(7)
    (tmp_path / member.name).unlink()
    repeat = start_guard(member, tmp_path)
    wait_roll(other, owner=member.name, halted=None)
    (tmp_path / member.name).write_text("0")
    repeat.wait().expect(0)
    [turn] = turns(other)
    assert (turn["result"], turn["exit_status"]) == ("recovered", 0) and "status 7" in turn["cause"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_step_that_fails_is_named_on_every_member(shared_cluster, kind, tmp_path):
    member, other = shared_cluster(kind).followers()
    step = Step(tmp_path)
    step.fail("after-start")
    member.bowout("drain").expect(0)
    resume = member.start_bowout("resume", *step.options, "--wait=3s")
    resume.wait().expect(1)
    now = roll(other)
    assert now["phase"] == "after-start" and "--after-start" in now["halted"]
    [slot] = findings(other.bowout("check", "--json"), "slot")
    assert "--after-start" in slot["detail"]
    step.mend("after-start")
    member.bowout("resume", *step.options).expect(0)
    assert [turn["result"] for turn in turns(other)] == ["recovered"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_member_that_dies_while_it_settles_halts_the_roll(shared_cluster, kind):
    member, other = shared_cluster(kind).followers()
    guard = member.start_bowout("guard", "--settle=5m", "--", *member.restart_command())
    wait_roll(other, owner=member.name, phase="settling", halted=None)
    member.kill()
    other.bowout("wait").expect(3, "halted", member.name)
    guard.signal(signal.SIGINT)
    guard.wait()


def test_a_freeze_halts_those_that_wait(shared_cluster):
    member, other = shared_cluster("etcd").followers()
    other.bowout("freeze", "--reason", "audit\x1b[2J").expect(0)
    restart = member.start_bowout("hook stop", "--hold=forever")
    wait_roll(other, next=[member.name], owner=None)
    halted = other.bowout("wait", "--json").expect(3, "audit?[2J")
    assert "\x1b" not in halted.err
    other.bowout("thaw").expect(0)
    restart.wait().expect(0)


@pytest.mark.parametrize("kind", KINDS)
def test_watch_and_wait_go_on_through_a_peer(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member, other = cluster.followers()

    def is_through_peer(look):
        return any("refused" in each for each in look.get("warnings", []))

    def looks():
        return [json.loads(line) for line in watch.out.split("\n")[:-1]]
    watch = member.start_bowout("status", "--watch", "--json")
    other.bowout("drain").expect(0)
    with Terminal() as terminal:
        waiting = member.start_bowout("wait", **terminal.options)
        wait_for(lambda: looks() and "left] 0 of 1 done" in terminal.text, "a first look")
        member.kill()
        wait_for(lambda: is_through_peer(looks()[-1]), "a look through a peer")
        assert looks()[-1]["roll"]["owner"].startswith(other.name)
        other.bowout("resume").expect(0)
        assert waiting.wait().code == 0
    assert [*filter(None, terminal.screen())] == ["bowout: no member owns or awaits a turn"]
    member.start()
    wait_for(lambda: "members" in (last := looks()[-1]) and not is_through_peer(last),
             "a look through the member itself")
    watch.signal(signal.SIGINT)
    watch.wait().expect(0)


@pytest.mark.parametrize("kind", KINDS)
def test_members_and_turns_are_sorted(shared_cluster, kind):
    cluster = shared_cluster(kind)
    for member in cluster:
        names = [each["name"] for each in member.bowout("status", "--json").json["members"]]
        assert names == sorted(names) and len(names) == 3
    cluster.put(f"{cluster.slot_key}-history", json.dumps({"format": 1, "page": 0, "entries": [
        {"id": name, "kind": "stop", "at": f"2001-01-0{day}T00:00:00Z"}
        for name, day in [("b", 2), ("c", 2), ("a", 1)]]}))
    assert [turn["id"] for turn in turns(cluster[0])] == ["a", "b", "c"]


def test_the_history_names_a_member_that_only_its_cluster_knows(shared_cluster):
    cluster = shared_cluster("etcd")
    member, other = cluster.followers()
    for command in ("freeze", "--reason=x"), ("thaw",):
        other.host.forget()
        other.bowout(*command, endpoint=member.url).expect(0)
    assert {turn["member"] for turn in turns(member)} <= {member.name, member.id}
