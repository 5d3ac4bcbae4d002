"""`install k3s`, on a stand-in for k3s under the unit that its installer writes."""
import pytest

from fleet import FleetMember
from lab import in_parallel, k3s

pytestmark = pytest.mark.slow


class K3s(FleetMember):
    layout = {}

    def write_unit(self):
        self.unit = "k3s.service"
        script = k3s.lay_out(self, self.machine.write, "/opt/etcd/bin/etcd", **self.layout)
        self.machine.write(k3s.PROGRAM, script, 0o755)
        self.machine.write(f"/etc/systemd/system/{self.unit}", "\n".join([
            "[Unit]", "After=network.target", "[Install]", "WantedBy=multi-user.target",
            "[Service]", "Type=notify", "KillMode=process", "Delegate=yes", "TimeoutStartSec=0",
            "Restart=always", "RestartSec=5s", "ExecStartPre=-/sbin/modprobe overlay",
            f"ExecStart={k3s.PROGRAM} server", ""]))
        self.machine.systemctl("daemon-reload")


class K3sOnSqlite(K3s):
    layout = {"sqlite": True}


def test_all_restart_and_then_all_reboot_at_once(new_fleet):
    fleet = new_fleet("etcd", handling=K3s).install("--wait=1m")
    assert "fail" not in fleet[0].bowout("check").expect(0).out.split()
    with fleet.in_use() as monitor:
        in_parallel(lambda machine: machine.members[0].systemctl("restart"), fleet)
        fleet.wait_back()
    assert len(monitor.order) == 3
    fleet.assert_all_reboot_in_turn()


def test_on_sqlite_nothing_is_installed(new_fleet):
    (machine,) = new_fleet("etcd", size=1, handling=K3sOnSqlite)
    result = machine.bowout("install", "k3s")
    assert result.code != 0 and "no cluster to protect" in result.err
    assert "bowout" not in machine.systemctl("cat", "k3s")
