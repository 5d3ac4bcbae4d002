"""All machines reboot at once, with no option, and the first never boots."""
import os

import pytest

from lab import holds_for, in_parallel, wait_for
from lab.site import turns

pytestmark = pytest.mark.slow
STUCK_FOR = int(os.environ.get("BOWOUT_TEST_STUCK", 15))


def reboot_and_lose_the_first(fleet):
    """Returns that machine and the others, once their reboots are put off."""
    for machine in fleet:
        machine.break_boot()
    in_parallel(lambda machine: machine.run("systemctl", "reboot"), fleet)
    first = wait_for(lambda: [m for m in fleet if not m.has_link()], "one to go down")[0]
    others = [machine for machine in fleet if machine is not first]
    for machine in others:
        machine.mend_boot()
        wait_for(lambda: first.name in machine.wait_put_off()["waiting_for"], "its cause")
    return first, others


def test_the_others_run_on_and_the_roll_ends_once_the_first_is_mended(new_fleet):
    fleet = new_fleet("etcd", size=5, down=1)
    for machine in fleet:
        machine.run("rm", "/etc/bowout.conf").expect(0)
    in_parallel(lambda member: member.install(), fleet.cluster)
    boots = {machine: machine.boot_id() for machine in fleet}
    before = {machine: machine.start_times() for machine in fleet}

    with fleet.in_use() as monitor:
        first, others = reboot_and_lose_the_first(fleet)
        holds_for(lambda: all(m.listening() for m in others), STUCK_FOR, "four to run", every=1)
        for machine in others:
            machine.assert_runs_on(before[machine])
        first.mend_boot()
        wait_for(lambda: all(m.boot_id() not in ("", boots[m]) for m in fleet),
                 "every machine to boot again", timeout=300, every=0.5)
        fleet.wait_back()
    assert sorted(monitor.order) == [machine.name for machine in fleet]
    assert not any("going on" in machine.warnings() for machine in fleet)


def test_cancel_all_calls_off_every_members_wait_but_no_later_one(new_fleet):
    fleet = new_fleet("nomad", down=1).install()
    with fleet.in_use() as monitor:
        first, (one, other) = reboot_and_lose_the_first(fleet)
        answer = one.bowout("cancel", "--all", "--json").expect(0).json
        assert [(each["member"], each["what"]) for each in answer["cancelled"]] == [
            (None, "the reboot"), (f"{other.name}.global", "the reboot")]
        assert one.waiting() == other.waiting() == {}
        assert {(turn["kind"], turn["user"]) for turn in turns(one)[-2:]} == {("cancel", "root")}

        boot = other.boot_id()
        other.run("systemctl", "reboot").expect(0)
        other.wait_put_off()
        first.mend_boot()
        wait_for(lambda: other.boot_id() not in ("", boot), "the reboot", timeout=120, every=0.5)
        fleet.wait_back()
    assert monitor.order == [first.name, other.name]
