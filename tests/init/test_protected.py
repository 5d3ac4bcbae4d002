"""`install` and `check` judge by what a stop will have, and "protected" rests on a recent proof."""
import functools
import json
import os
from pathlib import Path

import pytest

from lab import in_parallel, wait_for
from lab.etcd import ROOT_PASSWORD
from lab.nomad import CLIENT_RULES
from lab.outcomes import findings
from lab.pki import CA
from lab.site import reports
from machine import SERVER_UID
from release import units

pytestmark = pytest.mark.slow

PROVER, TIMER = "bowout-prove.service", "bowout-prove.timer"


@pytest.fixture
def secured_fleet(new_fleet, monkeypatch):
    """With TLS and logins. The servers' account may read their keys."""
    issue = CA.issue

    def issue_to_server(*args, **options):
        identity = issue(*args, **options)
        os.chown(identity.key, SERVER_UID, SERVER_UID)
        return identity
    monkeypatch.setattr(CA, "issue", issue_to_server)
    return functools.partial(new_fleet, tls=True, auth=True)


def login(cluster):
    """What an administrator has in the shell."""
    if cluster.backend == "etcd":
        return f"ETCDCTL_USER=root:{ROOT_PASSWORD}"
    return f"{'CONSUL_HTTP' if cluster.backend == 'consul' else 'NOMAD'}_TOKEN={cluster.token}"


def as_admin(member, *argv, **options):
    path = f"PATH=/opt/{member.cluster.backend}/bin:/usr/bin"
    return member.machine.run("env", path, login(member.cluster), *argv, **options)


def paste_what_check_prints(member):
    shown = as_admin(member, "bowout", "check").expect(1, "went without").out
    script = shown.partition("      fix:\n\n")[2].partition("\n)\n")[0] + "\n)\n"
    assert "openssl" not in script
    return as_admin(member, "bash", text=script).expect(0, "bowout is installed", " 0 failed")


def seen_from(machine):
    members = machine.run("bowout", "status", "--json", quiet=True).expect(0).json["members"]
    return {each["name"].removesuffix(".global"): each for each in members}


def revoke(member):
    backend = member.cluster.backend
    if backend == "etcd":
        member.cluster[1].etcdctl("user", "delete", f"bowout-{member.name}")
        return
    command = {"consul": "consul acl token read -self | sed -n 's/^AccessorID: *//p'",
               "nomad": "nomad acl token self | sed -n 's/^Accessor ID *= *//p'"}[backend]
    way_in = "\n".join(line for line in member.pasted.splitlines()
                       if "export " in line and "$" not in line)
    variable = login(member.cluster).partition("=")[0]
    as_admin(member, "bash", "-ec", f"""{way_in}
        id=$(export {variable}=$(cat /etc/bowout-{backend}.token); {command})
        {backend} acl token delete {'-id' if backend == 'consul' else ''} "$id"
        """).expect(0)


def assert_refused(member):
    """The shell's login works for a command, and so would have passed for the stop's."""
    machine = member.machine
    wait_for(lambda: as_admin(member, "bowout", "status").code == 0, "the server to answer")
    before = units.listing(machine)
    as_admin(member, "bowout", "install", member.unit).expect(3, "could never take its turn")
    refusal = machine.bowout("install", member.unit, "--json").expect(3)
    assert units.listing(machine) == before and machine.read("/var/lib/bowout") is None
    [member.pasted] = {each["fix"] for each in findings(refusal, level="fail")
                       if "\n" in each["fix"]}


def assert_knows_of_revocation(member):
    machine = member.machine
    revoke(member)
    wait_for(lambda: machine.bowout("check").code == 1, "the revocation to reach the member")
    machine.systemctl("start", PROVER)
    assert "is not protected" in machine.warnings()
    assert 'bowout_proof_failed{' in machine.read("/run/bowout.prom")
    assert 'bowout_proof_failed_info{' in machine.read("/run/bowout.prom")
    unaided = machine.bowout("status")
    assert unaided.code == 4 or "is not protected" in unaided.out
    flags = [f"--{key}={value}" for key, value in member.cluster.login.items()]
    status = machine.bowout("status", *flags).expect(0, "not protected: n1", "proof has failed")
    assert status.out.count("not protected: ") == 1
    as_admin(member, "bowout", "check").expect(1)
    machine.bowout("install", member.unit).expect(3)


def name_textfile(machine):
    machine.run("sed", "-i", "1i textfile = /run/bowout.prom", "/etc/bowout.conf").expect(0)


def test_consul_on_loopback_from_nothing_to_protected_by_pasting(secured_fleet):
    fleet = secured_fleet("consul")
    for member in fleet.cluster:
        member.config["client_addr"] = "127.0.0.1"
        member.write_unit()
    in_parallel(lambda member: member.systemctl("restart"), fleet.cluster)
    first = fleet.cluster[0]
    wait_for(lambda: "safe to stop: yes" in as_admin(first, "bowout", "status").out, "a leader")
    assert_refused(first)
    assert "https://127.0.0.1:" in first.pasted
    name_textfile(first.machine)
    for member in fleet.cluster:
        paste_what_check_prints(member)
    for machine in fleet:
        assert [each["protected"] for each in seen_from(machine).values()] == [True] * 3
    assert_knows_of_revocation(first)
    paste_what_check_prints(first)
    assert seen_from(first.machine)["n1"]["protected"]


