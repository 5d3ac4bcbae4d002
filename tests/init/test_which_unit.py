"""What a unit, and what `install` was given, say about which server is meant."""
import pytest

from lab import wait_for
from lab.outcomes import findings, holder
from machine import MODES

KINDS = ["etcd", "consul", "nomad"]


def drop_in(member):
    return member.machine.read(f"/etc/systemd/system/{member.unit}.d/zz-bowout.conf")


def break_unit(member):
    """As an upgrade to a program that does not start."""
    member.override("ExecStart=", "ExecStart=/bin/sh -c 'exit 9'", "Restart=no")
    member.machine.run("systemctl", "restart", member.unit)
    wait_for(lambda: member.show("ActiveState") == "failed", "the unit to fail")


@pytest.mark.parametrize("kind", KINDS)
def test_every_command_sees_the_installed_options_and_a_repeat_keeps_them(shared_unit, kind):
    member = shared_unit(kind)
    machine = member.machine
    member.install("--wait=20m", "--timeout=30s", "--kill-after=15s", "--expect-voters=5")
    [unit] = findings(machine.bowout("check", "--json").expect(1), "unit", "ok")
    assert "20 min 45 s" in unit["detail"]
    for way in [], ["--pid", member.pid], ["--unit", member.unit], ["--endpoint", member.url]:
        machine.bowout("drain", *way).expect(3, "5 are expected")
    written = drop_in(member)
    assert member.install("--json").json["changed"] is False and drop_in(member) == written
    member.install("--expect-voters=3")
    assert drop_in(member) == written.replace("voters=5", "voters=3")
    machine.bowout("drain", "--dry-run").expect(0)


def test_a_repeat_keeps_the_mode_and_a_new_mode_says_what_it_drops(shared_unit):
    etcd = shared_unit("etcd")
    etcd.install("--mode=sidecar", "--listen=unix:/run/api.sock", "--reason=kept")
    assert etcd.install("--json").json["changed"] is False
    etcd.install("--mode=hook").expect(0, "dropping --listen")
    assert "--reason=kept" in drop_in(etcd) and "--listen" not in drop_in(etcd)


def test_an_installed_config_file_is_every_commands(shared_unit):
    etcd = shared_unit("etcd")
    etcd.machine.write("/etc/other.conf", "[etcd]\nexpect-voters = 5\n")
    etcd.install("--config=/etc/other.conf")
    etcd.machine.bowout("drain").expect(3, "5 are expected")


@pytest.mark.parametrize("kind", KINDS)
def test_a_unit_that_has_failed_is_down_although_bowout_never_met_it(shared_unit, kind):
    member = shared_unit(kind)
    break_unit(member)
    member.machine.bowout("status").expect(4, f"{kind} is down", f"{member.unit} has failed")
    member.machine.bowout("check").expect(1, f"{kind} is down")


@pytest.mark.parametrize("mode", MODES)
def test_a_failed_upgrade_is_rolled_back_under_guard(shared_unit, mode):
    etcd = shared_unit("etcd").set_up(mode)
    machine = etcd.machine
    wait_for(lambda: machine.run("sh", "-c", "grep -rq '\"product\"' /var/lib/bowout").code == 0,
             "the automatic resume")
    name = "zzz-upgrade.conf"
    etcd.override("ExecStart=", "ExecStart=/bin/sh -c 'exit 9'", "Restart=no", name=name)
    machine.run("systemctl", "restart", etcd.unit)
    wait_for(lambda: etcd.show("ActiveState") == "failed", "the unit to fail")
    machine.bowout("status").expect(0, "etcd:n1 is down", "etcd.service has failed")
    machine.bowout("guard", "--", "sh", "-ec",
                   f"rm /etc/systemd/system/{etcd.unit}.d/{name}; systemctl daemon-reload; "
                   f"systemctl start {etcd.unit}").expect(0, "etcd:n1 is down")
    assert etcd.alive() and etcd.cluster.slot() is None


def test_an_installed_unit_that_never_ran_is_down(shared_unit):
    consul = shared_unit("consul")
    consul.systemctl("stop")
    consul.systemctl("reset-failed")  # a stock Consul fails each stop
    consul.install()
    consul.machine.bowout("drain").expect(4, "consul is down", "consul.service is not running")


def test_root_and_a_wrapper_with_an_account_of_its_own_share_one_state(shared_unit):
    consul = shared_unit("consul").set_up("wrapper")
    machine = consul.machine
    assert machine.bowout("check", "--json").json["target"]["pid"] == consul.server_pid()
    machine.bowout("stop", "--maintenance").expect(0)
    assert holder(consul.cluster) == ("n1", "stop")
    machine.settle()
    consul.start().wait_back()
    assert "_node_maintenance" not in consul.api("GET", "/v1/agent/checks")
    files = machine.run("find", "/var/lib/bowout", "-type", "f", "-printf", r"%u %h\n").out
    assert set(files.splitlines()) == {"server /var/lib/bowout/consul.service"}


def test_a_restart_after_an_edit_takes_its_turn_and_is_resumed_at_the_new_port(new_unit):
    etcd = new_unit("etcd", yaml=True).set_up("hook")
    etcd.cluster.make_leader(etcd)
    etcd.port += 20
    etcd.url = f"http://{etcd.address}:{etcd.port}"
    etcd.write_config()
    etcd.systemctl("restart")
    etcd.wait_back()
    for line in "took the slot", "quorum holds", "handed leadership", "freed the slot":
        wait_for(lambda: line in etcd.journal(), repr(line))
