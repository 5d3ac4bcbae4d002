"""A server that is too busy to answer, on a host that knows none of its peers."""
import contextlib
import socket

import pytest

from lab import KINDS
from lab.doubt import Restart, assert_go_one_at_a_time, assert_keep_waiting
from lab.outcomes import holder

pytestmark = pytest.mark.slow

STALL = 8  # longer than one call may take
PATIENT = "--timeout=60s", "--kill-after=1s"
SILENCE = 10
CONNECTIONS = 20


@contextlib.contextmanager
def connections_used_up(member):
    """Other clients on its own host have more connections open than the server allows one host."""
    def connect():
        return socket.create_connection((member.address, member.port), 30)

    with contextlib.ExitStack() as stack:
        for _ in range(CONNECTIONS + 5):
            stack.enter_context(member.host.call(connect))
        yield


@pytest.mark.parametrize("kind", KINDS)
def test_stalled_server_keeps_running_and_then_awaits_its_turn(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member, owner = cluster.followers()
    owner.bowout("drain").expect(0)
    member.freeze()
    restart = Restart(member, *PATIENT)
    assert_keep_waiting(restart, seconds=STALL)
    restart.wait_cause("answer|timed out|timeout")
    member.thaw()
    restart.wait_cause(owner.name)
    assert holder(cluster) == (owner.name, "drain")
    owner.bowout("resume").expect(0)
    restart.assert_goes_in_turn()


def test_servers_that_all_stall_at_their_restart_go_one_at_a_time(shared_cluster):
    cluster = shared_cluster("etcd")
    for member in cluster:
        member.freeze()
    restarts = [Restart(member, *PATIENT) for member in cluster]
    assert_keep_waiting(*restarts, seconds=STALL)
    for member in cluster:
        member.thaw()
    assert_go_one_at_a_time(restarts)


@pytest.mark.parametrize("kind, wait, timeout", [("etcd", SILENCE, 3), ("consul", 1, SILENCE),
                                                 ("nomad", SILENCE, 3)])
def test_server_that_answers_on_no_port_goes_after_the_longer_of_wait_and_timeout(
        shared_cluster, kind, wait, timeout):
    cluster = shared_cluster(kind)
    member = cluster.followers()[0]
    member.freeze()
    restart = Restart(member, f"--wait={wait}s", f"--timeout={timeout}s", "--kill-after=1s")
    result = restart.wait_stopped(60)
    assert result.seconds >= SILENCE
    assert "slot" in result.json["skipped"] and holder(cluster) is None


@pytest.mark.parametrize("kind", ["consul", "nomad"])
def test_restarts_wait_while_clients_have_used_up_every_servers_connections(make_cluster, kind):
    cluster = make_cluster(kind, config={"limits": {"http_max_conns_per_client": CONNECTIONS}})
    with contextlib.ExitStack() as stack:
        for member in cluster:
            stack.enter_context(connections_used_up(member))
        restarts = [Restart(member) for member in cluster]
        for restart in restarts:
            restart.wait_cause("429|too many|connection|reset|closed|empty")
        assert_keep_waiting(*restarts)
        assert holder(cluster) is None
    assert_go_one_at_a_time(restarts)
