"""Leaving a Consul cluster, or staying in it: `leave`, the policies, and client agents."""
import signal

import pytest

from lab import Writers, in_parallel, wait_for
from lab.autopilot import add_non_voter, let_promote, names
from lab.outcomes import holder, unchanged

pytestmark = pytest.mark.slow

# Consul waits for its farewell to be gossiped, which is quicker like this.
QUICK = {"gossip_lan": {"gossip_interval": "50ms"}}


def assert_ports_free(member):
    for port in (member.port, member.rpc_port, member.serf_port):
        member.host.listen(member.address, port).close()


def test_leave_on_all_three_at_once_removes_exactly_one(make_cluster):
    consul = make_cluster("consul", config=QUICK)
    with Writers(consul) as writers:
        results = in_parallel(lambda m: m.bowout("leave", "--json", "--wait", "1m"), consul)
        writers.wait_progress()
    assert sorted(result.code for result in results) == [0, 3, 3]
    gone, = [m for m, result in zip(consul, results) if result.json["left"]]
    assert consul.up() == consul.others(gone)
    assert names(consul) == [m.name for m in consul.others(gone)]
    assert consul.slot() is None
    assert not writers.lost()
    with unchanged(consul):
        gone.bowout("leave").expect(0, "already removed")


def test_old_servers_leave_only_once_their_replacements_vote(make_cluster):
    consul = make_cluster("consul", config=QUICK)
    new = add_non_voter(consul)
    leader = consul.leader()
    with unchanged(consul):
        refused = leader.bowout("leave", "--min-voters", "3", "--json").expect(3, "replacement")
    assert refused.json["code"] == "min-voters"

    let_promote(consul, new)
    leader.bowout("leave", "--min-voters", "3").expect(0, "freed the slot")
    assert leader.exit_status() == 0
    assert consul.voters() == [m.name for m in consul.others(leader)]
    assert consul.slot() is None


def test_policy_leave_returns_only_when_a_restart_finds_its_ports_free(make_cluster):
    consul = make_cluster("consul", config=QUICK)
    member = consul.followers()[0]
    assert member.bowout("stop", "--policy", "leave", "--json").expect(0).json["left"]
    assert_ports_free(member)
    assert member.name not in names(consul)
    assert holder(consul) == (member.name, "stop")
    member.start()
    member.bowout("resume").expect(0)
    assert consul.voters() == ["n1", "n2", "n3"]
    assert consul.slot() is None


def test_with_leave_on_terminate_keep_stays_and_auto_leaves(make_cluster):
    consul = make_cluster("consul", config={**QUICK, "leave_on_terminate": True})
    member = consul.followers()[0]
    kept = member.bowout("stop", "--policy", "keep", "--json").expect(0).json
    assert not (kept["left"] or kept["killed"] or member.alive())
    assert "signal=interrupt" in member.log()

    member.config = {"skip_leave_on_interrupt": False}
    consul.start()
    kept = member.bowout("stop", "--policy", "keep", "--json").expect(0, "killing it to stay").json
    assert kept["killed"] and member.exit_status() == -signal.SIGKILL
    assert consul.voters() == ["n1", "n2", "n3"]

    consul.start().wait_autopilot()
    assert member.bowout("stop", "--json").expect(0).json["left"]
    assert member.exit_status() == 0
    assert member.name not in names(consul)


def test_client_agents_leave_unless_told_to_stay_and_need_no_slot(make_cluster):
    consul = make_cluster("consul", size=1, config=QUICK)
    server = consul[0]
    by_signal, staying = consul.add_client(), consul.add_client()
    by_call = consul.add_client({"leave_on_terminate": False, "skip_leave_on_interrupt": True})
    consul.write_slot("held by somebody")
    status = staying.bowout("status", "--json").expect(0).json
    assert (status["self"], status["leader"], status["safe_to_stop"]) == (staying.name, "n1", True)

    def stop(job):
        client, *options = job
        result = client.bowout("stop", "--json", *options).expect(0)
        assert_ports_free(client)
        return result.json["left"]

    jobs = [[by_signal], [by_call, "--policy", "leave"], [staying, "--policy", "keep"]]
    assert in_parallel(stop, jobs) == [True, True, False]
    expected = {"n1": "alive", by_signal.name: "left", by_call.name: "left", staying.name: "failed"}
    wait_for(lambda: server.gossip() == expected, f"gossip to say {expected}")
    assert consul.slot_text() == "held by somebody"
