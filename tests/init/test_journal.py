"""What a stop event leaves in the journal, and at which priority."""
import pytest

from lab import wait_for
from machine import MODES

pytestmark = pytest.mark.slow


def logged(member, priority):
    return member.machine.journal("--output=cat", f"--priority={priority}",
                                  f"--since=@{member.since}")


@pytest.mark.parametrize("mode, output", [*((mode, "journal") for mode in MODES),
                                          ("hook", "null"), ("wrapper", "append:/run/etcd.log")])
def test_skipped_step_is_a_warning_wherever_the_unit_sends_its_output(shared_unit, mode, output):
    etcd = shared_unit("etcd")
    etcd.write_unit(f"StandardOutput={output}", f"StandardError={output}")
    etcd.set_up(mode, "--wait=1s")
    etcd.cluster.write_slot("unreadable, so it cannot be borrowed")
    etcd.systemctl("stop")
    wait_for(lambda: "going on without the slot" in logged(etcd, "warning"), "the warning")
    assert "waiting up to" not in logged(etcd, "warning")
    everything = logged(etcd, "info")
    assert everything.count("going on without the slot") == 1
    assert "waiting up to" in everything and "<4>" not in everything
    assert "going on without the slot" in etcd.journal()


def test_drain_of_an_installed_server_does_not_say_that_nothing_will_resume_it(shared_unit):
    etcd = shared_unit("etcd")
    etcd.machine.bowout("drain").expect(0, "nothing will resume it")
    etcd.install()
    assert "nothing will resume" not in etcd.machine.bowout("drain").expect(0).err
