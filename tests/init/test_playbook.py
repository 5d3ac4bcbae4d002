"""contrib/ansible, run by Ansible on machines with real systemd."""
import json
import re
import shutil
import subprocess

import pytest

from lab import ROOT, DownMonitor, Result, Writers, need_program
from lab.programs import clean_env
from machine import HERE
from portable import SECRET_FILE, login, output, package, release

pytestmark = pytest.mark.slow
TASK_FAILED = 2


def run_playbook(name, members, folder, variables, *options):
    inventory = folder / "inventory.json"
    inventory.write_text(json.dumps({"all": {
        "hosts": {member.name: {"ansible_host": str(member.machine.cgroup)} for member in members},
        "vars": {**variables,
                 "ansible_ssh_executable": str(HERE / "ssh"), "ansible_ssh_args": "",
                 "ansible_ssh_transfer_method": "piped", "ansible_pipelining": True,
                 "ansible_become": False, "ansible_python_interpreter": "/usr/bin/python3"}}}))
    return Result.of(
        [need_program("ansible-playbook"), "--inventory", inventory, *options,
         ROOT / "contrib/ansible" / name], ["ansible-playbook", name],
        env={**clean_env(), "HOME": str(folder), "LC_ALL": "C.UTF-8"}, stdin=subprocess.DEVNULL,
        timeout=1800)


def patch_and_reboot(cluster, folder, upgrade_command):
    return run_playbook("patch-and-reboot.yml", cluster, folder, {}, "--extra-vars",
                        json.dumps({"upgrade_command": upgrade_command}))


def test_playbook_halts_on_a_failure_and_then_rolls_the_cluster(make_cluster, boot, tmp_path):
    need_program("ansible-playbook")
    cluster = make_cluster("etcd", start=False)
    machines = [boot(cluster).adopt(member).machine for member in cluster]
    cluster.start()
    boots = [machine.boot_id() for machine in machines]

    patch_and_reboot(cluster, tmp_path, "false").expect(TASK_FAILED, '"cmd": ["false"]')
    assert cluster.slot()["holder"]["name"] == "n1"
    assert [machine.boot_id() for machine in machines] == boots

    with Writers(cluster) as writers, DownMonitor(cluster) as monitor:
        patch_and_reboot(cluster, tmp_path, "touch /etc/patched").expect(0)
    assert monitor.order == ["n1", "n2", "n3"]
    assert not writers.lost()
    assert cluster.slot() is None
    for machine, before in zip(machines, boots):
        assert machine.boot_id() != before
        assert machine.read("/etc/patched") == ""


class Role:
    """protect.yml on n1 of a secured cluster, with all that Ansible can be made to show."""

    def __init__(self, fleet, folder, **variables):
        self.member, self.machine, self.folder = fleet.cluster[0], fleet[0], folder
        self.secret, config = login(fleet.cluster)
        self.variables = {
            "bowout_packages": str(release()), "bowout_units": [fleet.cluster.backend],
            "bowout_secrets": {"secret": self.secret}, "bowout_config": config, **variables}

    def run(self, *options, **variables):
        result = run_playbook("protect.yml", [self.member], self.folder,
                              {**self.variables, **variables}, "-vvv", "--diff", *options)
        assert self.secret not in result.out + result.err + self.machine.journal()
        return result

    def changes(self, *options):
        return int(re.search(r" changed=(\d+) ", self.run(*options).expect(0).out)[1])


@pytest.mark.portable
@pytest.mark.parametrize("suite, form, kind", [
    ("bookworm", "deb", "consul"),
    pytest.param("bookworm", "rpm", "nomad", marks=pytest.mark.packages),
    pytest.param("trixie", "tar", "consul", marks=pytest.mark.packages)])
def test_role_protects_a_member_and_then_changes_nothing(bare_fleet, tmp_path, suite, form, kind):
    fleet = bare_fleet(suite, form, kind, machines=1)
    role = Role(fleet, tmp_path, **({} if form == "deb" else {"bowout_format": form}))
    member, machine, pid = role.member, role.machine, role.member.pid

    assert role.changes() > 0
    assert machine.run("stat", "--format=%a %U", SECRET_FILE).out == "600 root\n"
    holders = machine.run("grep", "-rlsF", role.secret, "/etc", "/root", "/tmp", "/var").out
    assert holders.split() == [SECRET_FILE]
    assert role.changes() == 0
    assert member.pid == pid
    member.systemctl("stop")
    assert fleet.cluster.slot()["holder"]["id"] == member.id


@pytest.mark.portable
@pytest.mark.packages
def test_role_upgrades_and_fails_where_a_stop_would(bare_fleet, tmp_path):
    fleet = bare_fleet("bookworm", "deb", "consul", machines=1)
    role = Role(fleet, tmp_path)
    member, machine, pid = role.member, role.machine, role.member.pid

    role.run(bowout_units="consul").expect(TASK_FAILED, "Set bowout_units to a list")
    damaged = shutil.copytree(release(), tmp_path / "damaged")
    with open(damaged / package("deb").name, "ab") as file:
        file.write(b"\0")
    role.run(bowout_packages=str(damaged)).expect(TASK_FAILED, "did NOT match")
    assert role.changes("--check") > 0
    assert machine.read("/usr/bin/bowout") is None and machine.read("/etc/bowout.conf") is None

    machine.run("sh", "-ec", f"cd /run; dpkg-deb -R /mnt/{package('deb').name} old; "
                "sed -i 's/^Version:.*/Version: 0.0.1/' old/DEBIAN/control; "
                "dpkg-deb -Znone -b old; dpkg -i old.deb").expect(0)
    role.run(bowout_secrets={"secret": "00000000-1111-2222-3333-444444444444"}).expect(
        TASK_FAILED, "a stop could never take its turn")
    assert "bowout" not in member.show("ExecStop")
    assert machine.run("dpkg-query", "--show", "--showformat=${Version}\n", "bowout").out == output(
        "dpkg-deb", "--field", package("deb"), "Version")
    role.run().expect(0)

    role.run(bowout_config="kil-after = 1s\n").expect(TASK_FAILED, "unknown key 'kil-after'")
    role.run(bowout_secrets={"secret": ""}).expect(TASK_FAILED, "Empty: secret")
    role.run(bowout_secrets={"secret": role.secret, "other": "{{ unset }}"}).expect(TASK_FAILED)
    assert role.changes() == 0

    fleet.cluster[1].kill()
    fleet.cluster[2].kill()
    failed = role.run().expect(TASK_FAILED)
    assert re.findall(r"^TASK \[bowout : (.*)\]", failed.out, re.M)[-1] == "Run bowout check"
    assert member.pid == pid
