"""An etcd that has applied its own removal panics if it is asked for its status before it exits."""
import contextlib
import itertools
import re
import signal

import pytest

from lab import ETCD_KINDS, wait_for
from lab.daemon import child_pid, restart_under_run, start_daemon
from lab.daemon import ended_in_order  # noqa: F401
from lab.etcd import REMOVED_PANIC
from lab.etcd_settings import AT_ONCE

pytestmark = pytest.mark.usefixtures("ended_in_order")


@pytest.fixture
def follower(make_cluster):
    """follower(kind): of a new cluster, in which a removed member takes a second to exit."""
    return lambda kind="etcd": make_cluster(kind, config=AT_ONCE, linger=True).followers()[0]


@pytest.fixture
def just_removed(follower):
    """just_removed(prepare): a member, given to prepare(), that has then applied its removal by
    somebody other than bowout. The leader may drop it before it learns of that entry."""
    def attempt(prepare):
        member = follower()
        prepare(member)
        member.cluster.remove_member(member)
        with contextlib.suppress(AssertionError):
            wait_for(lambda: '"removed member"' in member.log(), timeout=10, every=0.005)
            return member
        return member.cluster.close()
    return lambda prepare: wait_for(lambda: attempt(prepare), "a removal to be applied", 240)


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_stop_event_that_follows_a_leave_does_not_crash_the_server(follower, kind):
    member = follower(kind)
    running = restart_under_run(member)
    assert member.bowout("leave", "--json").expect(0).json["left"]
    assert REMOVED_PANIC not in running.wait().expect(0).err
    assert member.name not in member.cluster.voters()


@pytest.mark.parametrize("command", ["status", "leave", "hook stop"])
def test_command_on_a_member_that_another_has_just_removed_does_not_crash_it(just_removed, command):
    member = just_removed(lambda member: member.bowout("resume").expect(0))  # it learns the peers
    member.bowout(command).expect(0)
    assert member.wait_exit() in (0, -signal.SIGTERM)
    assert len(member.cluster.voters()) == 2 and member.cluster.slot() is None


def test_daemon_that_watches_a_drained_member_does_not_crash_it(just_removed):
    def drain_through_a_daemon(member):
        start_daemon(member).post("/v1/drain").expect(200)
    assert just_removed(drain_through_a_daemon).wait_exit() == 0


def test_daemon_never_asks_a_drained_follower_for_its_status(follower):
    """A removal can come between any look at the member list and that call."""
    member = follower()
    start_daemon(member).post("/v1/drain").expect(200)

    def counts():
        page = member.request("GET", "/metrics")[1].decode()
        return [int(re.search(rf"^{name}.* (\d+)$", page, re.M)[1]) for name in (
            'grpc_server_started_total{grpc_method="Status"',
            'promhttp_metric_handler_requests_total{code="200"')]
    status, pages = counts()
    own = itertools.count(1)
    wait_for(lambda: counts()[1] - next(own) >= pages + 2, "two looks", 30, every=0.5)
    assert counts()[0] == status


@pytest.mark.parametrize("folder", ["", "etcd.service"], ids=["as root", "as the unit's user"])
def test_server_that_is_crashed_on_its_way_out_does_not_fail_its_wrapper(follower, folder):
    member = follower()
    running = restart_under_run(member, "--state-dir", f"/var/lib/bowout/{folder}")
    server = child_pid(running)
    member.freeze()  # the wrapper, or it might stop the server before we can crash it
    leave = member.start_bowout("leave")
    leave.wait_log("freed the slot")
    with contextlib.suppress(ProcessLookupError):
        member.host.signal(server, signal.SIGKILL)
    wait_for(lambda: member.host.process_state(server) == "Z", "the server to die")
    member.thaw()
    running.wait().expect(0, "has left the cluster")
    leave.wait().expect(0)
