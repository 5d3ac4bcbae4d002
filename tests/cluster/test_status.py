"""What people see: the status table, colour, the live line, and the log."""
import re
import signal

import pytest

from lab import KINDS, wait_for
from lab.outcomes import holder, unchanged
from lab.terminal import COLOUR, ESCAPE, Terminal


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("etcd")


def row_of(member, text):
    """The member's line in the table."""
    return next(line for line in text.splitlines()
                if re.match(rf"\W*{member.name}\b", line) and re.search(r"\d\.\d+\.\d", line))


@pytest.mark.parametrize("kind", KINDS)
def test_json_agrees_with_the_cluster(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member = cluster.followers()[0]
    report = wait_for(lambda: (r := member.bowout("status", "--json").expect(0).json)
                      ["safe_to_stop"] and r, "status to call a healthy cluster safe", every=0.5)
    names = {m["id"]: m["name"] for m in report["members"]}
    assert set(names) == {m.id for m in cluster}
    assert (report["backend"], report["slot"]) == (kind, None)
    assert (report["self"], report["leader"]) == (names[member.id], names[cluster.leader().id])
    assert report["why"]
    for row in report["members"]:
        assert row["leader"] is (row["name"] == report["leader"])
        assert row["voter"] is True and isinstance(row["healthy"], bool)
        assert "lag" in row and re.match(r"\d+\.\d+", row["version"])


def test_status_writes_nothing(cluster):
    leader = cluster.leader()
    before = leader.status()["raftIndex"]
    cluster[0].bowout("status").expect(0)
    assert leader.status()["raftIndex"] == before


def test_table_is_aligned_and_shows_who_leads(make_cluster):
    cluster = make_cluster("etcd", 0, start=False)
    for name in ("a", "a-member-with-a-long-name", "zürich"):
        cluster.new_member(name)
    cluster.size = 3
    leader = cluster.start().leader()
    out = cluster[0].bowout("status").expect(0, "safe to stop: yes").out
    rows = {m: next(line for line in out.splitlines() if m.name in line.split()[:2]
                    and re.search(r"\d\.\d+\.\d", line)) for m in cluster}
    assert [m for m in cluster if "leader" in rows[m]] == [leader]
    assert len({re.search(r"\d\.\d+\.\d", row).start() for row in rows.values()}) == 1, out


def test_dead_peer_is_shown_and_makes_it_unsafe(cluster):
    member, dead = cluster.followers()
    dead.kill()
    result = member.bowout("status").expect(0, "safe to stop: no")
    assert dead.name in result.out.lower().partition("safe to stop")[2]
    report = member.bowout("status", "--json").expect(0).json
    assert [m["name"] for m in report["members"] if not m["healthy"]] == [dead.name]


def test_status_reports_without_quorum(cluster):
    for member in cluster.others(cluster[0]):
        member.kill()
    report = cluster[0].bowout("status", "--json", timeout=25).expect(0).json
    assert report["safe_to_stop"] is False and len(report["members"]) == 3


def test_slot_is_shown_and_its_reason_stays_text(cluster):
    first, second = cluster.followers()
    reason = 'kernel "6.1" %s%n é'
    first.bowout("drain", "--reason", reason).expect(0)
    slot = second.bowout("status", "--json").expect(0).json["slot"]
    assert (slot["holder"], slot["kind"], slot["reason"]) == (first.name, "drain", reason)
    assert slot["since"]
    second.bowout("status").expect(0, reason, "safe to stop: no")

    cluster.write_slot({**cluster.slot(), "reason": "\x1b[2J\x9b2J\nsafe to stop: yes"})
    for result in (second.bowout("status").expect(0), second.bowout("drain").expect(3)):
        text = result.out + result.err
        assert not re.search("[\x1b\x9b]|^safe to stop: yes", text, re.M), result


@pytest.mark.parametrize("env, coloured", [
    ({}, True), ({"NO_COLOR": "1"}, False), ({"NO_COLOR": ""}, True), ({"TERM": "dumb"}, False)])
def test_colour_on_a_terminal(cluster, env, coloured):
    with Terminal(env=env) as terminal:
        cluster[0].bowout("status", **terminal.options).expect(0)
    assert bool(COLOUR.search(terminal.text)) is coloured
    rows = [row_of(m, "\n".join(terminal.screen())) for m in cluster]
    assert len({re.search(r"\d\.\d+\.\d", row).start() for row in rows}) == 1


def test_no_escapes_in_a_pipe_or_in_json(cluster):
    result = cluster[0].bowout("status", env={"TERM": "xterm"}).expect(0)
    assert "\x1b" not in result.out + result.err
    with Terminal() as terminal:
        cluster[0].bowout("status", "--json", **terminal.options).expect(0)
    assert "\x1b" not in terminal.text


def test_watch_follows_the_cluster_until_interrupted(cluster):
    member, dead = cluster.followers()
    watch = member.start_bowout("status", "--watch")
    wait_for(lambda: "safe to stop: yes" in watch.out.lower(), "the first table")
    dead.kill()
    wait_for(lambda: "safe to stop: no" in watch.out.lower(), "the table to change")
    watch.signal(signal.SIGINT)
    watch.wait(10).expect(0)


@pytest.mark.parametrize("columns", [120, 40])
def test_live_line_says_what_it_waits_for_and_is_erased(cluster, columns):
    first, second = cluster.followers()
    first.bowout("drain").expect(0)

    def redraws():
        return [line for line in re.findall(r"([^\r\n]+)\r(?!\n)", ESCAPE.sub("", terminal.text))]

    with Terminal(columns) as terminal:
        waiting = second.start_bowout("drain", "--wait=2m", **terminal.options)
        wait_for(lambda: len(set(redraws())) >= (2 if columns > 80 else 1), "a line that ticks")
        first.bowout("resume").expect(0)
        waiting.wait().expect(0)
    assert any("waiting" in line for line in redraws())
    assert columns < 80 or any(first.name in line for line in redraws())
    assert max(map(len, redraws())) <= columns  # a line that wraps cannot be redrawn
    assert not terminal.screen()[-1]
    assert holder(cluster) == (second.name, "drain")


def test_wait_in_a_log_is_one_plain_line(cluster):
    first, second = cluster.followers()
    first.bowout("drain").expect(0)
    result = second.bowout("drain", "--wait=2s").expect(3, first.name, "resume")
    assert result.seconds >= 2
    assert not re.search("[\r\x1b]", result.err)
    assert len(re.findall("(?m)^.*waiting", result.err)) == 1, result


def test_log_tells_the_story_of_a_stop(cluster, tmp_path):
    leader, log = cluster.leader(), tmp_path / "log"
    result = leader.bowout("stop", "--json", "--log-file", log).expect(0)
    story = (f"{leader.name} leads.*took the slot.*quorum holds.*"
             f"leadership to {cluster.leader().name}.*stopped pid {leader.pid}")
    assert re.search(story, result.err, re.S) and re.search(story, log.read_text(), re.S), result
    assert result.json.items() >= {
        "outcome": "done", "changed": True, "handoff": "done", "leader": cluster.leader().name,
        "left": False, "killed": False, "skipped": []}.items()


def test_quiet_says_only_what_is_wrong(cluster):
    first, second = cluster.followers()
    result = first.bowout("drain", "-q").expect(0, "nothing will resume it")
    assert not result.out and len(result.err.splitlines()) == 1
    with unchanged(cluster):
        second.bowout("drain", "-q").expect(3, first.name)
