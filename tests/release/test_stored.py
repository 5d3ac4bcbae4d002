"""Slot records and state files, byte for byte as a release wrote them, still mean the same."""
import json
from urllib.parse import quote

import pytest

from lab import wait_for
from lab.autopilot import title
from lab.outcomes import holder

from .recordings import BACKENDS, RELEASES, load
from .tours import REASON, counters, maintenance_note, put_state, same_cluster, settled

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("release", RELEASES)]


@pytest.fixture(scope="module", params=BACKENDS)
def kept_cluster(request):
    with same_cluster(request.param) as made:
        yield made


@pytest.fixture
def cluster(kept_cluster):
    return settled(kept_cluster.heal())


@pytest.fixture
def recorded(cluster, release):
    return load(release, cluster.backend)


def code(member, status, *args, **options):
    return member.bowout(*args, "--json", **options).expect(status).json["code"]


@pytest.mark.parametrize("kind", ["stop", "drain", "leave"])
def test_slot_keeps_others_waiting_until_its_holder_resumes(cluster, recorded, kind):
    text = recorded["slots"][kind]
    record = json.loads(text)
    owner, = [member for member in cluster if member.id == record["holder"]["id"]]
    other = cluster["n2"]
    cluster.write_slot(text)
    shown = other.bowout("status", "--json").expect(0).json
    assert not shown["safe_to_stop"]
    assert shown["slot"].items() >= {"holder": title(owner), "kind": kind, "reason": REASON,
                                     "since": record["since"]}.items()
    if kind == "drain":  # the others lapse, so a command would watch them for their allowance
        assert code(other, 3, "drain") == "slot-held"
    assert code(other, 0, "resume") == "resumed"
    assert cluster.slot_text() == text
    assert code(owner, 0, "resume") == "resumed"
    assert cluster.slot() is None


def test_slot_stays_while_the_process_that_it_marks_runs(cluster, recorded):
    member, text = cluster["n1"], recorded["slots"]["stop"]
    mark = json.loads(text)["mark"]
    start = member.host.read(f"/proc/{member.pid}/stat").rpartition(")")[2].split()[19]
    boot = member.host.read("/proc/sys/kernel/random/boot_id").strip()
    text = (text.replace(mark["boot"], boot).replace(f'"{mark["start"]}"', f'"{start}"')
            .replace(f'"pid":{mark["pid"]},', f'"pid":{member.pid},'))
    cluster.write_slot(text)
    assert code(member, 0, "resume") == "slot-kept"
    assert cluster.slot_text() == text


def test_repeat_of_a_drain_enters_its_slot_and_keeps_what_it_says(cluster, recorded):
    cluster.write_slot(recorded["slots"]["drain"])
    before = cluster.slot()
    assert code(cluster["n1"], 0, "drain", "--reason", REASON, "--kill-after=1s") == "drained"
    after = cluster.slot()
    assert after["nonce"] != before["nonce"]
    for field in ("format", "holder", "kind", "reason", "since", "tenure", "voters",
                  "allowance_ms"):
        assert after[field] == before[field], field


def test_shutdown_is_obeyed_and_called_off(cluster, recorded):
    other = cluster["n2"]
    cluster.write_slot(recorded["slots"]["shutdown"])
    assert code(other, 3, "leave") == "shutdown"
    assert code(other, 0, "drain") == "drained"
    assert cluster.slot_text() == recorded["slots"]["shutdown"]
    assert code(other, 0, "resume") == "resumed"
    assert cluster.slot() is None


def test_drained_member_is_resumed_and_its_counters_go_on(cluster, recorded):
    state = recorded["states"]["drained"]
    member, expected = put_state(cluster, state), dict(state["counters"])
    drained, = [name for name in expected if name.startswith("bowout_drained")]
    done, = [name for name in expected if 'outcome="done"' in name]
    cluster.write_slot(recorded["slots"]["drain"])
    if cluster.backend == "consul":
        member.api("PUT", f"/v1/agent/maintenance?enable=true&reason={quote(state['maintenance'])}")
        assert maintenance_note(member)
    assert counters(member).items() >= expected.items()

    assert code(member, 0, "resume") == "resumed"
    assert cluster.slot() is None
    assert cluster.backend != "consul" or not maintenance_note(member)
    assert counters(member).items() >= {**expected, drained: 0}.items()

    assert code(member, 0, "drain") == "drained"
    assert counters(member)[done] == expected[done] + 1


def test_stopped_member_is_known_with_its_peers_and_is_resumed(cluster, recorded):
    member = put_state(cluster, recorded["states"]["stopped"])
    cluster.write_slot(recorded["slots"]["stop"])
    member.kill()
    cluster.wait_healthy()
    assert code(member, 0, "stop") == "already-stopped"
    shown = member.bowout("status", "--json", endpoint=member.url).expect(0).json
    assert shown["self"] == title(member)
    assert {peer["name"] for peer in shown["members"]} == set(map(title, cluster))
    assert holder(cluster) == ("n1", "stop")
    member.start()
    settled(cluster)
    assert code(member, 0, "resume") == "resumed"
    assert cluster.slot() is None


def test_evicted_member_is_told_from_a_misspelt_one(cluster, recorded):
    state = recorded["states"]["evicted"]
    assert code(cluster[state["member"]], 2, "evict", state["evicted"]) == "usage"
    member = put_state(cluster, state)
    assert code(member, 0, "evict", state["evicted"]) == "already-removed"


def test_member_that_left_knows_it_with_no_peer_to_ask(cluster, recorded):
    member = put_state(cluster, recorded["states"]["left"])
    member.kill()
    member.cut()
    try:
        assert code(member, 0, "leave", "--timeout=2s", endpoint=member.url) == "already-removed"
    finally:
        member.mend()


def test_pending_promotion_is_made_by_the_next_resume(release):
    with same_cluster("etcd", 1) as alone:
        learner = alone.add_learner()
        learner.bowout("resume", "--wait=1s", "--peers", alone[0].url).expect(1)
        assert alone.voters() == ["n1"]
        put_state(alone, load(release, "join")["states"]["joined"])
        assert code(learner, 0, "resume") == "resumed"
        wait_for(lambda: alone.voters() == ["n1", "n2"], "the learner to vote")
