"""Under systemd the next start is as the unit now says, and not as the last one was."""
import shlex

import pytest

from lab import holds_for, wait_for
from lab.outcomes import findings

pytestmark = pytest.mark.slow
MISSING = ["ExecStart=", "ExecStart=/opt/new/etcd"]


def check(member):
    return member.machine.bowout("check", "--json")


def test_what_the_unit_now_says_decides(shared_unit):
    member = shared_unit("etcd")
    machine, program = member.machine, member.inside_command()[0]
    assert program in findings(check(member).expect(0), "program", "ok")[0]["detail"]
    machine.write("/etc/broken.yml", "name: [")
    machine.write("/etc/etcd.env", "ARGS='--config-file /etc/broken.yml'\n")
    for lines, code, cause in [
        (MISSING, 3, "/opt/new/etcd is missing"),
        (["EnvironmentFile=/etc/none.env"], 2, "/etc/none.env"),
        (["Environment=ETCD_CONFIG_FILE=/etc/broken.yml"], 2, "/etc/broken.yml"),
        (["EnvironmentFile=/etc/etcd.env", "ExecStart=", f"ExecStart={program} $ARGS"], 2,
         "/etc/broken.yml"),
        (["EnvironmentFile=-/etc/none.env"], 0, "quorum"),
        (["ExecStartPre=/bin/true", *MISSING], 0, "runs another command first"),
        (["Environment=ETCD_CONFIG_FILE=/run/made-at-boot.yml"], 0, "may not come back"),
        (["ExecStart=", f"ExecStart=/bin/sh -c {shlex.quote(program + ' --config-file /none')}"], 0,
         "quorum"),
    ]:
        member.override(*lines)
        machine.bowout("drain", "--dry-run").expect(code, cause)


@pytest.mark.parametrize("mode", ["hook", "sidecar", "wrapper"])
def test_a_restart_holds_until_the_mend_and_a_stop_does_not(shared_unit, mode):
    member = shared_unit("etcd").set_up(mode, "--wait=1s")
    machine, pid = member.machine, member.server_pid()
    member.override(f"Environment=ETCD_CONFIG_FILE={member.config_file}")
    member.systemctl("restart", "--no-block")
    member.wait_status("a mend")
    holds_for(lambda: member.listening() and member.cluster.slot() is None, 3, "the hold")
    member.write_config()
    wait_for(lambda: not machine.read(f"/proc/{pid}/comm"), "the restart to go on")
    member.wait_back()

    member.config_file.unlink()
    member.systemctl("stop")
    assert not member.listening()


def test_a_reboot_holds_with_no_slot_for_the_last_server_of_the_host(new_fleet):
    fleet = new_fleet("etcd", "nomad", machines=1).install()
    machine = fleet[0]
    nomad, boot = machine.members[1], machine.boot_id()
    text = nomad.config_file.read_text()
    nomad.config_file.write_text('{"half a line')
    machine.run("systemctl", "reboot")
    wait_for(lambda: "waits for a mend" in machine.journal(), "the hold", every=0.5)
    holds_for(lambda: machine.listening() and not any(c.slot() for c in fleet.clusters), 5,
              "the reboot to hold")
    nomad.config_file.write_text(text)
    machine.wait_up(other_than=boot)
    fleet.wait_back()


def test_what_else_the_unit_decides(shared_unit):
    member = shared_unit("etcd")
    machine, command = member.machine, shlex.join(member.inside_command())
    machine.write("/etc/private.yml", f"data-dir: {member.data_dir}\n", 0o600)
    private = "Environment=ETCD_CONFIG_FILE=/etc/private.yml"
    for lines, code, cause in [
        (["Environment=ETCD_NAME=twice"], 3, "both --name and its variable"),
        (["ExecStart=", f"ExecStart={command} --force-new-cluster"], 3, "force-new-cluster"),
        ([private], 2, "may not read /etc/private.yml"),
        ([private, "SupplementaryGroups=root"], 0, "may not come back"),
        ([private, "AmbientCapabilities=CAP_DAC_READ_SEARCH"], 0, "may not come back"),
        ([private, "User=root"], 0, "may not come back"),
    ]:
        member.override(*lines)
        machine.bowout("drain", "--dry-run").expect(code, cause)


@pytest.mark.parametrize("kind", ["etcd", "consul", "nomad"])
def test_a_reboot_that_the_server_would_not_outlast_waits_and_a_restart_does_not(new_fleet, kind):
    fleet = new_fleet(kind, machines=1, down=0).install()
    machine = fleet[0]
    member, boot = machine.members[0], machine.boot_id()

    # The running server keeps the files that it has open, and a copy takes their place.
    machine.run("sh", "-ec", f"""
        mkdir /srv/memory; mount -t tmpfs tmpfs /srv/memory; cp -a {member.data_dir} /srv/memory
        mount --bind /srv/memory/data {member.data_dir}""").expect(0)
    [finding] = findings(check(member).expect(1), "data", "fail")
    assert "will not outlast a reboot" in finding["detail"]
    machine.run("umount", member.data_dir).expect(0)

    member.systemctl("disable")
    [finding] = findings(check(member).expect(1), level="fail")
    assert finding["name"] == "boot" and "will not start at boot" in finding["detail"]
    if kind != "etcd":
        return
    member.systemctl("restart")
    member.wait_back()
    machine.run("systemctl", "reboot")
    wait_for(lambda: "waits for a mend" in machine.journal(), "the hold", every=0.5)
    holds_for(lambda: machine.listening() and not member.cluster.slot(), 3, "the reboot to wait")
    member.systemctl("enable")
    machine.wait_up(other_than=boot)
    fleet.wait_back()
