"""The harness itself: its witnesses must be able to fail, or the other tests prove nothing."""
import subprocess
import threading

import pytest

from lab import (CLOSE, ETCD_KINDS, KINDS, DownMonitor, Proxy, Reply, ServerError, Writers,
                 holds_for, wait_for)
from lab.turns import turn

pytestmark = pytest.mark.no_product


@pytest.mark.parametrize("kind", KINDS)
def test_witnesses_see_a_lost_write_and_two_members_down(make_cluster, kind):
    cluster = make_cluster(kind, tls=True, auth=True)
    first, second = cluster.followers()
    with Writers(cluster) as writers, DownMonitor(cluster) as monitor:
        subprocess.run(first.restart_command(), check=True)
        cluster.wait_healthy()
    assert monitor.order == [first.name]
    assert not writers.lost()

    key = next(iter(writers.acknowledged))
    cluster.ask(lambda member: member.delete(key))
    assert writers.lost() == {key}

    with pytest.raises(AssertionError, match="down at the same time"), DownMonitor(cluster):
        first.kill()
        second.kill()


def test_proxy_passes_spoils_and_loses_grpc(make_cluster):
    member = make_cluster("etcd", 1)[0]

    def handler(request):
        if b"refused" in request.body:
            return Reply.grpc(code=7, text="the proxy says no")
        if b"lost" in request.body:
            request.forward()
            return CLOSE
        return None

    with Proxy(member, handler) as proxy:
        def put(key):
            return subprocess.run(member.etcdctl_command("put", key, "1", endpoints=proxy.url),
                                  capture_output=True, text=True, check=False)
        assert put("passed").returncode == 0
        assert "the proxy says no" in put("refused").stderr
        assert put("lost").returncode != 0
    assert [member.get(key) for key in ("passed", "refused", "lost")] == ["1", None, "1"]


def test_a_third_waits_for_one_of_two_turns(tmp_path):
    for name in "queue", "turn-1", "turn-2":
        (tmp_path / name).touch()
    entered = threading.Event()

    def third():
        with turn(tmp_path):
            entered.set()
    with turn(tmp_path):
        with turn(tmp_path):
            threading.Thread(target=third, daemon=True).start()
            holds_for(lambda: not entered.is_set(), 0.5, "the third to wait")
        wait_for(entered.is_set, "the third to get its turn")


def test_wait_for_names_what_it_last_saw():
    def never():
        raise ServerError("connection refused")
    with pytest.raises(AssertionError, match="a miracle.*connection refused"):
        wait_for(never, "a miracle", timeout=0.1)


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_a_busy_etcd_votes_and_keeps_its_clients_waiting(make_cluster, kind):
    cluster = make_cluster(kind)
    leader, (busy, other) = cluster.leader(), cluster.followers()
    other.kill()
    with busy.busy():
        leader.put("written", "with its vote", timeout=60)
        with pytest.raises(ServerError, match="timed out"):
            busy.status(timeout=1)
    assert busy.get("written") == "with its vote"
