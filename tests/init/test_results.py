"""An intended stop leaves a unit clean, and a failure still fails it.

Consul exits 1 in both cases. Its unit here has Type=notify and a User= that is not root.
"""
import signal

import pytest

from lab import wait_for
from machine import CLEAN, MODES

pytestmark = pytest.mark.slow


def test_stock_unit_ends_failed_on_a_plain_stop(shared_unit):
    consul = shared_unit("consul")
    consul.systemctl("stop")
    assert consul.state() == ("failed", "exit-code")
    assert consul.failures() == 1


@pytest.mark.parametrize("mode", MODES)
def test_stop_and_restart_are_clean_and_failures_still_fail(shared_unit, mode):
    consul = shared_unit("consul").set_up(mode)
    cluster = consul.cluster

    consul.systemctl("stop")
    assert consul.state() == CLEAN
    assert not consul.listening()
    assert cluster.slot()["holder"]["name"] == "n1"
    assert cluster.voters() == ["n1", "n2", "n3"]
    consul.start().wait_back()

    before = consul.server_pid()
    consul.systemctl("restart")
    consul.wait_back()
    assert consul.server_pid() != before
    assert consul.failures() == 0
    assert consul.journal().count("quorum holds without n1") == 3  # twice for the restart

    # A SIGTERM that is not systemd's makes Consul exit 1, just as the stop did.
    for restarts, number in enumerate((signal.SIGTERM, signal.SIGKILL), 1):
        consul.signal(number)
        wait_for(lambda: consul.show("NRestarts", "ActiveState") == (str(restarts), "active"),
                 "Restart=on-failure to act")
    consul.wait_back()

    consul.override("Restart=no")
    consul.forget()
    consul.signal(signal.SIGTERM)
    wait_for(lambda: consul.state() == ("failed", "exit-code"), "the unit to fail")
    assert consul.failures() == 1
    assert cluster.slot() is None


@pytest.mark.parametrize("mode", MODES)
def test_server_that_cannot_start_fails_the_unit(shared_unit, mode):
    consul = shared_unit("consul")
    consul.systemctl("stop")
    consul.override("Restart=no", "Type=simple")
    consul.install("--mode", mode)
    consul.config_file.write_text("{ this is not JSON")
    consul.forget()
    consul.systemctl("start")
    wait_for(lambda: consul.failures() == 1, "OnFailure= to fire")
    assert consul.state() == ("failed", "exit-code")


@pytest.mark.parametrize("mode", ["hook", "sidecar"])
def test_crash_during_the_drain_fails_the_unit(shared_unit, mode):
    consul = shared_unit("consul").set_up(mode)
    consul.override("ExecStopPost=sleep 1")  # so that the sidecar is gone before the hook looks
    consul.cluster[1].bowout("drain").expect(0)
    consul.systemctl("stop", "--no-block")
    consul.wait_status("n2")
    consul.signal(signal.SIGTERM)
    consul.machine.settle()
    assert consul.state() == ("failed", "exit-code")


@pytest.mark.parametrize("mode", MODES)
def test_stop_while_the_unit_is_starting_is_clean(shared_unit, mode):
    consul = shared_unit("consul")
    consul.systemctl("stop")
    consul.override("ExecStartPost=sh -c 'trap true TERM; sleep 600 & wait; kill $$!'")
    consul.install("--mode", mode)
    consul.forget()
    consul.start().cluster.wait_healthy()
    assert consul.show("ActiveState") == "activating"
    consul.systemctl("stop")
    assert consul.state() == CLEAN
    assert consul.failures() == 0
    assert not consul.listening()
