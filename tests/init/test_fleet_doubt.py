"""Reboots that wait in doubt, and a power-off that does not."""
import itertools

import pytest

from lab import holds_for, in_parallel, wait_for
from lab.doubt import drain_records
from lab.logins import new_login

pytestmark = pytest.mark.slow

STEP, STEP_LOG = "/usr/local/bin/before-stop", "/var/log/before-stop"
TOKEN = "/etc/bowout.token"
TIMEOUT = 8


def test_revoked_token_keeps_every_reboot_waiting_until_it_is_replaced(new_fleet):
    fleet = new_fleet("consul", auth=True, down=2)
    login = new_login(fleet.cluster)

    def hand_out():
        """The lab's own file is below /dev, which the unit that resumes does not see."""
        for machine in fleet:
            machine.write(TOKEN, login.file.read_text(), 0o600)

    hand_out()
    for machine in fleet:
        machine.configure(timeout=f"{TIMEOUT}s", token_file=TOKEN)
    in_parallel(lambda member: member.install(), fleet.cluster)
    boots = {machine: machine.boot_id() for machine in fleet}
    login.revoke()

    def all_serve():
        return all(machine.listening() for machine in fleet)

    def all_name_the_file():
        assert all_serve(), "a server has stopped"
        return all(TOKEN in machine.journal("--unit=bowout-wait") for machine in fleet)

    with fleet.in_use():
        in_parallel(lambda machine: machine.run("systemctl", "reboot"), fleet)
        wait_for(all_name_the_file, "every machine to name the token's file", every=0.5)
        holds_for(all_serve, TIMEOUT + 2, "every server to outlast --timeout")
        assert {machine: machine.boot_id() for machine in fleet} == boots
        login.renew()
        hand_out()
        wait_for(lambda: all(machine.boot_id() not in ("", boots[machine]) for machine in fleet),
                 "every machine to boot again", timeout=300, every=0.5)
        fleet.wait_back()


def test_gate_runs_no_site_step_until_it_has_the_slots_of_both_servers(new_fleet):
    """Each server leads, and hands over when the gate has waited for its slot for --wait."""
    fleet = new_fleet("etcd", "nomad", machines=1, down=2)
    machine = fleet[0]
    machine.write(STEP, f"#!/bin/sh\necho ran >>{STEP_LOG}\n", 0o755)
    fleet.install(f"--before-stop={STEP}")
    for cluster in fleet.clusters:
        cluster[1].bowout("drain", "--server", cluster.backend).expect(0)
        cluster.make_leader(cluster[0])
    boot = machine.boot_id()

    def wait_hand_over(clusters):
        return wait_for(lambda: [each for each in clusters if each.leader() is not each[0]],
                        "the waiting leader to hand over")[0]

    machine.run("systemctl", "reboot")
    first = wait_hand_over(fleet.clusters)
    first[1].bowout("resume", "--server", first.backend).expect(0)
    second = wait_hand_over([each for each in fleet.clusters if each is not first])
    assert machine.listening() and machine.boot_id() == boot
    assert machine.read(STEP_LOG) is None, "--before-stop ran while a slot was still another's"

    second[1].bowout("resume", "--server", second.backend).expect(0)
    machine.wait_up(other_than=boot)
    fleet.wait_back()
    assert machine.read(STEP_LOG)


def test_wait_of_a_power_off_does_not_start_afresh_when_the_slot_passes_on(new_fleet):
    fleet = new_fleet("etcd", machines=1).install("--wait=8s")
    machine, cluster = fleet[0], fleet.cluster
    records, passes = drain_records(cluster[1], cluster[2]), itertools.count(1)
    cluster.write_slot(records[0])

    def pass_the_slot_on_until_it_stops():
        cluster[1].put(cluster.slot_key, records[next(passes) % 2])
        return not machine.listening()

    machine.run("systemctl", "poweroff")
    wait_for(pass_the_slot_on_until_it_stops, "the server to stop", every=2)
    machine.process.wait(120)
    assert next(passes) > 3, "it did not wait while the slot changed hands"
