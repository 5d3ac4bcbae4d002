"""Freezes, pinned and borrowed slots, the history, the record of who is protected, and a turn's
local state, as a release wrote them, still mean the same. Only times and boot ids are put right."""
import json
import re
import time

import pytest

from lab import wait_for
from lab.outcomes import findings_by_name, holder
from lab.site import Step, reports, turns

from .recordings import BACKENDS, load, releases_with
from .tours import REASON, USER, counters, put_state, same_cluster, settled

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("release", releases_with("etcd-records"))]
# The local state has one form for all backends.
on_etcd = pytest.mark.parametrize("kept_cluster", ["etcd"], indirect=True)


@pytest.fixture(scope="module", params=BACKENDS)
def kept_cluster(request):
    with same_cluster(request.param) as made:
        yield made


@pytest.fixture
def cluster(kept_cluster):
    return settled(kept_cluster.heal())


@pytest.fixture
def recorded(cluster, release):
    return load(release, f"{cluster.backend}-records")


def put_keys(cluster, keys):
    for key, text in keys.items():
        if cluster.backend == "nomad":  # every variable of bowout's has this one item
            cluster.leader().api("PUT", f"/v1/var/{key}", {"Items": {"slot": text}})
        else:
            cluster.put(key, text)
    cluster.wait_applied()


def with_value(text, field, value):
    """The JSON text with another value wherever that field has one."""
    return re.sub(rf'("{field}": ?)("[^"]+"|[1-9]\d*)', lambda m: m[1] + json.dumps(value), text)


def in_this_boot(member, text):
    boot = member.host.read("/proc/sys/kernel/random/boot_id").strip()
    return with_value(text, r"\w*boot", boot)


