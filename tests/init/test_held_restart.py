"""A restart that systemd has asked for is held: who is told, and what ends it."""
import signal
import subprocess

import pytest

from lab import holds_for, wait_for
from lab.programs import spawn
from machine import MODES, WAITER

pytestmark = pytest.mark.slow


def hold_restart(etcd, mode, *options):
    """Returns what `status` says of the wait."""
    etcd.set_up(mode, "--wait=1s", "--hold=forever", *options)
    etcd.cluster[1].bowout("drain", "--reason", "new disk").expect(0)
    etcd.systemctl("restart", "--no-block")
    etcd.wait_status("held, waiting for our turn: n2")
    return etcd.machine.wait_put_off()


@pytest.mark.parametrize("mode", MODES)
def test_it_is_in_the_status_and_the_journal_and_proceed_lets_it_go(shared_unit, mode):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    waiting = hold_restart(etcd, mode)
    before = etcd.pid
    assert waiting["held"] and "new disk" in waiting["waiting_for"]
    etcd.wait_status("`bowout proceed` lets it go")
    wait_for(lambda: "`bowout proceed` lets it go" in machine.journal(
        "--output=cat", "--priority=warning", f"--since=@{etcd.since}"), "the warning")
    machine.run("setpriv", "--reuid=nobody", "bowout", "proceed").expect(1, "as root")
    machine.bowout("proceed").expect(0, "restart by the init system", "new disk")
    wait_for(lambda: etcd.pid not in (0, before), "the restart")
    assert etcd.failures() == 0
    assert all("held" not in machine.show(unit, "StatusText") for unit in (etcd.unit, WAITER))


def test_login_that_only_logind_knows_is_told(shared_unit, tmp_path):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    with open(tmp_path / "screen", "w") as screen:
        session = spawn(machine.command("systemd-run", "--pty", "--quiet", "login", "-f", "root"),
                        stdin=subprocess.PIPE, stdout=screen, stderr=screen)
    try:
        wait_for(lambda: "pts/" in machine.run("loginctl", quiet=True).out, "the login")
        machine.run("rm", "-f", "/run/utmp").expect(0)
        hold_restart(etcd, "hook")
        wait_for(lambda: "Message from bowout: the restart of etcd.service is put off" in
                 (tmp_path / "screen").read_text(), "the message on the terminal")
    finally:
        machine.run("loginctl", "terminate-user", "root")
        session.kill()
        session.stdin.close()
        machine.bowout("cancel")


def test_a_waiter_that_hangs_is_replaced_and_the_server_runs_on(shared_unit):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    machine.add_unit(f"{WAITER}.d/quick.conf", "[Service]", "WatchdogSec=10")
    waiter, before = hold_restart(etcd, "hook")["pid"], etcd.pid
    holds_for(lambda: machine.waiting()["pid"] == waiter, 11, "it to outlast the watchdog", every=1)
    machine.run("sh", "-c", f"kill -{int(signal.SIGSTOP)} {waiter}").expect(0)
    wait_for(lambda: machine.waiting().get("pid", waiter) != waiter, "a new waiter", every=1)
    assert etcd.pid == before
