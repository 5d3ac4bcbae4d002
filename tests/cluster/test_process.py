"""Which process is signalled, and commands that must change nothing."""
import re
import signal
import threading

import pytest

from lab import HANG, Proxy, wait_for
from lab.outcomes import holder, unchanged
from lab.programs import is_running

STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("etcd")


@pytest.fixture
def bystander():
    """bystander(member): the pid of another process on its host."""
    started = []

    def start(member):
        started.append(member.host.spawn(["sleep", "600"]))
        return started[-1].own_pid
    yield start
    survived = all(map(is_running, started))
    for process in started:
        process.kill()
    assert survived, "bowout signalled a process that is not the server"


@pytest.mark.parametrize("force", [[], ["--force"]], ids=["plain", "forced"])
@pytest.mark.parametrize("named", [False, True], ids=["alone", "with-endpoint"])
def test_pid_of_another_process_signals_nobody(cluster, bystander, force, named):
    member = cluster.leader()
    pid = bystander(member)
    member.pidfile.write_text(f"{pid}\n")
    with unchanged(cluster):
        for option in ("--pidfile", member.pidfile), ("--pid", pid):
            result = member.bowout("stop", *option, *force, endpoint=named and member.url)
            assert result.code in (2, 3) and re.search(rf"\b{pid}\b", result.err), result
    assert member.pidfile.exists()


def test_pid_of_another_member_on_the_host_signals_nobody(make_cluster, host):
    cluster = make_cluster("etcd", hosts=[host, host])
    member, peer, _ = cluster
    with unchanged(cluster):
        for force in [], ["--force"]:
            result = member.bowout("stop", "--pid", peer.pid, *force, endpoint=member.url)
            assert result.code in (2, 3) and re.search(rf"\b{peer.pid}\b", result.err), result


def test_pid_reused_after_the_server_died_signals_nobody(cluster, bystander):
    member = cluster.followers()[0]
    member.bowout("drain").expect(0)
    member.bowout("resume").expect(0)  # bowout now remembers the member and its peers
    member.kill()
    pid = bystander(member)
    member.pidfile.write_text(f"{pid}\n")
    for force in ([], ["--force"]):
        member.bowout("stop", "--pidfile", member.pidfile, "--timeout=2s", *force)
        assert member.host.process_state(pid) == "S"
    assert cluster.slot() is None


def test_dead_pid_while_the_server_runs_is_not_success(cluster):
    member = cluster.leader()
    gone = member.host.spawn(["true"])
    gone.wait()
    with unchanged(cluster):
        result = member.bowout("stop", "--pid", gone.own_pid)
        assert result.code in (2, 3) and re.search(rf"\b{gone.own_pid}\b", result.err), result


@pytest.mark.parametrize("text", ["", "twelve\n", "0\n", "-1\n", f"{2**32 - 1}\n", "\0" * 9000])
def test_unreadable_pidfile_is_named(cluster, tmp_path, text):
    pidfile = tmp_path / "server.pid"
    pidfile.write_text(text)
    with unchanged(cluster):
        result = cluster.leader().bowout("stop", "--pidfile", pidfile)
        assert result.code in (2, 3) and str(pidfile) in result.err, result


@pytest.mark.parametrize("encoding", ["ascii", "utf-16"])
def test_stop_removes_the_pidfile_and_a_repeat_is_success(cluster, encoding):
    member = cluster.followers()[0]
    member.pidfile.write_text(f"{member.pid}\n", encoding)
    member.bowout("stop", "--pidfile", member.pidfile).expect(0)
    assert not member.alive() and not member.pidfile.exists()
    assert holder(cluster) == (member.name, "stop")
    with unchanged(cluster):
        for how in ([], ["--pidfile", member.pidfile], ["--pid", member.pid]):
            report = member.bowout("stop", "--json", *how).expect(0, "already stopped").json
            assert (report["outcome"], report["changed"]) == ("done", False)


def test_stop_after_a_crash_is_success(cluster):
    member = cluster.followers()[0]
    member.bowout("resume").expect(0)  # so that its host knows of it
    member.kill()
    with unchanged(cluster):
        member.bowout("stop").expect(0, "already stopped")


