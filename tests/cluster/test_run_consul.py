"""`bowout run` around Consul, which answers every stop signal with status 1."""
import signal

import pytest

from lab import wait_for
from lab.daemon import child_pid, restart_under_run
from lab.daemon import ended_in_order  # noqa: F401
from lab.outcomes import holder

pytestmark = pytest.mark.usefixtures("ended_in_order")


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_consul_stopped_on_request_exits_0_and_stays_a_member(shared_cluster, name):
    cluster = shared_cluster("consul")
    member = cluster.followers()[0]
    running = restart_under_run(member)
    cluster.wait_autopilot()
    running.signal(getattr(signal, name))
    running.wait().expect(0, "quorum holds", "membership kept")
    assert member.name in cluster.voters()
    assert holder(cluster) == (member.name, "stop")


def test_consul_that_exits_1_unasked_fails(shared_cluster):
    member = shared_cluster("consul").followers()[0]
    running = restart_under_run(member)
    # The very exit that a requested stop hides.
    member.host.signal(child_pid(running), signal.SIGTERM)
    running.wait().expect(1, "by itself")
    member.start_bowout("run", "--", *member.command(), "-no-such-flag").wait().expect(1)


@pytest.mark.parametrize("named", [False, True], ids=["no-option", "wrappers-pid"])
def test_stop_has_the_wrapper_kill_a_server_that_any_signal_would_make_leave(make_cluster, named):
    cluster = make_cluster("consul", 1)
    client = cluster.add_client(start=False)
    running = client.start_under_bowout()
    wait_for(lambda: cluster[0].gossip().get(client.name) == "alive", "the client to join")
    running.wait_log("is in service")
    options = ["--pid", running.pid] if named else []
    assert client.bowout("stop", "--policy", "keep", "--json", *options).expect(0).json["killed"]
    running.wait().expect(0, "has prepared this stop")
    wait_for(lambda: cluster[0].gossip()[client.name] != "alive", "the server to miss it")
    assert cluster[0].gossip()[client.name] == "failed"


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_consul_client_ends_as_left(make_cluster, name):
    cluster = make_cluster("consul", 1)
    client = cluster.add_client(start=False)
    running = client.start_under_bowout()
    wait_for(lambda: cluster[0].gossip().get(client.name) == "alive", "the client to join")
    running.wait_log("is in service")
    running.signal(getattr(signal, name))
    running.wait().expect(0)
    wait_for(lambda: cluster[0].gossip()[client.name] == "left", "the server to see it as left")


def test_crash_of_a_later_start_is_not_excused_by_an_earlier_leave(make_cluster):
    cluster = make_cluster("consul")
    member = cluster.followers()[0]
    member.bowout("leave").expect(0)
    for other in cluster.others(member):
        other.kill()  # so that it cannot join again
    running = member.start_under_bowout("-v")
    running.wait_log("identify: ok")
    member.host.signal(child_pid(running), signal.SIGKILL)
    running.wait().expect(137, "by itself")
