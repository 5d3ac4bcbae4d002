"""Three etcd members in real Podman containers, as uid 1001, each under another kind of unit."""
import pytest

from containers import PODMAN, QUADLET
from lab import in_parallel

pytestmark = pytest.mark.slow


def test_all_restart_and_then_all_reboot_one_at_a_time(container_fleet):
    fleet = container_fleet("etcd", QUADLET, PODMAN, PODMAN._replace(published=True))
    fleet.install("--wait=1m")
    pids = {member: member.server_pid() for member in fleet.cluster}
    assert all(pids.values())

    with fleet.in_use() as monitor:
        in_parallel(lambda member: member.systemctl("restart"), fleet.cluster)
        fleet.wait_back()
    assert sorted(monitor.order) == ["n1", "n2", "n3"]
    for member, pid in pids.items():
        assert member.server_pid() not in (0, pid) and member.failures() == 0
        member.wait_journal("took the slot", "quorum holds", "freed the slot")

    fleet.assert_all_reboot_in_turn()
