"""Stopping and rolling Nomad servers, with membership kept."""
import pytest

from lab import Proxy, Reply, Writers
from lab.autopilot import server_tool, title
from lab.outcomes import holder, unchanged

pytestmark = pytest.mark.slow


@pytest.fixture
def nomad(shared_cluster):
    return shared_cluster("nomad").wait_autopilot()


def test_a_stopped_leader_hands_over_first(nomad):
    leader, successor, term = nomad.leader(), nomad.followers()[1], nomad.term()
    with Writers(nomad.followers()) as writers:
        result = leader.bowout("stop", "--json", "--to", title(successor)).expect(0).json
        writers.wait_progress()
    assert (result["handoff"], result["leader"]) == ("done", title(successor))
    assert not (leader.alive() or result["left"] or result["killed"])
    assert (nomad.leader(), nomad.term()) == (successor, term + 1)
    assert not writers.lost()
    assert holder(nomad) == (leader.name, "stop")

    successor.bowout("drain").expect(3, title(leader))
    leader.start()
    leader.bowout("resume").expect(0)
    assert nomad.keys("bowout") == {"bowout/slot-history", "bowout/slot-members"}


@pytest.mark.parametrize("mishap", ["kill", "freeze"])
def test_a_stop_is_refused_while_nomad_still_calls_a_dead_peer_healthy(nomad, mishap):
    leader, peer = nomad.leader(), nomad.followers()[0]
    getattr(peer, mishap)()
    assert leader.autopilot()["FailureTolerance"] == 1
    with unchanged(nomad):
        result = leader.bowout("stop", "--json").expect(3, title(peer))
    assert result.json["code"] == "no-quorum"


def test_status_does_not_take_nomads_word_for_a_dead_peer(nomad):
    leader, peer = nomad.leader(), nomad.followers()[0]
    peer.kill()
    status = leader.bowout("status", "--json").expect(0).json
    assert (status["self"], status["leader"]) == (title(leader), title(leader))
    assert [m["name"] for m in status["members"] if not m["healthy"]] == [title(peer)]
    assert not status["safe_to_stop"]


def test_a_variable_of_another_shape_counts_as_held(nomad):
    nomad.leader().api("PUT", "/v1/var/bowout/slot", {"Items": {"owner": "a script"}})
    with unchanged(nomad):
        nomad[0].bowout("drain").expect(3, "unlock")
    nomad[0].bowout("unlock").expect(0)
    assert nomad.slot_text() is None


def test_a_snapshot_is_restored_by_nomad_itself(nomad, make_cluster, tmp_path):
    member, file = nomad.followers()[0], tmp_path / "backup.snap"
    nomad.put("precious", "before")
    member.bowout("drain", "--snapshot", file).expect(0, "verified")
    nomad.put("precious", "after")
    # A restore fails if the leader's lease of 500 ms lapses. A lone server needs no lease.
    restored = make_cluster("nomad", 1)
    server_tool(restored[0], "operator", "snapshot", "restore", file)
    assert restored.get("precious") == "before"


@pytest.mark.parametrize("command", ["drain", "leave"])
def test_a_client_is_refused_and_pointed_to_node_drain(host, command):
    """A stand-in: a real client would probe this host and its cloud's metadata service."""
    agent = {"config": {"NodeName": "worker", "Region": "global", "Version": {"Version": "1.11.3"},
                        "Server": {"Enabled": False}, "Client": {"Enabled": True}},
             "member": {"Name": "", "Addr": None, "Tags": None, "Status": "none"},
             "stats": {"client": {"node_id": "8b6e4f0a-1c90-427c-85d3-aca299c41237"}}}
    with Proxy(None, lambda request: Reply(200, agent)) as client:
        host.bowout(command, "--backend", "nomad",
                    "--endpoint", client.url).expect(3, "nomad node drain")
    assert {request.method for request in client.requests} == {"GET"}
