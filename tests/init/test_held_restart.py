"""A restart that systemd has asked for is held: who is told, and what ends it."""
import signal
import subprocess

import pytest

from lab import holds_for, wait_for
from lab.programs import spawn
from machine import MODES

pytestmark = pytest.mark.slow


def hold_restart(etcd, mode, *options):
    """Returns what `status` says of the wait."""
    etcd.set_up(mode, "--wait=1s", "--hold=forever", *options)
    etcd.cluster[1].bowout("drain", "--reason", "new disk").expect(0)
    etcd.systemctl("restart", "--no-block")
    etcd.wait_status("held, waiting for our turn: n2")
    return etcd.machine.bowout("status", "--json").expect(0).json["waiting"]


@pytest.mark.parametrize("mode", MODES)
def test_it_is_in_the_status_and_the_journal_and_proceed_lets_it_go(shared_unit, mode):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    waiting = hold_restart(etcd, mode)
    before = etcd.pid
    assert waiting["held"] and "new disk" in waiting["waiting_for"]
    etcd.wait_status("`bowout proceed` lets it go")
    wait_for(lambda: "new disk); `bowout proceed` lets it go" in machine.journal(
        "--output=cat", "--priority=warning", f"--since=@{etcd.since}"), "the warning")
    machine.run("setpriv", "--reuid=nobody", "bowout", "proceed").expect(1, "as root")
    machine.bowout("proceed").expect(0, "restart by the init system", "new disk")
    machine.settle()
    assert etcd.pid not in (0, before) and etcd.failures() == 0
    assert "held" not in etcd.show("StatusText")


@pytest.mark.parametrize("mode", ["hook", "sidecar"])
def test_login_that_only_logind_knows_is_told(shared_unit, tmp_path, mode):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    with open(tmp_path / "screen", "w") as screen:
        session = spawn(machine.command("systemd-run", "--pty", "--quiet", "login", "-f", "root"),
                        stdin=subprocess.PIPE, stdout=screen, stderr=screen)
    try:
        wait_for(lambda: "pts/" in machine.run("loginctl", quiet=True).out, "the login")
        machine.run("rm", "-f", "/run/utmp").expect(0)
        hold_restart(etcd, mode)
        wait_for(lambda: "Message from bowout: the stop of n1" in (tmp_path / "screen").read_text(),
                 "the message on the terminal")
    finally:
        machine.run("loginctl", "terminate-user", "root")
        session.kill()
        session.stdin.close()
        machine.bowout("proceed")


def test_hold_outlasts_the_units_limit_but_a_hook_that_hangs_does_not(shared_unit):
    etcd = shared_unit("etcd")
    etcd.override("TimeoutStopSec=8", name="zzz.conf")
    hook = hold_restart(etcd, "hook", "--timeout=2s", "--kill-after=2s")["pid"]
    before = etcd.pid
    holds_for(lambda: etcd.pid == before, 10, "the server to run past the unit's limit", every=0.5)
    etcd.machine.run("sh", "-c", f"kill -{int(signal.SIGSTOP)} {hook}").expect(0)
    wait_for(lambda: etcd.pid not in (0, before), "systemd to end the hook", timeout=120)
