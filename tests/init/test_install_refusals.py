"""`install` refuses a unit in which it would protect nothing, and says what would work."""
import pytest

UNITS = "/etc/systemd/system"


def add_unit(machine, name, *lines, start=True):
    machine.write(f"/run/systemd/system/{name}.service", "\n".join(["[Service]", *lines, ""]))
    machine.systemctl("daemon-reload")
    if start:
        machine.systemctl("start", name)


@pytest.mark.parametrize("name, lines, start, phrases", [
    ("agent", ["ExecStart=sleep 600"], True, ["runs no server", "bowout check"]),
    ("idle", ["ExecStart=sleep 600"], False, ["is not running", "--backend"]),
    ("etcd-compose", ["Type=oneshot", "RemainAfterExit=yes", "ExecStart=true"], True,
     ["no main process", "docker run --name", "bowout guard"]),
    ("detached", ["RemainAfterExit=yes", "ExecStart=true"], True, ["no main process"]),
    ("nameless", ["ExecStart=/usr/bin/docker run --rm etcd:3.5"], False, ["add --name"]),
])
def test_a_unit_with_no_server_to_find_is_left_alone(shared_unit, name, lines, start, phrases):
    machine = shared_unit("etcd").machine
    add_unit(machine, name, *lines, start=start)
    machine.settle()
    before = machine.run("find", UNITS, quiet=True).out
    for options in ([], ["--dry-run"], ["--mode=sidecar"]):
        machine.bowout("install", name, *options).expect(3, *phrases)
    assert machine.run("find", UNITS, quiet=True).out == before


def test_a_server_outside_the_unit_takes_the_operators_word(shared_unit):
    etcd = shared_unit("etcd")
    machine = etcd.machine
    add_unit(machine, "client", "ExecStart=sleep 600")
    machine.write("/run/etcd.env", f"ETCD_LISTEN_CLIENT_URLS={etcd.url}\n")
    machine.bowout("install", "client", "--server-config=/run/etcd.env").expect(3, "--endpoint")
    machine.bowout("install", "client", "--backend=etcd", "--endpoint", etcd.url).expect(0)
    machine.systemctl("stop", "client")
    assert etcd.cluster.slot()["holder"]["name"] == "n1"
    machine.bowout("uninstall", "client").expect(0)


def test_a_stopped_unit_is_known_by_its_image_or_by_backend(shared_unit):
    machine = shared_unit("etcd").machine
    add_unit(machine, "store", "ExecStart=/usr/bin/podman run registry.example/coreos/etcd:v3.6.0",
             start=False)
    add_unit(machine, "script", "ExecStart=/usr/local/bin/start", start=False)
    machine.bowout("install", "store", "--dry-run").expect(0)
    machine.bowout("install", "script", "--backend=etcd", "--dry-run").expect(0)


def test_a_server_that_is_about_to_start_is_waited_for(shared_unit):
    etcd = shared_unit("etcd")
    etcd.systemctl("stop")
    etcd.override("Type=simple", "ExecStart=",
                  f"ExecStart=sh -c 'sleep 2; exec {' '.join(etcd.inside_command())}'")
    etcd.systemctl("start")
    etcd.install()
    etcd.wait_back()
    etcd.systemctl("stop")
    assert etcd.cluster.slot()["holder"]["name"] == "n1"