@pytest.mark.parametrize("kind", ["etcd", "nomad"])
def test_from_nothing_to_protected_by_pasting(secured_fleet, kind):
    member, other, _ = secured_fleet(kind, machines=1).cluster
    other.configure()
    assert_refused(member)
    is_total = kind == "nomad" or other.cluster.status_needs_login()
    assert ("EVERY right" in member.pasted) == is_total
    assert not reports(other)["n1"]["protected"]
    name_textfile(member.machine)
    paste_what_check_prints(member)
    assert reports(other)["n1"]["protected"]
    assert member.machine.run("sh", "-c", f"stat -c %a /etc/bowout-{kind}.*").out == "600\n"
    pid = member.pid
    member.systemctl("restart")
    member.wait_back()
    assert member.pid != pid and member.machine.finding("last-stop")["level"] == "ok"
    assert_knows_of_revocation(member)
    paste_what_check_prints(member)
    assert seen_from(member.machine)["n1"]["protected"]


def test_what_a_wrapper_cannot_read_and_a_cluster_that_is_down(new_fleet):
    member, *others = cluster = new_fleet("consul", machines=1, auth=True).cluster
    machine = member.machine
    member.override("ProtectHome=yes")
    member.systemctl("restart")
    member.wait_back()
    for path, mode in ("/etc/token", 0o600), ("/home/token", 0o644):
        machine.write(path, cluster.token, mode)
        machine.bowout("install", "consul", "--mode=wrapper", f"--token-file={path}").expect(
            3, f"cannot read {path}")
    machine.bowout("install", "consul", "--token-file=/etc/missing").expect(3, "/etc/missing")
    machine.run("env", "BOWOUT_TOKEN_FILE=/etc/token", "bowout", "install", "consul").expect(3)
    machine.configure(token_file="token")
    machine.run("env", "--chdir=/etc", "bowout", "install", "consul").expect(3, "relative path")
    machine.configure()
    machine.bowout("check", "--token-file=/etc/token").expect(0, "warn  flags: ")

    # It is protection only once the server runs under it.
    machine.run("chown", "server", "/etc/token").expect(0)
    member.install("--mode=wrapper", "--token-file=/etc/token")
    assert not seen_from(machine)["n1"]["protected"]
    member.systemctl("restart")
    wait_for(lambda: machine.bowout("status").code == 0 and seen_from(machine)["n1"]["protected"],
             "the wrapper's proof")
    machine.bowout("uninstall", "consul").expect(0)

    # With no leader, a server that has just started cannot look a good token up.
    machine.write("/etc/token", open(cluster.add_token("any", 'operator = "read"')).read())
    for other in others:
        other.kill()
    member.signal(9)
    wait_for(lambda: not member.is_wrapped() and member.listening(), "the server to start again")
    member.install("--token-file=/etc/token").expect(0, "not yet proven")


def test_the_timer_repeats_the_proof_and_uninstall_takes_it_away(new_fleet):
    member, other, _ = cluster = new_fleet("consul", machines=1).cluster
    machine, key = member.machine, f"{cluster.slot_key}-members"
    name_textfile(machine)
    first_line = member.install().out.splitlines()[0]
    assert first_line == "consul.service: bowout is installed"
    assert "bowout_member_protected{" in machine.read("/run/bowout.prom")
    assert "OnUnitActiveUSec=2min" in machine.systemctl("show", TIMER)
    wait_for(lambda: machine.show("bowout-resume@consul.service", "ActiveState") == "inactive")

    member.override("ExecStop=", name="zzz.conf")
    machine.systemctl("start", PROVER)
    assert "no longer runs bowout" in reports(other)["n1"]["why_unprotected"]
    member.override(name="zzz.conf")

    machine.systemctl("stop", TIMER)
    assert machine.finding("timer")["level"] == "warn"
    machine.write(f"/run/systemd/system/{TIMER}.d/often.conf",
                  "[Timer]\nOnActiveSec=1\nOnUnitActiveSec=1\nAccuracySec=100ms\n")
    machine.systemctl("daemon-reload")
    machine.systemctl("start", TIMER)
    for _ in range(2):
        record = json.loads(cluster.get(key))
        record["members"][0]["confirmed"] = "2001-01-01T00:00:00Z"
        cluster.put(key, json.dumps(record))
        machine.run("rm", "/run/bowout.prom").expect(0)
        wait_for(lambda: reports(other)["n1"]["protected"] and machine.read("/run/bowout.prom"),
                 "the next proof")
    machine.run("rm", "-r", f"/run/systemd/system/{TIMER}.d").expect(0)
    machine.systemctl("daemon-reload")
    machine.reboot()
    member.wait_back()
    assert machine.are_active(TIMER)

    machine.systemctl("start", PROVER)
    wait_for(lambda: machine.show("bowout-resume@consul.service", "ActiveState") == "inactive")
    machine.bowout("uninstall", "consul", "--purge").expect(0, "Removed bowout's keys")
    machine.settle()
    assert not machine.are_active(TIMER) and machine.read("/run/bowout.prom") is None
    assert not cluster.keys(cluster.slot_key)


def test_a_token_that_cannot_hand_over_is_installed_but_is_no_protection(new_fleet):
    fleet = new_fleet("nomad", machines=1, auth=True)
    machine, member = fleet[0], fleet.cluster[0]
    token = fleet.cluster.add_token("bowout", CLIENT_RULES)
    machine.write("/etc/client.token", Path(token).read_text(), 0o600)
    member.install("--token-file=/etc/client.token").expect(0, "would skip a step")
    seen = seen_from(machine)["n1"]
    assert seen["protected"] is False and "management" in seen["why_unprotected"]
