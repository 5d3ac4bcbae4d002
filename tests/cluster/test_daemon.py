"""`bowout daemon` beside a real server. tests/init has it as a unit of real systemd."""
import contextlib
import signal

import pytest

from lab import ServerError, holds_for, wait_for
from lab.daemon import Api, samples, start_daemon
from lab.daemon import ended_in_order  # noqa: F401
from lab.outcomes import holder, unchanged

pytestmark = pytest.mark.usefixtures("ended_in_order")


def test_stopping_the_daemon_alone_changes_nothing(shared_cluster):
    cluster = shared_cluster("etcd")
    with unchanged(cluster):
        api = start_daemon(cluster.leader())
        api.running.signal(signal.SIGHUP)
        api.get("/readyz").expect(200)
        api.running.signal(signal.SIGTERM)
        api.running.wait().expect(0, "without a drain")


def options_for(member, naming):
    return {"nothing": [], "pid": ["--pid", member.pid], "pidfile": ["--pidfile", member.pidfile],
            "endpoint": ["--backend", "etcd", "--endpoint", member.url]}[naming]


@pytest.mark.parametrize("naming", ["nothing", "pid", "endpoint"])
def test_at_a_reboot_it_drains_and_never_signals(shared_cluster, naming):
    cluster = shared_cluster("etcd")
    member = cluster.leader()
    # System V init says so in the environment.
    running = start_daemon(member, *options_for(member, naming), env={"RUNLEVEL": "6"}).running
    running.signal(signal.SIGTERM)
    running.wait().expect(0, "handed leadership")
    assert member.joined() and cluster.leader() is not member
    assert holder(cluster) == (member.name, "stop")


@pytest.mark.parametrize("naming", ["nothing", "pid", "pidfile", "endpoint"])
def test_it_resumes_at_each_start_of_the_server(shared_cluster, naming):
    cluster = shared_cluster("etcd")
    member = cluster.followers()[0]
    api = start_daemon(member, *options_for(member, naming))
    for _ in range(2):
        member.bowout("stop").expect(0)
        assert holder(cluster) == (member.name, "stop")
        api.get("/readyz").expect(503)
        member.start()
        wait_for(lambda: holder(cluster) is None, "the automatic resume")
        wait_for(lambda: api.get("/readyz").status == 200, "the member to be ready")


def test_it_may_start_before_its_server(shared_cluster):
    cluster = shared_cluster("etcd")
    member = cluster.followers()[0]
    member.bowout("stop").expect(0)
    api = Api(member.start_bowout("daemon", "--listen", f"{member.address}:0"))
    api.get("/healthz").expect(200)
    api.get("/readyz").expect(503)
    assert api.metrics()["bowout_server_up"] == 0
    member.start()
    wait_for(lambda: holder(cluster) is None, "the automatic resume")


def test_a_drain_outlasts_restarts_of_the_daemon_and_the_server(shared_cluster):
    cluster = shared_cluster("etcd")
    member = cluster.followers()[0]
    member.bowout("drain").expect(0)
    member.restart()
    api = start_daemon(member)
    assert holder(cluster) == (member.name, "drain")
    api.get("/readyz").expect(503, "drained")


def test_leadership_that_returns_to_a_drained_member_is_moved_off_again(shared_cluster):
    cluster = shared_cluster("etcd")
    member = cluster.leader()
    api = start_daemon(member)
    member.bowout("drain").expect(0)
    for times in 1, 2:
        # etcd looks only each 100 ms, so it may miss a reign that the daemon has ended.
        with contextlib.suppress(ServerError):
            cluster.leader().transfer_to(member)
        wait_for(lambda: api.running.err.count("handed leadership") == times, "a hand-over")
        assert cluster.leader() is not member
    assert holder(cluster) == (member.name, "drain")

    member.bowout("resume").expect(0)
    cluster.make_leader(member)
    holds_for(lambda: cluster.leader() is member, 1.5, "a resumed member to go on leading")


def test_the_textfile_follows_the_daemons_work(shared_cluster, tmp_path):
    cluster = shared_cluster("etcd")
    member, path = cluster.leader(), tmp_path / "bowout.prom"
    api = start_daemon(member, "--textfile", path)

    def shows(name, label=""):
        series = f'{name}{{endpoint="{member.url}"{label}}}'
        return path.exists() and samples(path.read_text()).get(series) == 1
    wait_for(lambda: shows("bowout_role", ',role="leader"'), "the role in the file")
    api.post("/v1/drain").expect(200)
    wait_for(lambda: shows("bowout_drained") and shows("bowout_slot_held"), "the drain in the file")
    assert path.stat().st_mode & 0o777 == 0o644
