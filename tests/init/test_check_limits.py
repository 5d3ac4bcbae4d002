"""`check` names what can stop a server past its turn on this kind of host."""
import pytest

from test_fleet_k3s import K3s

pytestmark = pytest.mark.slow

LOCAL = "/usr/local/lib/systemd/system"


def shell(machine, line):
    machine.run("sh", "-ec", line).expect(0)


def test_ec2_is_known_by_its_firmware(shared_unit):
    machine = shared_unit("etcd").machine
    shell(machine, "mount -t tmpfs none /sys/class")
    try:
        for vendor, warns in (("QEMU", False), ("Amazon EC2", True)):
            machine.write("/sys/class/dmi/id/sys_vendor", f"{vendor}\n")
            finding = machine.finding("provider")
            assert bool(finding) == warns
        assert finding["level"] == "warn" and "resets" in finding["detail"]
    finally:
        shell(machine, "umount /sys/class")


@pytest.mark.parametrize("make, undo", [
    ("mount -t tmpfs none /usr/local/lib", "umount /usr/local/lib"),
    (f"mkdir /var/units; ln -s /var/units {LOCAL}", f"rm -r /var/units {LOCAL}"),
], ids=["a-volume-as-on-sles", "a-link-as-on-fedora-coreos"])
def test_a_gate_in_a_folder_that_is_mounted_late(shared_unit, make, undo):
    machine = shared_unit("etcd").machine
    machine.write(f"{LOCAL}/bowout-gate.service", "[Unit]\n")
    assert machine.finding("unit-folder") is None
    shell(machine, f"rm -r {LOCAL}; {make}")
    try:
        assert machine.finding("unit-folder") is None
        machine.write(f"{LOCAL}/bowout-gate.service", "[Unit]\n")
        assert "/etc/systemd/system" in machine.finding("unit-folder")["fix"]
    finally:
        shell(machine, undo)


def test_system_upgrade_controller_is_known_by_the_logs_of_its_pod(new_fleet):
    (machine,) = new_fleet("etcd", size=1, handling=K3s)
    shell(machine, "mkdir -p /var/log/pods/kube-system_coredns-6799fbcd5-x2x7p_1f")
    assert machine.finding("upgrade-controller") is None
    shell(machine, "mkdir /var/log/pods/system-upgrade_system-upgrade-controller-5f9b8c-k4p2d_2e")
    assert "concurrency: 1" in machine.finding("upgrade-controller")["fix"]
