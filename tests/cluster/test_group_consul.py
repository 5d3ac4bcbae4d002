"""Consul client agents in a group."""
import pytest

from lab import holds_for, wait_for
from lab.outcomes import findings

pytestmark = pytest.mark.slow
GROUP = ["--group", "web"]


@pytest.fixture(scope="module")
def site(shared_cluster):
    consul = shared_cluster("consul", 1)
    clients = [consul.add_client(), consul.add_client()]
    for client in clients:
        client.api("PUT", "/v1/agent/service/register",
                   {"Name": "web", "Check": {"TTL": "1h", "Status": "passing"}})
    return consul, clients


@pytest.fixture
def clients(site):
    consul, clients = site
    for client in clients:
        client.api("PUT", "/v1/agent/maintenance?enable=false")
        set_check(client, "pass")
        client.host.forget()
    for key in consul.keys("bowout/"):
        consul[0].delete(key)
    wait_for(lambda: serving(clients[0]) == {"c1", "c2"}, "both to serve")
    return clients


def set_check(client, word):
    client.api("PUT", f"/v1/agent/check/{word}/service:web")


def serving(client):
    entries = client.cluster[0].api("GET", "/v1/health/service/web?passing")
    return {entry["Node"]["Node"] for entry in entries}


def owners(client):
    status = client.bowout("status", *GROUP, "--json").expect(0).json
    return [owner["name"] for owner in status["group"]["owners"]]


def test_a_client_is_out_of_discovery_for_its_turn_and_back_once_its_checks_pass(clients):
    first, second = clients
    first.bowout("drain", *GROUP).expect(0)
    assert serving(first) == {"c2"}
    second.bowout("drain", *GROUP).expect(3, "c1 has a turn")
    assert serving(first) == {"c2"}
    set_check(first, "fail")
    resume = first.start_bowout("resume", *GROUP)
    holds_for(resume.alive, 1, "the resume to wait")
    first.bowout("resume", *GROUP, "--wait", "1s").expect(1, "its check service:web is critical")
    set_check(first, "pass")
    resume.wait().expect(0, "freed its place")
    assert serving(first) == {"c1", "c2"} and not owners(second)


def test_a_maintenance_mode_that_an_operator_had_set_stays(clients):
    first, _ = clients
    first.api("PUT", "/v1/agent/maintenance?enable=true&reason=new+disk")
    first.bowout("guard", *GROUP, "--", "true").expect(0)
    assert first.api("GET", "/v1/agent/checks")["_node_maintenance"]["Notes"] == "new disk"
    assert not owners(first)


def test_a_client_that_stops_and_starts_keeps_its_place_until_it_serves(clients):
    first, second = clients
    first.configure(group="web")
    try:
        first.bowout("hook stop", env={"MAINPID": first.pid}).expect(0, "took its place")
        assert not first.alive() and owners(second) == ["c1"]
        first.start().bowout("hook started", env={"MAINPID": first.pid}).expect(
            0, "freed its place")
        assert serving(first) == {"c1", "c2"}
    finally:
        first.configure()
    [turn] = second.bowout("history", *GROUP, "--json").expect(0).json["turns"]
    assert (turn["member"], turn["kind"], turn["result"]) == ("c1", "stop", "ok")


def test_another_program_takes_its_turn_through_the_client(clients):
    first, second = clients
    program = first.host.spawn(["sleep", "600"])
    first.bowout("hook stop", *GROUP, "--pid", program.own_pid).expect(0)
    assert program.poll() is not None and first.alive()
    assert serving(first) == {"c2"} and owners(second) == ["c1"]
    program = first.host.spawn(["sleep", "600"])
    first.bowout("hook started", *GROUP, "--pid", program.own_pid).expect(0, "freed its place")
    assert serving(first) == {"c1", "c2"}
    program.kill()


def test_without_a_group_a_client_takes_no_turn(clients):
    first, second = clients
    first.bowout("drain", *GROUP).expect(0)
    second.bowout("guard", "--", "true").expect(0, "no part in quorum")
    assert second.bowout("status", "--json").expect(0).json["group"] is None
    assert not findings(second.bowout("check", *GROUP, "--json").expect(0), level="fail")


def test_a_client_that_has_its_place_gets_its_stop_signal_while_no_server_answers(make_cluster):
    consul = make_cluster("consul", 1)
    client = consul.add_client()
    client.configure(group="web")
    client.bowout("drain").expect(0)
    consul[0].kill()
    stop = client.bowout("hook stop", "--json", env={"MAINPID": client.pid})
    assert not stop.expect(0, "by this host's own record").json["killed"]
    assert client.exit_status() == 0
