"""How an operator finds a held reboot and lets it go. The hold would never end."""
import pytest

from fleet import DEBIAN_ETCD
from lab import wait_for

pytestmark = pytest.mark.slow


def assert_still_drained(member, slot):
    """A machine that went out of turn has given the slot back, and its holder can free it."""
    def told(record):
        return record and [record[key] for key in ("holder", "kind", "reason")]
    wait_for(lambda: told(member.cluster.slot()) == told(slot), f"{member} to have its slot")
    member.bowout("resume").expect(0)
    assert member.cluster.slot() is None


@pytest.mark.parametrize("kind", [DEBIAN_ETCD, "nomad"])
def test_an_operator_logs_in_to_a_held_reboot_and_lets_it_go(new_fleet, kind):
    fleet = new_fleet(kind, machines=1).install()
    machine, cluster = fleet[0], fleet.cluster
    machine.start_sshd_for_each_connection()
    machine.add_operator()
    cluster[1].bowout("drain", "--reason=new disks").expect(0)  # it goes on serving
    slot, boot = cluster.slot(), machine.boot_id()
    cluster.make_leader(cluster[0])

    with fleet.in_use():
        machine.run("rm", "-f", "/run/utmp").expect(0)  # as on Debian 13
        assert "the reboot is put off" in machine.ssh("sudo systemctl reboot; sleep 8").out
        wait_for(lambda: "bowout proceed" in machine.warnings(), "a warning", every=0.5)
        machine.ssh("systemctl is-system-running").expect(0, "running")
        for status in (machine.ssh("sudo bowout status"), machine.ssh("bowout status", "root")):
            assert "bowout proceed" in status.out and "n2" in status.out
        assert "new disks); " in machine.ssh("systemctl --no-pager -n0 status bowout-wait").out
        assert machine.listening() and machine.boot_id() == boot
        wait_for(lambda: cluster.leader() is not cluster[0], "the held leader to hand over")

        machine.ssh("sudo bowout proceed")  # the shutdown may cut the connection first
        machine.wait_up(other_than=boot)
        wait_for(lambda: cluster[0].listening() and cluster[0].joined(), "the server to rejoin")
    assert_still_drained(cluster[1], slot)


def test_one_proceed_lets_a_reboot_go_that_two_clusters_cannot_spare(new_fleet):
    """Neither the gate's second server nor the servers' own stops wait again."""
    fleet = new_fleet("etcd", "nomad", machines=1, down=2).install("--timeout=5s")
    machine = fleet[0]
    machine.add_operator()
    for cluster in fleet.clusters:
        cluster.make_leader(cluster[2])
        cluster[1].kill()
    boot = machine.boot_id()

    machine.ssh("sudo systemctl reboot")
    wait_for(lambda: "is held, put off, waiting for quorum" in machine.warnings(), "a hold",
             every=0.5)
    assert machine.listening()
    machine.ssh("sudo bowout proceed")
    machine.wait_up(other_than=boot)
    assert "is held" not in machine.warnings().partition("has let this stop go")[2]
    for cluster in fleet.clusters:
        cluster[1].start()
    fleet.wait_back()
