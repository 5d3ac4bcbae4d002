"""A held stop says what it waits for, and how to let it go."""
import os
import re
import select
import signal
import socket
import struct
import termios
import time

import pytest

from lab import holds_for, wait_for
from lab.daemon import Api, restart_under_run, samples, start_daemon
from lab.terminal import Terminal

HOLD = ("--wait=1s", "--hold=forever")
USER_PROCESS, DEAD_PROCESS = 7, 8
NASTY = 'disk \x1b[2J"a"\\ %s\nREADY=1'


@pytest.fixture
def held(shared_cluster):
    """A member whose turn is another's. That one's reason is hostile text."""
    cluster = shared_cluster("etcd")
    member, other = cluster.followers()
    other.bowout("drain").expect(0)
    cluster.write_slot(cluster.slot_text().replace("root: bowout drain", NASTY.translate(
        {0x1b: r"\u001b", 10: r"\n", 34: r"\"", 92: r"\\"})))
    member.holder = other
    yield member
    member.host.path("/run/utmp").unlink(missing_ok=True)


@pytest.fixture
def manager(tmp_path):
    """A socket like the one on which systemd hears from its services."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as made:
        made.bind(str(tmp_path / "notify"))
        made.settimeout(60)
        yield made


def log_in(host, terminal, kind=USER_PROCESS):
    """Add the record that sshd would. Its size differs between architectures."""
    line = os.ttyname(terminal.options["stdout"]).removeprefix("/dev/")
    size = 400 if os.uname().machine == "aarch64" else 384
    with open(host.path("/run/utmp"), "ab") as utmp:
        utmp.write(struct.pack("hi32s", kind, 1, line.encode()).ljust(size, b"\0"))


def family(metrics, name):
    return {key: value for key, value in metrics.items() if re.match(rf"bowout_{name}\b", key)}


def test_status_and_the_textfile_show_it_until_it_goes(held):
    assert held.bowout("status", "--json").json["waiting"] is None
    hook = held.start_bowout("hook stop", *HOLD, "--textfile=/run/hook.prom")
    hook.wait_log(f"warning: the stop of {held.name} .* is held, waiting for our turn.*proceed")
    text = held.bowout("status", "--textfile=/run/status.prom").expect(
        0, f"held, waiting for our turn: {held.holder.name}", "`bowout proceed` lets it go").out
    assert "\x1b" not in text and "\nREADY" not in text
    waiting = held.bowout("status", "--json").json["waiting"]
    assert (waiting["held"], waiting["left_ms"], waiting["pid"]) == (True, None, hook.pid)
    assert held.holder.name in waiting["waiting_for"] and "proceed" in waiting["fix"]
    assert held.holder.bowout("status", "--json").json["waiting"] is None
    for path in "/run/hook.prom", "/run/status.prom":
        metrics = samples(held.host.read(path))
        assert list(family(metrics, "stop_held").values()) == [1]
        (series,) = family(metrics, "stop_waiting_info")
        assert f"our turn: {held.holder.name}" in series and r'?[2J\"a\"\\ %s?READY=1' in series
    held.cluster.clear_slot()
    hook.wait().expect(0)
    metrics = samples(held.host.read("/run/hook.prom"))
    assert list(family(metrics, "stop_held").values()) == [0]
    assert not family(metrics, "stop_waiting_info")


def test_daemon_shows_the_hold_of_a_hook(held):
    api = start_daemon(held)
    assert api.metrics()["bowout_stop_held"] == 0
    hook = held.start_bowout("hook stop", *HOLD)
    wait_for(lambda: api.metrics()["bowout_stop_held"] == 1)
    assert api.get("/v1/status").json["waiting"]["pid"] == hook.pid
    hook.kill()
    assert api.metrics()["bowout_stop_held"] == 0
    api.running.signal(signal.SIGTERM)
    api.running.wait().expect(0)


def test_held_wrapper_shows_it_and_stays_ready(held):
    wrapper = restart_under_run(held, *HOLD)
    api = Api(wrapper)
    wrapper.signal(signal.SIGTERM)
    wait_for(lambda: api.metrics()["bowout_stop_held"] == 1)
    assert held.holder.name in api.get("/v1/status").json["waiting"]["waiting_for"]
    api.get("/readyz").expect(200)
    held.bowout("proceed").expect(0)
    wrapper.wait().expect(0)


def test_terminals_are_told_and_reminded_ever_more_seldom(held):
    with Terminal() as first, Terminal() as late, Terminal() as closed, Terminal() as stalled:
        log_in(held.host, stalled)
        termios.tcflow(stalled.options["stdout"], termios.TCOOFF)
        log_in(held.host, first)
        log_in(held.host, first)
        log_in(held.host, closed, DEAD_PROCESS)
        began = time.monotonic()
        hook = held.start_bowout("hook stop", *HOLD)
        wait_for(lambda: first.text.count("Message from bowout") >= 2, "a reminder")
        log_in(held.host, late)
        wait_for(lambda: "lets it go" in late.text, "the new login to be told")
        held.bowout("proceed").expect(0)
        hook.wait().expect(0)
    # At 0, 5, 15, 35 s and so on.
    most = int((time.monotonic() - began) / 5 + 1).bit_length()
    assert first.text.count("Message from bowout") == hook.err.count("is held") <= most
    assert f"our turn: {held.holder.name}" in first.text and "`bowout proceed`" in first.text
    assert "\x1b" not in first.text and "\nREADY" not in first.text and not closed.text


def test_wait_that_is_not_yet_held_disturbs_nobody(held):
    with Terminal() as terminal:
        log_in(held.host, terminal)
        hook = held.start_bowout("hook stop", "--hold=forever")
        wait_for(lambda: "waiting since" in held.bowout("status").out)
        holds_for(lambda: not terminal.text and "warning" not in hook.err, 1, "silence")
        hook.kill()


@pytest.mark.parametrize("hold", ["forever", "0"])
def test_manager_is_asked_for_more_time_step_by_step_and_only_past_the_first_budget(
        held, manager, hold):
    hook = held.start_bowout("hook stop", "--wait=1s", f"--hold={hold}", "--timeout=5s",
                             "--kill-after=5s", env={"NOTIFY_SOCKET": manager.getsockname()})
    said = []

    def asked():
        return [int(m.partition("=")[2]) / 1e6 for m in said if m.startswith("EXTEND_TIMEOUT")]
    while "STATUS=" not in said and not (len(asked()) > 3 and "held" in "".join(said)):
        said.append(manager.recv(4096).decode())
    hook.kill()
    assert not any("\n" in message for message in said)
    assert any(held.holder.name in message and "`bowout proceed`" in message for message in said)
    assert len(asked()) > 3 if hold == "forever" else not asked()
    assert all(seconds <= 60 for seconds in asked())


def test_manager_that_was_busy_is_told_the_cause_of_a_hold_and_not_of_its_last_proof(held, manager):
    """That proof has a deadline of seconds, which would be told as the time left of the hold."""
    hook = held.start_bowout("hook stop", *HOLD, env={"NOTIFY_SOCKET": manager.getsockname()})
    hook.wait_log("is held")  # by now the manager's queue is full
    wait_for(lambda: b"STATUS=held" in manager.recv(4096), "the status", every=0)
    held.cluster.clear_slot()
    said = []
    while hook.alive():
        if select.select([manager], [], [], 0.1)[0]:
            said.append(manager.recv(4096).decode())
    hook.wait().expect(0, "quorum holds")
    assert not [message for message in said if "held" in message and "our turn" not in message]