def as_date(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def code(member, status, *args):
    return member.bowout(*args, "--json").expect(status).json["code"]


def freeze_seen_by(member):
    return member.bowout("status", "--json").expect(0).json["freeze"]


def assert_shows(now, then):
    assert len(now) == len(then)
    assert [{field: each[field] for field in old} for each, old in zip(now, then)] == then


def test_freeze_refuses_turns_and_outlasts_a_resume_until_the_thaw(cluster, recorded):
    member, text = cluster["n1"], recorded["slots"]["freeze"]
    cluster.write_slot(text)
    assert_shows([freeze_seen_by(member)], [recorded["shown"]["freeze"]])
    assert code(member, 3, "drain") == "frozen"
    assert code(member, 0, "resume") == "resumed"
    assert cluster.slot_text() == text
    assert code(member, 0, "thaw") == "thawed"
    assert cluster.slot() is None


def test_freeze_with_an_end_lasts_until_then(cluster, recorded):
    member, text = cluster["n1"], recorded["slots"]["freeze with an end"]
    now = int(time.time())
    cluster.write_slot(with_value(text, "until", now + 3600))
    assert freeze_seen_by(member)["until"] == as_date(now + 3600)
    assert code(member, 3, "drain") == "frozen"
    cluster.write_slot(with_value(text, "until", now - 1))
    assert code(member, 0, "drain") == "drained"
    assert holder(cluster) == ("n1", "drain") and freeze_seen_by(member) is None


def test_freeze_that_was_set_during_a_turn_outlasts_it(cluster, recorded):
    member, other, text = cluster["n1"], cluster["n2"], recorded["slots"]["frozen drain"]
    cluster.write_slot(text)
    assert code(member, 0, "resume") == "resumed"
    assert cluster.slot()["holder"]["id"] != member.id
    assert cluster.slot()["freeze"].items() >= json.loads(text)["freeze"].items()
    assert code(other, 3, "drain") == "frozen"


def test_pinned_stop_never_lapses_and_ends_once_its_step_succeeds(cluster, recorded, tmp_path):
    other, step, text = cluster["n2"], Step(tmp_path), recorded["slots"]["pinned stop"]
    member = put_state(cluster, recorded["states"]["in a turn"],
                       lambda state: in_this_boot(other, state))
    text = with_value(in_this_boot(member, text), "allowance_ms", 1)
    cluster.write_slot(text)
    assert code(other, 3, "drain", "--wait=2s") == "slot-held"

    step.fail("after-start")
    resume = member.start_bowout("hook started", *step.options)
    wait_for(step.runs, "the step to run")
    assert cluster.slot_text() == text
    step.mend("after-start")
    resume.wait().expect(0)
    assert cluster.slot() is None
    assert step.runs()[-1].items() >= {"STEP": "after-start", "OCCASION": "stop", "USER": USER,
                                       "REASON": REASON}.items()


def test_borrowed_slot_goes_back_to_its_lender(cluster, recorded):
    state, text = recorded["states"]["borrowing"], recorded["slots"]["borrowed drain"]
    member, lender = put_state(cluster, state), cluster["n2"]
    cluster.write_slot(text)
    assert counters(member).items() >= state["counters"].items()
    last_stop = findings_by_name(member.bowout("check", "--json"))["last-stop"]
    assert "skipped slot" in last_stop["detail"]
    member.bowout("hook started").expect(0)
    then, now = json.loads(text)["lender"], cluster.slot()
    for field in ("holder", "kind", "reason", "since", "boot", "voters", "allowance_ms"):
        assert now[field] == then[field], field
    assert code(lender, 0, "resume") == "resumed"
    assert cluster.slot() is None


def test_history_is_shown_whole_and_goes_on(cluster, recorded):
    member, then = cluster["n3"], recorded["shown"]["turns"]
    pages = {key: text for key, text in recorded["keys"].items() if "history" in key}
    assert len(pages) > 1
    put_keys(cluster, pages)
    shown = member.bowout("history", "--json").expect(0).json
    assert shown["unreadable"] == []
    assert_shows(shown["turns"], then)

    member.bowout("freeze", "--reason", "later").expect(0)
    *earlier, last = turns(member)
    assert_shows(earlier, then)
    assert last["reason"] == "later"
    newest = f"{cluster.slot_key}-history"
    assert json.loads(cluster.get(newest))["latest"] == json.loads(pages[newest])["latest"] != []


def test_who_is_protected_or_waits_is_shown_and_kept_when_another_reports(cluster, recorded):
    member, key = cluster["n3"], f"{cluster.slot_key}-members"
    # What a release reported without a proof is shown, but is no protection.
    then = {name: {**shown, "protected": False}
            for name, shown in recorded["shown"]["members"].items()}
    put_keys(cluster, {key: with_value(recorded["keys"][key], "waiting_until",
                                       as_date(time.time() + 150))})
    now = reports(member)
    assert_shows([now[name] for name in then], list(then.values()))

    member.bowout("hook started").expect(0)
    now = reports(member)
    assert now["n3"]["protected"] and not then["n3"]["protected"]
    assert_shows([now["n1"], now["n2"]], [then["n1"], then["n2"]])


@on_etcd
def test_turn_that_the_cluster_could_not_take_is_written_at_the_resume(cluster, recorded):
    state, minute_ago = recorded["states"]["unwritten turn"], int(time.time() - 60) * 1000
    member = put_state(cluster, state, lambda text: with_value(text, "down_since_ms", minute_ago))
    [[entry]] = [json.loads(text)["history"]["owed"] for name, text in state["files"].items()
                 if name.endswith(".json")]
    assert code(member, 0, "resume") == "resumed"
    [turn] = turns(member)
    assert turn["down_ms"] >= 60_000
    assert_shows([turn], [{**entry, "down_ms": turn["down_ms"]}])


@on_etcd
def test_stop_after_a_forced_drain_does_not_wait_for_the_turn_that_was_jumped(cluster, recorded):
    member = put_state(cluster, recorded["states"]["forced"],
                       lambda state: in_this_boot(cluster["n1"], state))
    cluster.write_slot(recorded["slots"]["drain that was jumped"])
    assert "slot" in member.bowout("hook stop", "--json", "--wait=1h").expect(0).json["skipped"]
    assert not member.alive()
