"""Real reboots and power-offs, watched by the members outside the machine."""
import pytest

from lab import in_parallel, wait_for
from machine import GATE, MODES

pytestmark = pytest.mark.slow
ALL = ["n1", "n2", "n3"]


def assert_kept(member):
    assert member.cluster.voters() == ALL
    assert member.cluster[1].gossip()["n1"] not in ("leaving", "left")


@pytest.mark.parametrize("mode", MODES)
def test_only_a_power_off_leaves(new_unit, mode):
    consul = new_unit("consul").set_up(mode, "--policy=leave-on-poweroff")
    machine, cluster = consul.machine, consul.cluster

    consul.systemctl("restart")
    consul.wait_back()
    consul.systemctl("stop")
    assert_kept(consul)
    consul.start().wait_back()
    machine.reboot()
    consul.wait_back()
    # A restart and a reboot prove it once for their turn, and again before the signal.
    assert consul.journal().count("quorum holds without n1") == 5
    assert "out of the cluster" not in consul.journal()
    assert "EventMemberLeave" not in cluster[1].log()

    machine.power_off()
    assert cluster.voters() == ["n2", "n3"]
    assert cluster[1].gossip()["n1"] == "left"
    assert cluster.slot() is None


def test_power_off_for_an_unknown_reason_does_not_leave(new_unit):
    consul = new_unit("consul")
    consul.override("InaccessiblePaths=/run/dbus")  # the wrapper is not root, and needs the bus
    consul.set_up("wrapper", "--policy=leave-on-poweroff")
    consul.machine.systemctl("stop", GATE)  # which would tell it
    consul.machine.power_off()
    assert_kept(consul)
    assert consul.cluster.slot()["holder"]["name"] == "n1"


def test_guard_keeps_the_slot_for_a_scheduled_reboot_and_the_boot_frees_it(new_unit):
    etcd = new_unit("etcd").set_up("hook")
    machine, cluster = etcd.machine, etcd.cluster
    machine.bowout("guard", "--", "shutdown", "--reboot", "--no-wall", "+60").expect(0)
    assert cluster.slot()["kind"] == "drain"
    etcd.systemctl("restart")
    wait_for(lambda: "stays drained" in etcd.journal(), "the resume to tell a restart from a boot")
    machine.reboot()
    etcd.wait_back()


def test_after_an_announced_shutdown_all_stop_at_once_and_come_back_whole(make_cluster, boot):
    cluster = make_cluster("etcd", start=False)
    machines = [boot(cluster).adopt(member).machine for member in cluster]
    cluster.start()
    for member in cluster:
        # Were any to wait for its turn, power_off() would time out.
        member.set_up("hook", "--policy=leave-on-poweroff", "--wait=1h")
    cluster.put("kept", "yes")
    members = cluster.members()
    machines[0].bowout("drain", "--cluster").expect(0)

    in_parallel(lambda machine: machine.power_off(), machines)
    assert not cluster.up()
    in_parallel(lambda machine: machine.boot(), machines)
    wait_for(lambda: len(cluster.up()) == 3, "all to start")
    cluster[0].wait_back()
    assert cluster.members() == members
    assert cluster.get("kept") == "yes"
    for member in cluster:
        assert "no wait, hand-over or leave" in member.journal()
        assert "handed leadership" not in member.journal()
