"""What Consul's autopilot does behind the operator's back."""
import shlex
import signal

import pytest

from lab import wait_for
from lab.autopilot import forbid_promotion, let_promote, names, server_tool, wait_non_voter
from lab.outcomes import findings_by_name, holder, unchanged

pytestmark = pytest.mark.slow

CLEANING = {"autopilot": {"cleanup_dead_servers": True}}


def test_a_server_that_came_back_as_a_non_voter_does_not_count(make_cluster):
    consul = make_cluster("consul", config=CLEANING)
    a, b = consul.followers()
    a.kill()
    wait_for(lambda: a.name not in names(consul), "autopilot to remove it")
    forbid_promotion(consul)
    a.start()
    wait_non_voter(consul, a)
    with unchanged(consul):
        b.bowout("drain").expect(3, f"{a.name}: not a voter")

    resume = a.start_bowout("resume")
    let_promote(consul, a)
    resume.wait().expect(0, "caught-up voter")
    b.bowout("drain").expect(0)


def test_status_and_check_tell_of_a_cluster_that_has_silently_shrunk(make_cluster):
    consul = make_cluster("consul", size=5, config=CLEANING)
    member, lost = consul.followers()[:2]
    before = findings_by_name(member.bowout("check", "--json").expect(0))
    assert before["autopilot"]["level"] == "warn" and "shrunk" not in before

    lost.kill()
    wait_for(lambda: lost.name not in names(consul), "autopilot to remove it")
    member.bowout("status").expect(0, "shrunk from 5 voters to 4", lost.name, "-min-quorum=5")
    shrunk = findings_by_name(member.bowout("check", "--json"))["shrunk"]
    assert shrunk["level"] == "warn" and lost.name in shrunk["detail"]
    with unchanged(consul):
        member.bowout("drain", "--expect-voters", "5").expect(3, "shrunk")

    server_tool(member, *shlex.split(shrunk["fix"].splitlines()[-1])[1:])
    assert findings_by_name(member.bowout("check", "--json"))["autopilot"]["level"] == "ok"


def test_all_stopped_together_come_back_whole(make_cluster):
    consul = make_cluster("consul", start=False, config=CLEANING)
    options = ["--wait", "2s", "--timeout", "5s"]
    daemons = [m.start_under_bowout(*options) for m in consul]
    consul.wait_healthy().put("precious", "data")
    members = consul.members()
    for daemon in daemons:
        daemon.signal(signal.SIGTERM)
    for daemon in daemons:
        daemon.wait().expect(0)

    for member in consul:
        member.start_under_bowout(*options)
    consul.wait_healthy()
    assert (consul.members(), consul.get("precious")) == (members, "data")
    wait_for(lambda: consul.slot() is None, "the automatic resume")


def test_a_roll_goes_on_once_the_slots_holder_has_been_replaced(make_cluster):
    consul = make_cluster("consul")
    doomed, member = consul.followers()
    doomed.bowout("drain").expect(0)
    doomed.wipe()
    consul.leader().api("PUT", f"/v1/agent/force-leave/{doomed.name}", timeout=30)
    wait_for(lambda: doomed.name not in names(consul), "it to be removed")
    with unchanged(consul):
        member.bowout("drain").expect(3, doomed.name)

    guard = member.start_bowout("guard", "--", "true")
    consul.add_member()
    guard.wait().expect(0)
    assert "n4" in consul.voters()
    assert holder(consul) is None
