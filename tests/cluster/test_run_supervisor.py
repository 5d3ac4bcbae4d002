"""`bowout run` as a supervisor, with no cluster."""
import fcntl
import os
import signal
import socket
import sys

import pytest

from lab import holds_for, need_program, wait_for
from lab.daemon import Api, child_pid, stand_in
from lab.daemon import ended_in_order  # noqa: F401
from lab.programs import children_of

pytestmark = pytest.mark.usefixtures("ended_in_order")


@pytest.fixture
def run(host):
    def start(*words, **keywords):
        return host.start_bowout("run", "--backend", "none", *words, **keywords)
    return start


@pytest.fixture
def run_stand_in(run):
    def start(*options, **behaviour):
        running = run(*options, "--", *stand_in(**behaviour))
        running.wait_log("child is ready")
        return running
    return start


def is_gone(host, pid):
    return host.process_state(pid) in (None, "Z")


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 1", 1), ("exit 42", 42), ("kill -KILL $$", 137), ("kill -TERM $$", 143)])
def test_an_exit_that_nobody_asked_for_keeps_its_status(run, script, status):
    run("--", "sh", "-c", script).wait().expect(status, "by itself")


@pytest.mark.parametrize("sent, received", [
    ("SIGTERM", "SIGTERM"), ("SIGINT", "SIGINT"), ("SIGQUIT", "SIGTERM")])
def test_a_requested_stop_passes_the_signal_on_once_and_exits_0(run_stand_in, sent, received):
    running = run_stand_in(status=1)
    running.signal(getattr(signal, sent))
    result = running.wait().expect(0, f"child got {received}")
    assert result.err.count("child got") == 1


def test_stop_signal_overrides_the_signal_that_came(run_stand_in):
    running = run_stand_in("--stop-signal", "INT")
    running.signal(signal.SIGTERM)
    running.wait().expect(0, "child got SIGINT")


def test_a_server_that_ignores_the_signal_is_killed_with_a_warning(host, run_stand_in):
    running = run_stand_in("--kill-after", "300ms", exits_on="")
    pid = child_pid(running)
    running.signal(signal.SIGTERM)
    running.wait().expect(0, "child got SIGTERM", "warning", "killing")
    assert is_gone(host, pid)


def test_reload_and_user_signals_reach_the_server_and_stop_nothing(run_stand_in):
    running = run_stand_in()
    for name in "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGWINCH":
        running.signal(getattr(signal, name))
        running.wait_log(f"child got {name}")
    assert "child got SIGTERM" not in running.err
    running.signal(signal.SIGTERM)
    running.wait().expect(0)


def test_a_program_that_cannot_start_is_named(host, run, tmp_path):
    run("--", "/no/such/server").wait().expect(127, "/no/such/server")
    (tmp_path / "data").touch()
    run("--", tmp_path / "data").wait().expect(126, "permission denied")
    host.bowout("run", "--backend", "none").expect(2)


def test_the_server_gets_its_arguments_input_and_folder(run, tmp_path):
    (tmp_path / "in").write_text("from stdin\n")
    with open(tmp_path / "in") as source:
        result = run("--workdir", tmp_path, "--", "sh", "-c", 'pwd; cat; printf "[%s]" "$@"', "sh",
                     "--json", "a b", "", "$HOME", "--", stdin=source).wait().expect(0)
    assert result.out == f"{tmp_path}\nfrom stdin\n[--json][a b][][$HOME][--]"


def test_the_server_inherits_no_blocked_signal_and_no_descriptor(run, tmp_path):
    result = run("--listen", f"unix:{tmp_path}/api", "--log-file", tmp_path / "log", "--",
                 "sh", "-c", "ls /proc/$$/fd; exec grep ^Sig /proc/self/status").wait().expect(0)
    assert result.out.startswith("0\n1\n2\nSig")
    masks = dict(line.split(":\t") for line in result.out.splitlines() if ":" in line)
    assert int(masks["SigBlk"], 16) == 0
    assert not int(masks["SigIgn"], 16) & 1 << signal.SIGPIPE - 1


def test_a_stop_right_after_the_start_leaves_no_server_behind(host, run):
    for _ in range(10):
        running = run("--", "sleep", "600")
        pid = child_pid(running)
        running.signal(signal.SIGTERM)
        running.wait().expect(0)
        assert is_gone(host, pid)


def test_a_server_that_cannot_be_identified_still_starts_and_stops(host, tmp_path):
    running = host.start_bowout("run", "--backend", "etcd", "--endpoint", f"unix:{tmp_path}/nobody",
                                "--wait=1s", "--", *stand_in(status=1))
    running.wait_log("child is ready")
    running.signal(signal.SIGTERM)
    running.wait().expect(0, "warning", "child got SIGTERM")


def test_the_server_is_asked_to_stop_if_bowout_is_killed(host, run_stand_in):
    running = run_stand_in()
    pid = child_pid(running)
    running.signal(signal.SIGKILL)
    wait_for(lambda: is_gone(host, pid), "the server to exit")


