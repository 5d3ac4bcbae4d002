"""Credentials in a unit's environment reach bowout's processes outside that unit."""
import pytest

from lab import holds_for, wait_for

pytestmark = pytest.mark.slow

FILE = "/etc/default/consul"
REVOKED = "00000000-1111-2222-3333-444444444444"


def give_token(member, token=None):
    member.machine.write(FILE, f"CONSUL_HTTP_TOKEN={token or member.cluster.token}\n", 0o600)


@pytest.fixture
def consul(new_fleet):
    """A member of a Consul with ACLs. Its token is only in the unit's EnvironmentFile=."""
    member = new_fleet("consul", machines=1, auth=True).cluster[0]
    member.cluster[1].configure()
    give_token(member)
    member.override(f"EnvironmentFile={FILE}")
    return member


def origins(machine, *variables):
    return machine.run("env", *variables, "bowout", "check", "--json").json["target"]["origins"]


def wait_slot(member):
    wait_for(lambda: (member.cluster.slot() or {}).get("holder", {}).get("name") == member.name,
             f"{member} to take the slot")


def test_a_reboot_waits_for_its_turn_and_the_resume_frees_the_slot(consul):
    machine, other = consul.machine, consul.cluster[1]
    consul.install("--wait=2s")
    other.bowout("drain").expect(0)
    first_boot = machine.boot_id()
    machine.run("systemctl", "reboot")
    wait_for(lambda: other.name in machine.warnings(), "the reboot to wait for n2", every=0.5)
    assert consul.listening()
    other.bowout("resume").expect(0)
    wait_slot(consul)
    machine.wait_up(other_than=first_boot)
    consul.wait_back()
    assert "no token" not in machine.warnings() and "going on" not in machine.warnings()


@pytest.mark.parametrize("mode", ["hook", "sidecar"])
def test_a_restart_that_is_denied_takes_up_a_rotated_token(consul, mode):
    consul.set_up(mode, "--wait=1m")
    pid = consul.pid
    give_token(consul, REVOKED)
    consul.systemctl("restart", "--no-block")
    wait_for(lambda: f"CONSUL_HTTP_TOKEN in {FILE}" in consul.machine.journal(),
             "a denial that names the file", every=0.5)
    holds_for(lambda: consul.pid == pid, 1, "the server to run on")
    give_token(consul)
    wait_for(lambda: consul.pid not in (0, pid), "the restart")
    consul.wait_back()
    assert consul.machine.finding("last-stop")["level"] == "ok"
    assert consul.cluster.token not in consul.machine.journal()


def test_which_of_the_units_variables_count(consul):
    machine, token = consul.machine, consul.cluster.token
    consul.install()
    machine.bowout("check").expect(0, f"CONSUL_HTTP_TOKEN in {FILE}")
    unprivileged = machine.run("setpriv", "--reuid=server", "--regid=server", "--clear-groups",
                               "--reset-env", "bowout", "status")
    assert FILE not in unprivileged.err and "warning" not in unprivileged.err

    # The caller's own variable comes first, even before one that would outrank it.
    machine.write("/etc/unit.token", token, 0o600)
    consul.override("Environment=CONSUL_HTTP_TOKEN_FILE=/etc/unit.token",
                    f"Environment=CONSUL_HTTP_ADDR={consul.url}")
    found = origins(machine)
    assert found["token_file"] == "CONSUL_HTTP_TOKEN_FILE in the environment of consul.service"
    assert found["endpoint"] == "CONSUL_HTTP_ADDR in the environment of consul.service"
    machine.run("env", f"CONSUL_HTTP_TOKEN={REVOKED}", "bowout", "status").expect(4, "not valid")
    assert origins(machine, f"CONSUL_HTTP_TOKEN={REVOKED}") == found  # but not for `check`

    # As in the hook, an address that is not this server's is ignored.
    consul.override(f"Environment=CONSUL_HTTP_ADDR={consul.cluster[1].url}")
    assert machine.bowout("check", "--json").json["target"]["endpoint"] == consul.url

    for unset in ("CONSUL_HTTP_TOKEN", f"CONSUL_HTTP_TOKEN={token}"):
        consul.override(f"EnvironmentFile={FILE}", f"UnsetEnvironment={unset}")
        assert "token_file" not in origins(machine)

    # A BOWOUT_ variable beats bowout.conf, and yields to the caller's and to an installed option.
    machine.configure(token_file="/etc/unit.token")
    consul.override(f"EnvironmentFile={FILE}")
    assert origins(machine)["token_file"].startswith("/etc/bowout.conf:")
    machine.write(FILE, "BOWOUT_TOKEN_FILE=/etc/unit.token\n", 0o600)
    assert origins(machine)["token_file"] == f"BOWOUT_TOKEN_FILE in {FILE}"
    assert "/etc/own" in machine.run("env", "BOWOUT_TOKEN_FILE=/etc/own", "bowout", "status").err
    consul.install("--token-file=/etc/unit.token")
    assert "bowout" in origins(machine)["token_file"]


def test_a_file_that_another_account_can_change_is_not_trusted(consul):
    machine = consul.machine
    consul.install()
    for path in (FILE, "/etc/default"):
        machine.run("chown", "server", path).expect(0)
        machine.bowout("status").expect(4, "no token was given")
        machine.run("chown", "root", path).expect(0)
        machine.bowout("status").expect(0)


def test_each_unit_of_a_host_has_credentials_of_its_own(new_fleet):
    (machine,) = new_fleet("consul", "nomad", machines=1)
    for member in machine.members:
        name = member.cluster.backend
        member.override(f"Environment=BOWOUT_TOKEN_FILE=/etc/{name}.token")
        machine.write(f"/etc/{name}.token", REVOKED, 0o600)  # with no ACLs, any will do
        member.install()
    targets = [each["target"] for each in machine.bowout("check", "--json").json["servers"]]
    assert [target["token_file"] for target in targets] == ["/etc/consul.token", "/etc/nomad.token"]