def test_hung_server_is_stopped_without_the_slot(cluster):
    member = cluster.followers()[0]
    member.bowout("drain").expect(0)
    member.bowout("resume").expect(0)
    member.freeze()
    report = member.bowout("stop", "--json", "--timeout=4s", "--kill-after=500ms").expect(0).json
    assert not member.alive() and "slot" in report["skipped"]
    assert cluster.slot() is None


@pytest.mark.parametrize("command", ["drain", "drain --cluster", "stop", "leave"])
def test_dry_run_changes_nothing(cluster, command):
    leader = cluster.leader()
    revision = leader.status()["header"]["revision"]
    with unchanged(cluster):
        report = leader.bowout(command, "--dry-run", "--json").expect(0, "would").json
    assert report["changed"] is False
    assert leader.status()["header"]["revision"] == revision


def test_dry_run_of_guard_does_not_run_the_command(cluster, tmp_path):
    with unchanged(cluster):
        cluster.leader().bowout("guard", "--dry-run", "--", "touch", tmp_path / "ran").expect(0)
    assert not (tmp_path / "ran").exists()


def test_dry_run_refuses_what_the_real_command_would(cluster):
    member, dead = cluster.followers()
    dead.kill()
    with unchanged(cluster):
        member.bowout("stop", "--dry-run").expect(3, dead.name)


@pytest.mark.parametrize("command", ["resume", "unlock"])
def test_dry_run_does_not_free_the_slot(cluster, command):
    cluster[0].bowout("drain").expect(0)
    with unchanged(cluster):
        cluster[0].bowout(command, "--dry-run").expect(0)


def test_unlock_frees_the_slot_and_says_whose_it_was(cluster):
    first, second = cluster.followers()
    first.bowout("drain", "--reason", "new disk").expect(0)
    assert second.bowout("unlock", "--json").expect(0, first.name, "new disk").json["changed"]
    assert cluster.slot() is None
    assert not second.bowout("unlock", "--json").expect(0).json["changed"]


@pytest.mark.parametrize("number", STOP_SIGNALS, ids=lambda n: n.name)
def test_interrupt_in_the_queue_leaves_the_slot_to_its_holder(cluster, number):
    first, second = cluster.followers()
    first.bowout("drain").expect(0)
    with unchanged(cluster):
        waiting = second.start_bowout("stop", "--wait=2m", "--json")
        waiting.wait_log("waiting")
        waiting.signal(number)
        report = waiting.wait(10).expect(1, "interrupted").json
    assert (report["outcome"], report["changed"]) == ("failed", False)


@pytest.mark.parametrize("command", ["drain", "stop", "leave"])
@pytest.mark.parametrize("number", STOP_SIGNALS[:2], ids=lambda n: n.name)
def test_interrupt_during_the_proof_gives_the_slot_back(cluster, command, number):
    member, frozen = cluster.followers()
    frozen.freeze()
    with unchanged(cluster):
        proving = member.start_bowout(command)
        proving.wait_log("took the slot")
        proving.signal(number)
        proving.wait(20).expect(1, "interrupted")


def test_interrupt_while_the_slot_is_being_written_gives_it_back(cluster):
    member, written = cluster.followers()[0], threading.Event()

    def withhold_the_reply(request):
        reply = request.forward()
        if written.is_set() or cluster.slot() is None:
            return reply
        written.set()
        return HANG

    with Proxy(member, withhold_the_reply) as proxy, unchanged(cluster):
        draining = member.start_bowout("drain", endpoint=proxy.url)
        wait_for(written.is_set, "the slot to be written", every=0.005)
        draining.signal(signal.SIGINT)
        draining.wait(25).expect(1, "interrupted")


def test_killed_command_can_be_repeated(cluster):
    member, frozen = cluster.followers()
    frozen.freeze()
    proving = member.start_bowout("stop")
    proving.wait_log("took the slot")
    proving.kill()
    frozen.thaw()
    cluster.wait_healthy()
    member.bowout("stop").expect(0)
    assert not member.alive() and holder(cluster) == (member.name, "stop")


def test_state_folder_that_cannot_be_written_does_not_prevent_a_stop(cluster):
    member = cluster.followers()[0]
    member.state_dir.write_text("a file, not a folder")
    try:
        member.bowout("stop").expect(0)
    finally:
        member.state_dir.unlink()
    assert not member.alive()
