"""A broken release of Debian's etcd package goes to all members by apt, and is rolled back as
the runbook says."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from fleet import DEBIAN_ETCD
from lab import in_parallel, wait_for
from runbook import steps

pytestmark = [pytest.mark.portable, pytest.mark.slow]


def build_broken(good, folder):
    """The next release, whose program exits 1 at once."""
    tree, package = folder / "package", folder / "etcd-server-broken.deb"
    subprocess.run(["dpkg-deb", "--raw-extract", good, tree], check=True)
    shutil.copy("/bin/false", tree / "usr/bin/etcd")
    control = tree / "DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>.1", control.read_text()))
    subprocess.run(["dpkg-deb", "-Znone", "--build", tree, package], check=True)
    return package


def apt_install(machine, package):
    return machine.run("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--yes",
                       "--allow-downgrades", "install", package, timeout=200)


def test_one_goes_down_apt_ends_everywhere_and_the_rollback_costs_no_second(packaged_fleet):
    fleet = packaged_fleet(DEBIAN_ETCD).install()
    cluster = fleet.cluster
    [good] = Path(fleet[0].root, "srv").glob("etcd-server_*.deb")
    broken, good = build_broken(good, cluster.dir), f"/srv/{good.name}"
    for machine in fleet:
        machine.run("rm", "/usr/sbin/policy-rc.d").expect(0)
    call_off, roll_back_first, roll_back_others = steps("A bad package")
    pids = {member: member.pid for member in cluster}

    with fleet.in_use():
        in_parallel(lambda machine: apt_install(machine, broken).expect(0), fleet)
        [first] = [member for member in cluster if not member.listening()]
        others = cluster.others(first)
        for member in others:
            assert first.name in member.machine.wait_put_off()["waiting_for"]
        call_off(others[0]).expect(0, f"the restart on {others[1].name}")

        roll_back_first(first, old=good)
        assert first.joined() and all(member.pid == pids[member] for member in others)
        in_parallel(lambda member: roll_back_others(member, old=good), others)
        wait_for(lambda: all(member.pid not in (0, pids[member]) for member in cluster),
                 "each to restart in turn", every=0.5)
        fleet.wait_back()
    assert not any("going on" in machine.warnings() for machine in fleet)
