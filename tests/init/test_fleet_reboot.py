"""Every machine is told to reboot at once, and each stays down for longer than --wait."""
import pytest

from fleet import DEBIAN_ETCD, WAIT

pytestmark = pytest.mark.slow


def test_three_machines_with_debians_etcd(new_fleet):
    new_fleet(DEBIAN_ETCD).install().assert_all_reboot_in_turn()


def test_five_machines_among_which_are_a_sidecar_and_a_wrapper(new_fleet):
    fleet = new_fleet("etcd", size=5)
    fleet.install(on=fleet[:3])
    for member, mode in zip(fleet.cluster[3:], ("sidecar", "wrapper")):
        member.set_up(mode, f"--wait={WAIT}s")
    fleet.assert_all_reboot_in_turn()


def test_three_machines_that_each_run_consul_nomad_and_vault(new_fleet):
    new_fleet("consul", "nomad", "vault").install().assert_all_reboot_in_turn()


def test_three_consul_machines_that_autopilot_drops_while_they_are_down(new_fleet):
    """It does by default. The two voters that are left have none to spare, and still hold."""
    fleet = new_fleet("consul", down=15, config={"autopilot": {"cleanup_dead_servers": True}})
    fleet.install().assert_all_reboot_in_turn()
    assert any("Attempting removal of failed server" in machine.journal() for machine in fleet)
