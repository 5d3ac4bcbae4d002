"""What an installed bowout leaves in the journal and in the cluster's records."""
import json

import pytest

from lab import wait_for
from lab.site import protected, reports, turns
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


def test_user_and_reason_are_fields_and_the_restart_is_in_the_history(shared_unit):
    etcd = shared_unit("etcd")
    machine, other = etcd.machine, etcd.cluster[1]
    etcd.install("--before-stop=touch '/run/100% $before'", "--after-start=touch /run/after")
    machine.run("env", "SUDO_USER=alice", "bowout", "guard", "--reason=a\nBOWOUT_USER=eve", "--",
                "systemctl", "restart", etcd.unit).expect(0)
    [entry] = machine.journal("--output=json", "BOWOUT_USER=alice").splitlines()
    assert json.loads(entry).items() >= {"BOWOUT_REASON": "a?BOWOUT_USER=eve",
                                         "BOWOUT_KIND": "guard", "BOWOUT_MEMBER": "n1"}.items()
    machine.run("rm", "/run/100% $before", "/run/after").expect(0)
    etcd.systemctl("restart")
    etcd.wait_back()
    machine.run("rm", "/run/100% $before", "/run/after").expect(0)
    assert [(turn["kind"], turn["user"]) for turn in turns(other)] == [("guard", "alice"),
                                                                       ("restart", "init")]


def test_install_and_uninstall_show_on_the_other_members(shared_unit):
    etcd = shared_unit("etcd")
    other = etcd.cluster[1]
    etcd.install("--dry-run")
    assert protected(other) == set()
    for mode in "sidecar", "hook":
        etcd.install("--mode", mode)
        wait_for(lambda: reports(other)["n1"]["setup"] == mode, f"the proof of the {mode}")
    etcd.machine.bowout("uninstall", etcd.unit).expect(0)
    assert protected(other) == set()
