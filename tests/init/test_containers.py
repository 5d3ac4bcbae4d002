"""A member in a container of Podman, Docker or containerd, which a unit runs."""
import pytest

from containers import CTR, DOCKER_START, IMAGE, KUBESPRAY, PODMAN, QUADLET
from lab import holds_for, wait_for

pytestmark = pytest.mark.slow
SHAPES = {"quadlet": QUADLET, "podman-published": PODMAN._replace(published=True),
          "kubespray": KUBESPRAY, "docker-start-published": DOCKER_START._replace(published=True),
          "ctr": CTR}

# etcd sets aside 128 MB for its log, and a container's /dev/shm has half of that.
ROOM = "--shm-size=256m"
STRAY = ("/bin/etcd --data-dir=/dev/shm/x --listen-client-urls=http://127.0.0.1:22379 "
         "--advertise-client-urls=http://127.0.0.1:22379 --listen-peer-urls=http://127.0.0.1:0")


def picture(member):
    """All that `uninstall` must put back."""
    return (member.machine.run("find", "/etc/systemd", quiet=True).out,
            member.machine.run("systemctl", "cat", member.unit, quiet=True).out)


def stays_stopped(member):
    member.machine.settle()
    holds_for(lambda: not member.server_pid(), 2, "nothing to revive the server")
    assert member.show("ActiveState") in ("inactive", "failed")


def is_passed_over(machine, *command):
    """The etcd that a unit with this command line starts."""
    machine.run("systemd-run", "--unit=stray", "--collect", *command).expect(0)
    pid = wait_for(lambda: machine.run("pgrep", "-x", "etcd", quiet=True).out, "a stray etcd")
    machine.bowout("status").expect(2, f"pid {int(pid)} looks like etcd", "anyone can start")
    machine.run("pkill", "-KILL", "-x", "etcd").expect(0)
    machine.run("systemctl", "stop", "stray")
    wait_for(lambda: machine.show("stray", "LoadState") == "not-found", "its unit to go")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_restart_waits_for_its_turn_and_a_stop_goes_through_the_unit(container_fleet, shape):
    fleet = container_fleet("etcd", SHAPES[shape], tls=True)
    cluster, machine, etcd = fleet.cluster, fleet[0], fleet.cluster[0]
    stock = picture(etcd)
    found = machine.bowout("check", "--json").expect(0).json
    assert found["target"]["pid"] == etcd.server_pid()
    assert machine.finding("unit")["fix"] == "bowout install etcd.service"

    fleet.install()
    report = machine.bowout("check", "--json").expect(0).json
    [others] = [finding for finding in report["checks"]
                if finding["level"] != "ok" and finding["name"] != "http-port"]
    assert others["name"] == "protection" and "n1" not in others["detail"]
    cluster.make_leader(etcd)
    cluster[2].kill()
    pid = etcd.server_pid()
    machine.run("systemctl", "restart", etcd.unit).expect(1, "canceled")
    assert "quorum" in machine.wait_put_off()["waiting_for"] and etcd.server_pid() == pid
    cluster[2].start()
    wait_for(lambda: etcd.server_pid() not in (0, pid), "the restart")
    etcd.wait_back()
    etcd.wait_journal("took the slot", "quorum holds", "handed leadership", "freed the slot")
    assert "going on" not in etcd.journal()

    machine.bowout("stop").expect(0, "stopping etcd.service through its service manager")
    stays_stopped(etcd)
    assert cluster.slot()["holder"]["name"] == "n1"
    machine.bowout("status").expect(0, "etcd:n1 is down", "etcd.service")
    etcd.start().wait_back()

    machine.bowout("uninstall", "etcd").expect(0)
    assert picture(etcd) == stock
    machine.bowout("stop").expect(0, "stopping etcd.service through its service manager")
    stays_stopped(etcd)


def test_consul_as_uid_100_behind_an_init_restarts_cleanly_and_leaves(container_fleet):
    fleet = container_fleet("consul", QUADLET)
    machine, consul = fleet[0], fleet.cluster[0]
    members = fleet.cluster.members()
    assert machine.bowout("check", "--json").expect(0).json["target"]["pid"] == consul.server_pid()
    machine.bowout("install", "consul", "--mode=wrapper").expect(3, "--mode hook or sidecar")
    for mode in ("hook", "sidecar"):
        consul.set_up(mode, "--wait=1m").systemctl("restart")
        consul.wait_back()
        consul.wait_journal("took the slot", "quorum holds", "freed the slot")
        assert consul.failures() == 0 and fleet.cluster.members() == members
    consul.set_up("hook")
    machine.bowout("leave", "--min-voters=2").expect(0)
    stays_stopped(consul)
    assert sorted(peer.name for peer in fleet.cluster[1].members()) == ["n2", "n3"]


def test_a_power_off_leaves_before_the_containers_scope_is_stopped(container_fleet):
    fleet = container_fleet("etcd", PODMAN, size=4).install("--policy=leave-on-poweroff")
    etcd = fleet.cluster[0]
    assert "libpod-" in fleet[0].read(f"/proc/{etcd.server_pid()}/cgroup")
    fleet.cluster.make_leader(etcd)
    fleet[0].power_off()
    assert sorted(peer.name for peer in fleet.cluster[1].members()) == ["n2", "n3", "n4"]
    assert "handed leadership" in fleet[0].journal("--output=cat")


def test_root_may_start_it_by_hand_or_on_a_bridge_and_nobody_else_is_trusted(container_fleet):
    fleet = container_fleet("etcd", PODMAN)
    machine, etcd = fleet[0], fleet.cluster[0]
    etcd.systemctl("stop")

    # In root's container, but started beside its first process by an account that logged in.
    is_passed_over(machine, "podman", "run", "--rm", ROOM, "--network=host", IMAGE, "sh", "-c",
                   f"busybox sleep 600 & /bin/entry-point {STRAY}; true")
    machine.run("sh", "-ec", "cd /srv; mkdir home; cp -a image home; chown -R server home"
                ).expect(0)
    is_passed_over(machine, "--uid=server", "--setenv=HOME=/srv/home",
                   "--setenv=XDG_RUNTIME_DIR=/srv/home", "podman", "--storage-driver=vfs",
                   "--cgroup-manager=cgroupfs", "run", "--rm", ROOM, "--network=host", "--pid=host",
                   "--rootfs", "/srv/home/image", *STRAY.split())

    machine.run("sh", "-c", f"podman run -d --name byhand {etcd.container()}").expect(0)
    etcd.wait_listening().cluster.wait_healthy()
    machine.bowout("drain").expect(0, "n1 is drained")
    assert etcd.cluster.slot()["holder"]["name"] == "n1"
    machine.bowout("resume").expect(0)

    inner = "--listen-client-urls=http://0.0.0.0:2379 --advertise-client-urls=http://alone:2379"
    machine.write("/etc/systemd/system/alone.service", "[Service]\nExecStart=podman run --rm "
                  f"{ROOM} --user 1001 {IMAGE} etcd --data-dir=/dev/shm/x {inner}\n")
    machine.systemctl("start", "alone")
    wait_for(lambda: machine.bowout("status", "--server=default").code == 0, "the other etcd")
    target = machine.bowout("check", "--unit=alone", "--json").json["target"]
    assert target["endpoint"].startswith("http://10.88.")
    assert machine.bowout("check", "--json").json["target"]["endpoint"] == etcd.url
