"""Nomad has no leave call: a server leaves by a signal, or is stopped and then removed."""
import pytest

from lab import wait_for
from lab.autopilot import names, title
from lab.outcomes import unchanged

pytestmark = pytest.mark.slow


def test_of_six_servers_a_third_stop_is_refused_but_three_leaves_succeed(make_cluster):
    nomad = make_cluster("nomad", size=6)
    leader = nomad.leader()
    going = [*nomad.followers()[:2], leader]
    for member in going[:2]:
        member.bowout("stop").expect(0)
        leader.bowout("unlock").expect(0)
    with unchanged(nomad):
        leader.bowout("stop").expect(3, "only 3 of the 4 voters", *map(title, going[:2]))

    nomad.start()
    for member in going:
        assert member.bowout("leave", "--json").expect(0).json["left"]
        assert not member.alive()
        assert nomad.slot() is None
    assert names(nomad) == nomad.voters() == [m.name for m in nomad.others(*going)]

    # The leader adds back any server that gossip still takes for alive.
    wait_for(lambda: all(nomad.leader().gossip()[m.name] in ("leaving", "left") for m in going),
             "gossip to give them up")
    with unchanged(nomad):
        leader.bowout("leave").expect(0, "already removed")


def test_a_server_that_is_set_to_leave_does_so_by_signal_after_the_hand_over(make_cluster):
    nomad = make_cluster("nomad", config={"leave_on_interrupt": True})
    leader, term = nomad.leader(), nomad.term()
    result = leader.bowout("leave", "--json").expect(0).json
    assert (result["handoff"], result["left"], leader.exit_status()) == ("done", True, 0)
    assert names(nomad) == [m.name for m in nomad.others(leader)]
    assert (nomad.term(), nomad.slot()) == (term + 1, None)


def test_with_the_api_closed_to_peers_a_leave_needs_their_addresses(make_cluster):
    nomad = make_cluster("nomad", start=False)
    member, peer = nomad[0], nomad[1]
    member.config = {"addresses": {"http": "127.0.0.1"}, "advertise": {"http": "127.0.0.1"}}
    for each in nomad:
        each.start()
    wait_for(lambda: peer.autopilot()["FailureTolerance"] == 1, "a healthy cluster")

    member.bowout("leave").expect(3, "--peers")
    assert member.alive() and len(peer.members()) == 3
    member.bowout("leave", "--peers", peer.url).expect(0, "freed the slot")
    assert names(nomad) == ["n2", "n3"]