def test_a_closed_log_pipe_does_not_end_the_supervisor(run, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    log = tmp_path / "log"
    running = run("--log-file", log, "--", "sleep", "600", stdout=writer, stderr=writer)
    os.close(writer)
    wait_for(lambda: log.exists() and "started" in log.read_text(), "the start to be logged")
    running.signal(signal.SIGTERM)
    running.wait().expect(0)
    assert "stopped pid" in log.read_text()


def test_a_full_log_pipe_does_not_hold_up_the_stop(run, tmp_path):
    reader, writer = os.pipe()
    os.write(writer, b"x" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    running = run("--", "sh", "-c", f"touch {tmp_path}/up; exec sleep 600", stderr=writer)
    wait_for((tmp_path / "up").exists, "the server to start")
    running.signal(signal.SIGTERM)
    running.wait(30).expect(0)
    os.close(reader)
    os.close(writer)


ORPHANS = """import os, signal, time
signal.signal(signal.SIGTERM, lambda *_: os._exit(1))
for _ in range(20):
    if os.fork() == 0:
        if os.fork() == 0:
            time.sleep(0.05)
        os._exit(7)
    os.wait()
while len([name for name in os.listdir("/proc") if name.isdigit()]) > 2:
    time.sleep(0.02)
os.write(2, b"no zombie is left under pid %d\\n" % os.getppid())
time.sleep(600)"""


def test_as_pid_1_it_reaps_orphans_and_takes_the_stop_signal(run):
    wrap = [need_program("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    running = run("--", sys.executable, "-ISc", ORPHANS, wrap=wrap)
    running.wait_log("no zombie is left under pid 1\n")
    [first] = children_of(running.process.pid)
    os.kill(first, signal.SIGTERM)
    running.wait().expect(0)


def test_it_reports_ready_and_asks_for_time_to_stop(run, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(60)

        def hear(start):
            while not (message := manager.recv(4096).decode()).startswith(start):
                pass
            return message
        running = run("--wait", "10s", "--timeout", "5s", "--kill-after", "2s", "--",
                      "sleep", "600", env={"NOTIFY_SOCKET": tmp_path / "notify"})
        hear("READY=1")
        running.signal(signal.SIGTERM)
        assert int(hear("EXTEND_TIMEOUT_USEC=").split("=")[1]) >= 17_000_000
        running.wait().expect(0)


def test_without_a_cluster_the_api_is_ready_until_the_stop(run_stand_in, tmp_path):
    running = run_stand_in("--listen", f"unix:{tmp_path}/api", exits_on="SIGUSR1")
    api = Api(running)
    api.get("/readyz").expect(200)
    api.get("/v1/status").expect(503, "no cluster")
    assert "bowout_server_up" not in api.metrics()
    running.signal(signal.SIGTERM)
    running.wait_log("child got SIGTERM")
    api.get("/healthz").expect(200)
    api.get("/readyz").expect(503, "stopping")
    api.post("/v1/drain").expect(409, "stopping")
    running.signal(signal.SIGUSR1)
    running.wait().expect(0)
    assert not (tmp_path / "api").exists()


def test_a_port_in_use_does_not_harm_the_server_and_is_taken_once_it_is_free(host, run_stand_in):
    with host.listen(host.address, 0) as squatter:
        running = run_stand_in("--listen", "%s:%d" % squatter.getsockname())
        running.wait_log("cannot listen on .* in use")
        holds_for(running.alive, 0.2)
    Api(running).get("/healthz").expect(200)
    running.signal(signal.SIGTERM)
    assert running.wait().expect(0).err.count("cannot listen") == 1


def test_a_unix_socket_replaces_only_an_abandoned_socket(run_stand_in, tmp_path):
    path = tmp_path / "api"
    first = run_stand_in("--listen", f"unix:{path}")
    api = Api(first)
    assert path.stat().st_mode & 0o777 == 0o660
    second = run_stand_in("--listen", f"unix:{path}")
    second.wait_log("cannot listen")
    api.get("/healthz").expect(200)
    first.kill()
    Api(second).get("/healthz").expect(200)

    (tmp_path / "file").write_text("precious")
    third = run_stand_in("--listen", f"unix:{tmp_path}/file")
    third.wait_log("cannot listen")
    third.signal(signal.SIGTERM)
    third.wait().expect(0)
    assert (tmp_path / "file").read_text() == "precious"


@pytest.mark.parametrize("options, phrase", [
    (["--listen", "9479"], "numeric address"),
    (["--listen", "127.0.0.1:70000"], "65535"),
    (["--listen", "unix:/" + "x" * 200], "107 bytes"),
    (["--fleetlock"], "needs --listen"),
    (["--fleetlock", "--listen", "0.0.0.0:0"], "loopback")])
def test_bad_api_options_start_nothing(host, run, tmp_path, options, phrase):
    run(*options, "--", "touch", tmp_path / "ran").wait().expect(2, phrase)
    assert not (tmp_path / "ran").exists()
    host.bowout("daemon", "--backend", "none", *options).expect(2, phrase)
