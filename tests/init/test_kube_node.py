"""`bowout install` on one node of Kubernetes."""
import pytest

from fleet import WAIT
from kube import MANIFEST, rke2_fleet
from lab import holds_for, wait_for
from lab.site import reports

pytestmark = pytest.mark.slow

IDLE_KUBELET = "[Service]\nExecStart=sleep infinity\n"


def units(machine):
    """All that is in /etc/systemd, and the units of bowout's that run."""
    machine.settle()
    return machine.run("sh", "-c", "find /etc/systemd | sort; find /etc/systemd -type f | sort | "
                       "xargs cksum; systemctl list-units --no-legend 'bowout*'", quiet=True).out


def test_a_node_gets_files_only_if_it_has_a_pod_of_etcd_and_loses_them_all(boot):
    node = boot()
    node.bowout("install", "rke2-server").expect(0, "no etcd")  # a worker may lack the unit
    node.write("/lib/systemd/system/kubelet.service", IDLE_KUBELET)
    node.systemctl("start", "kubelet")
    before = units(node)
    assert node.bowout("install", "kubelet", "--json").expect(0).json["changed"] is False
    assert units(node) == before

    node.write(MANIFEST, "")  # the pod is down just now
    node.bowout("install", "kubelet", "--mode=sidecar").expect(2, "--mode")
    node.bowout("install", "kubelet", "--policy=leave-on-poweroff").expect(2, "--policy")
    node.bowout("install", "kubelet", "--dry-run").expect(0, "crio-.scope.d")
    assert units(node) == before
    node.bowout("install", "kubelet", "--wait=7s").expect(0)
    assert node.bowout("install", "kubelet.service", "--json").expect(0).json["changed"] is False
    assert "--wait=7s" in node.show("bowout-resume@kubelet", "ExecStart")
    assert node.show("kubelet", "ExecStop") == ""
    assert node.show("bowout-kubelet-pre-stop.socket", "ActiveState") == "active"
    node.bowout("uninstall", "kubelet").expect(0)
    assert units(node) == before


def test_an_etcd_that_is_a_unit_is_not_taken_for_a_pod(new_unit):
    member = new_unit("etcd")
    member.machine.write("/lib/systemd/system/kubelet.service", IDLE_KUBELET)
    member.machine.bowout("install", "kubelet").expect(2, "no pod", "bowout install etcd.service")
    member.install()
    wait_for(lambda: member.machine.show("bowout-resume@etcd", "ActiveState") == "inactive",
             "the resume that follows the install")
    before = units(member.machine)
    member.machine.bowout("install", "kubelet").expect(0, "nothing was installed")
    assert units(member.machine) == before


def test_an_rke2_node_holds_a_reboot_and_waits_only_briefly_in_a_power_off(_bridge, make_cluster,
                                                                           boot):
    fleet = rke2_fleet(make_cluster, boot)
    node, cluster = fleet[0], fleet.cluster
    node.write("/etc/bowout.conf", "[etcd]\ntimeout = 20s\n")
    # As CRI-O and Docker have systemd make them.
    scopes = ["crio-1a.scope", "crio-conmon-1a.scope", "docker-2b.scope"]
    for scope in scopes:
        node.run("sh", "-c", f"setsid --fork systemd-run --scope --unit={scope} --slice=-.slice "
                 "--property=DefaultDependencies=no sleep infinity >/dev/null 2>&1").expect(0)
        wait_for(lambda: node.show(scope, "ActiveState") == "active", f"{scope} to start")
    scopes.append(cluster[0].scope())
    cluster[0].install(f"--wait={WAIT}s").expect(0, "ok    gate", "1 warning, 0 failed")
    assert [each["setup"] for each in reports(node).values() if each["protected"]] == ["pod"]
    node.bowout("stop").expect(3, "static pod")
    node.run("systemd-run", "--unit=beside", "bowout", "daemon").expect(0)
    wait_for(lambda: "n1 is in service" in node.journal("--unit=beside"), "a daemon to find etcd",
             every=0.5)
    node.systemctl("stop", "beside")

    cluster[1].bowout("drain").expect(0)
    cluster.make_leader(cluster[0])
    first_boot = node.boot_id()
    with fleet.in_use():
        node.run("systemctl", "reboot")
        node.wait_held()
        holds_for(node.listening, WAIT, "etcd to run while the reboot is held")
        cluster[1].bowout("resume").expect(0)
        node.wait_up(other_than=first_boot)
        fleet.wait_back()
    node.assert_stopped_in_order(*scopes)

    cluster[1].bowout("drain").expect(0)
    cluster.make_leader(cluster[0])
    with fleet.in_use():
        node.power_off()
    assert cluster.slot()["reason"].startswith("power-off")  # borrowed from n2
    node.boot()
    cluster[0].wait_listening()
    cluster.wait_healthy()
    assert "skipped slot" in node.findings()["last-stop"]["detail"]
