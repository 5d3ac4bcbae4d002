"""Which shutdowns are held, and how an operator lets one go. A hold would last for hours."""
import pytest

from fleet import DEBIAN_ETCD, WAIT, writing
from lab import holds_for, wait_for

pytestmark = pytest.mark.slow


def take_the_slot(member):
    """As a colleague's maintenance does. The member goes on serving."""
    member.bowout("drain", "--reason=new disks").expect(0)
    return member.cluster.slot()


@pytest.mark.parametrize("kind", [DEBIAN_ETCD, "nomad"])
def test_an_operator_logs_in_to_a_held_reboot_and_lets_it_go(new_fleet, kind):
    fleet = new_fleet(kind, machines=1).install()
    machine, cluster = fleet[0], fleet.cluster
    machine.add_operator()
    slot, boot = take_the_slot(cluster[1]), machine.boot_id()
    cluster.make_leader(cluster[0])

    with fleet.in_use():
        machine.ssh("sudo systemctl reboot")
        holds_for(machine.listening, 2 * WAIT, "the server to run while the reboot is held")
        wait_for(lambda: "bowout proceed" in machine.journal("--priority=warning"), "a warning",
                 every=0.5)
        machine.ssh("systemctl is-system-running").expect(1, "stopping")
        status = machine.ssh("sudo bowout status")
        assert "bowout proceed" in status.out and "n2" in status.out
        assert machine.listening() and machine.boot_id() == boot

        machine.ssh("sudo bowout proceed")  # the shutdown may cut the connection first
        machine.wait_up(other_than=boot)
        wait_for(lambda: cluster[0].listening() and cluster[0].joined(), "the server to rejoin")
    assert cluster.slot()["tenure"] == slot["tenure"]


def test_a_power_off_is_not_held(new_fleet):
    fleet = new_fleet("etcd", machines=1).install()
    slot = take_the_slot(fleet.cluster[1])
    with fleet.in_use():
        fleet[0].power_off()
    assert "n2" in fleet[0].journal("--priority=warning", "--identifier=bowout")
    assert "bowout proceed" not in fleet[0].journal()
    assert fleet.cluster.slot() == slot


def test_a_cluster_of_two_is_not_held(new_fleet):
    """It has no quorum without either member, so writes do pause."""
    fleet = new_fleet("etcd", size=2).install()
    with writing(fleet.cluster):
        fleet.reboot()
        fleet.wait_back()


def test_a_host_with_wrong_credentials_is_not_held(new_fleet):
    fleet = new_fleet("etcd", machines=1, auth=True)
    machine, cluster = fleet[0], fleet.cluster
    machine.write("/etc/etcd.password", "last year's\n", 0o600)
    machine.configure(user="root", password_file="/etc/etcd.password")
    fleet.install()
    slot = take_the_slot(cluster[1])
    with fleet.in_use():
        fleet.reboot()
        wait_for(lambda: cluster[0].listening() and cluster[0].joined(), "the server to rejoin")
    assert "password" in machine.journal("--priority=warning", "--identifier=bowout")
    assert cluster.slot() == slot
