"""The holds that `install` sets, and what a repeat makes of an earlier release's."""
import pytest

from machine import MODES
from release import units
from release.recordings import load

pytestmark = pytest.mark.slow


def written(machine):
    return machine.run("sh", "-c", f"cat {units.FOLDER}/etcd.service.d/* {units.FOLDER}/bowout*"
                       "@etcd.service", quiet=True).out


@pytest.mark.parametrize("mode", MODES)
def test_a_repeat_replaces_the_two_hours_that_nobody_asked_for(shared_unit, mode):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    units.put_in(etcd, load("0.2.0", "units")["etcd"][mode])
    assert "--reboot-hold=2h" in written(machine)

    etcd.install().expect(0, "--reboot-hold=forever replaces the 2h")
    assert "--reboot-hold=forever" in written(machine) and "=2h" not in written(machine)
    assert machine.show("reboot.target", "JobTimeoutUSec") == "30min"
    assert "replaces" not in etcd.install().out


def test_two_hours_that_the_operator_gave_stay(shared_unit):
    etcd = shared_unit("etcd")
    recorded = load("0.2.0", "units")["etcd"]["hook"]
    chosen = "X-BowoutDefaults=--hold=forever"
    files = {path: text.replace(f"{chosen} --reboot-hold=2h", chosen)
             for path, text in recorded["files"].items()}
    assert files != recorded["files"]
    units.put_in(etcd, {**recorded, "files": files})

    assert "replaces" not in etcd.install().out
    assert "--reboot-hold=2h" in written(etcd.machine)
    assert "--reboot-hold=forever" not in written(etcd.machine)
