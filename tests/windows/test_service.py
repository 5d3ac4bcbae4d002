"""The service that wraps a server, with a stand-in as the server."""
import re

import pytest

from lab import wait_for
from wine import (ACCEPTS_PRESHUTDOWN, ACCEPTS_STOP, ERROR_SERVICE_SPECIFIC_ERROR,
                  REHEARSE_PRESHUTDOWN, RUNNING, STOP, STOP_PENDING, StandIn)

ACCESS_VIOLATION = 0xC0000005
MIB = 1 << 20


def test_starts_logs_and_stops_20_times_with_no_port_left_in_use(wrapped, server):
    assert wrapped.query()["accepts"] == ACCEPTS_STOP | ACCEPTS_PRESHUTDOWN
    for _ in range(20):
        assert wrapped.stop() == (0, 0)
        assert not server.listening()
        wrapped.start()
        server.wait_listening()
    wait_for(lambda: wrapped.log().count("listening, says standard error") == 21, "every start")
    assert wrapped.stop() == (0, 0)
    assert wrapped.log().count("got console event 0") == 21
    assert "cannot listen" not in wrapped.log()
    wrapped.uninstall().expect(0)
    assert not wrapped.exists()


def test_decisions_go_to_the_event_log_and_the_servers_output_does_not(wine, wrapped):
    wrapped.wait_log("listening")
    assert wrapped.stop() == (0, 0)
    decisions = re.findall(r"Z bowout: (?:warning: )?(stopped .*)", wrapped.log())
    assert decisions and all(line in wine.events() for line in decisions)
    assert "says standard error" not in wine.events()


@pytest.mark.parametrize("control", [STOP, REHEARSE_PRESHUTDOWN])
def test_a_server_that_ignores_ctrl_c_is_killed_while_progress_is_reported(wine, service, server,
                                                                           control):
    service.install("--backend", "none", "--kill-after", "4s", "--", wine.stand_in, server.host,
                    server.port).expect(0)
    service.start()
    server.order("deaf")
    service.control(control)
    first = service.wait_state(STOP_PENDING)
    assert first["wait_hint"] >= 4000 and first["accepts"] == ACCEPTS_PRESHUTDOWN
    wait_for(lambda: service.query()["checkpoint"] > first["checkpoint"], "a later checkpoint")
    assert service.wait_stopped() == (0, 0)
    assert not server.listening()
    assert "got console event 0" in service.log()
    assert re.search(r"warning: .*kill", service.log())


@pytest.mark.parametrize("order, code", [("crash", ACCESS_VIOLATION), ("exit 1", 1)])
def test_a_server_that_dies_is_reported_as_a_failure(wrapped, server, order, code):
    server.order(order)
    assert wrapped.wait_stopped() == (ERROR_SERVICE_SPECIFIC_ERROR, code)


def test_a_server_that_dies_at_once_leaves_its_last_words(wine, service):
    service.install("--backend", "none", "--", wine.stand_in, "die", "7").expect(0)
    wine.probe("start", service.name)
    assert service.wait_stopped() == (ERROR_SERVICE_SPECIFIC_ERROR, 7)
    assert "dying at once" in service.log()
    assert re.search(r"bowout: error: .*status 7", service.log())
    service.uninstall().expect(0)


def test_a_log_that_cannot_be_written_does_not_keep_the_server_down(wine, wrapped, server):
    wrapped.stop()
    wrapped.log_file.unlink()
    wrapped.log_file.mkdir()
    wrapped.start()
    server.order("flood 10000")
    assert wrapped.stop() == (0, 0)
    wrapped.log_file.rmdir()
    assert re.search(f"cannot write the log file .*{wrapped.name}", wine.events())


def test_a_bad_configuration_file_fails_the_start_with_a_reason(wine, service, server):
    config = wine.drive / f"{service.name}.conf"
    config.write_text("backend = none\n")
    service.install("--config", config, "--", wine.stand_in, server.host, server.port).expect(0)
    config.write_text("backend = none\ntimeout = soon\n")
    wine.probe("start", service.name)
    assert service.wait_stopped() == (ERROR_SERVICE_SPECIFIC_ERROR, 2)
    assert f"{service.name}.conf:2" in wine.events()


@pytest.mark.parametrize("ending", ["stop", "crash of the server", "death of bowout"])
def test_no_process_is_orphaned(wine, wrapped, server, ending):
    grandchild = StandIn(server.host, server.port + 1)
    server.order(f"fork {grandchild.port}")
    grandchild.wait_listening()
    if ending == "stop":
        wrapped.stop()
    elif ending == "crash of the server":
        server.order("crash")
    else:
        assert wine.probe("kill", wrapped.query()["pid"]) == {}
    wait_for(lambda: not server.listening() and not grandchild.listening(), "both to be gone")


def test_the_log_is_rotated_by_size_and_loses_no_line(wrapped, server):
    lines = 65 * 1024
    server.order(f"flood {lines}")
    assert wrapped.stop() == (0, 0)
    files = sorted(wrapped.dir.iterdir(), reverse=True)
    assert [file.name for file in files] == [*(f"output.log.{n}" for n in range(5, 0, -1)),
                                             "output.log"]
    assert all(9 * MIB < file.stat().st_size <= 10 * MIB for file in files[:-1])
    kept = [int(number) for file in files
            for number in re.findall(rb"^flood (\d+)\.{1009}$", file.read_bytes(), re.M)]
    assert kept == list(range(kept[0], lines))


def test_only_a_service_that_install_protected_takes_the_rehearsal_control(wine, service, server):
    line = wine.bowout_line("run", "--backend", "none", "--", wine.stand_in, server.host,
                            server.port)
    wine.run("sc", "create", service.name, "binpath=", line).expect(0)
    service.start()
    wine.probe("control", service.name, REHEARSE_PRESHUTDOWN)
    assert service.query()["state"] == RUNNING
    assert service.stop() == (0, 0)
