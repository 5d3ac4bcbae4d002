"""`bowout run` around real servers."""
import os
import shlex
import signal
import socket

import pytest

from lab import DownMonitor, Writers, holds_for, in_parallel, wait_for
from lab.daemon import Api, child_pid, restart_under_run
from lab.daemon import ended_in_order  # noqa: F401
from lab.outcomes import holder
from lab.terminal import Terminal

pytestmark = pytest.mark.usefixtures("ended_in_order")


def queue_behind_a_drain(cluster, *options):
    """A member under `run` whose stop event waits, since another member owns the slot."""
    member, other = cluster.followers()
    running = restart_under_run(member, *options)
    other.bowout("drain").expect(0)
    running.signal(signal.SIGTERM)
    running.wait_log(f"{other.name} owns the slot")
    return member, other, running


def test_a_stopped_leader_hands_over_and_its_next_start_frees_the_slot(shared_cluster):
    cluster = shared_cluster("etcd")
    member = cluster[0]
    running = restart_under_run(member)
    cluster.make_leader(member)
    running.signal(signal.SIGTERM)
    running.wait().expect(0, "handed leadership")
    assert not member.listening()
    assert holder(cluster) == (member.name, "stop")

    running = member.start_under_bowout()
    wait_for(lambda: holder(cluster) is None, "the automatic resume")
    assert member.joined() and len(cluster.voters()) == 3


def test_the_resume_waits_for_a_script_to_become_the_server(shared_cluster):
    cluster = shared_cluster("etcd")
    member = cluster.followers()[0]
    member.bowout("stop").expect(0)
    go = member.dir / "go"
    script = f"until [ -e {go} ]; do sleep 0.05; done; exec {shlex.join(member.command())}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(member.dir / "notify"))
        manager.setblocking(False)

        def ready():
            try:
                while manager.recv(4096) != b"READY=1":
                    pass
            except BlockingIOError:
                return False
            return True
        running = member.start_bowout("run", "--", "sh", "-c", f"unset NOTIFY_SOCKET; {script}",
                                      env={"NOTIFY_SOCKET": member.dir / "notify"})
        member.process = running.process
        child_pid(running)
        holds_for(lambda: holder(cluster) and not ready(), 0.5, "the member to count as down")
        go.touch()
        wait_for(ready, "READY=1")
    wait_for(lambda: holder(cluster) is None, "the automatic resume")


def test_a_second_signal_ends_the_wait_for_the_slot(shared_cluster):
    cluster = shared_cluster("etcd")
    member, other, running = queue_behind_a_drain(cluster)
    holds_for(member.listening, 0.5, "the server to run while it waits")
    running.signal(signal.SIGTERM)
    running.wait(30).expect(0, "warning")
    assert not member.listening()
    assert cluster.slot()["lender"]["holder"]["name"] == other.name


def test_a_stop_that_queues_goes_on_when_the_slot_is_freed(shared_cluster):
    cluster = shared_cluster("etcd")
    member, other, running = queue_behind_a_drain(cluster)
    other.bowout("resume").expect(0)
    running.wait().expect(0)
    assert holder(cluster) == (member.name, "stop")


def test_a_server_that_dies_while_its_stop_queues_has_crashed(shared_cluster):
    _, _, running = queue_behind_a_drain(shared_cluster("etcd"))
    running.host.signal(child_pid(running), signal.SIGKILL)
    running.wait(30).expect(137, "before bowout had asked")


def test_ctrl_c_reaches_the_server_only_after_the_drain(shared_cluster):
    cluster = shared_cluster("etcd")
    member, other = cluster.followers()
    member.kill()
    with Terminal() as terminal:
        # setsid makes the terminal its controlling one, so that the kernel sends the signal.
        running = member.start_under_bowout(wrap=["setsid", "--ctty"], start_new_session=False,
                                            **terminal.options)
        cluster.wait_healthy()
        other.bowout("drain").expect(0)
        os.write(terminal._master, b"\x03")
        wait_for(lambda: f"{other.name} owns the slot" in terminal.text, "the stop to queue")
        holds_for(member.joined, 0.5, "the server to be untouched")
        assert "received signal" not in terminal.text
        other.bowout("resume").expect(0)
        running.wait().expect(0)
    assert holder(cluster) == (member.name, "stop")


def test_nothing_waits_for_a_resume_that_cannot_end(shared_cluster):
    cluster = shared_cluster("etcd")
    member = cluster[0]
    for each in cluster:
        each.kill()
    running = member.start_under_bowout("--listen", f"unix:{member.dir}/api", "--timeout", "1s",
                                        "--kill-after", "1s", "--wait", "1s")
    api = Api(running)
    wait_for(member.listening, "the server to start")
    api.get("/readyz").expect(503)
    assert api.post("/v1/drain").json["outcome"] != "done"
    assert api.activity() == "starting"
    running.signal(signal.SIGTERM)
    running.wait(30).expect(0, "warning")


def test_a_leave_from_outside_is_no_failure(make_cluster):
    cluster = make_cluster("etcd")
    member = cluster.followers()[0]
    running = restart_under_run(member)
    member.bowout("leave").expect(0)
    running.wait().expect(0)
    assert member.name not in cluster.voters()


@pytest.mark.parametrize("mode", ["gateway", "grpc-proxy"])
def test_backend_none_supervises_a_proxy_and_leaves_the_cluster_alone(shared_cluster, host, mode):
    cluster = shared_cluster("etcd")
    address = (host.address, 23790)
    running = host.start_bowout("run", "--backend", "none", "--", cluster.program, mode, "start",
                                "--listen-addr", "%s:%d" % address, "--endpoints",
                                cluster[0].url.removeprefix("http://"), cwd=cluster.dir)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0
    wait_for(listens, "the proxy to listen")
    running.signal(signal.SIGTERM)
    running.wait().expect(0)
    assert not listens() and holder(cluster) is None


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_three_restarted_at_once_go_one_at_a_time(make_cluster, kind):
    cluster = make_cluster(kind, start=False)
    runs = {m: m.start_under_bowout("--listen", f"{m.address}:0") for m in cluster}
    cluster.wait_healthy()
    for running in runs.values():
        Api(running).wait_activity("idle")

    def restart(member):
        runs[member].signal(signal.SIGTERM)
        result = runs[member].wait().expect(0)
        member.start_under_bowout()
        return result
    with Writers(cluster) as writers, DownMonitor(cluster) as monitor:
        results = in_parallel(restart, cluster)
        cluster.wait_healthy()
        wait_for(lambda: holder(cluster) is None, "the last resume")
    assert sorted(monitor.order) == ["n1", "n2", "n3"]
    assert not writers.lost()
    assert all("took the slot" in result.err for result in results)
