"""Three control-plane nodes are told to reboot at once, while an API server uses their etcd."""
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet import WAIT
from kube import MANIFEST, PATCHES, PAUSE_IMAGE, KubeadmApiServer, kubeadm_fleet
from lab import Host, holds_for, wait_for

pytestmark = pytest.mark.slow

HOOK = "bowout-kubelet-pre-stop"


@pytest.fixture
def new_control_plane(_bridge, make_cluster, boot):
    """new_control_plane(**settings of the first kubelet): the nodes, and their API server."""
    with Host() as host:
        def make(**settings):
            fleet = kubeadm_fleet(make_cluster, boot, **settings)
            return fleet, KubeadmApiServer(host, fleet.cluster)
        yield make


def test_they_go_in_turn_after_a_reload_and_without_one(new_control_plane):
    fleet, api = new_control_plane()
    assert fleet[0].findings()["unit"]["fix"] == "bowout install kubelet"
    fleet.install()
    for node in fleet:
        node.systemctl("daemon-reload")

    for _ in ("after the reload", "with the pods as the boot started them"):
        scopes = [member.scope() for member in fleet.cluster]
        with api.in_use():
            fleet.assert_all_reboot_in_turn()
        for node, scope in zip(fleet, scopes):
            node.assert_stopped_in_order(scope)
            findings = node.findings()
            assert {findings[name]["level"] for name in ("gate", "process", "last-stop")} == {"ok"}
            assert "graceful-shutdown" not in findings


def add_hook(node, member, patch):
    """As kubeadm does in an upgrade. Wait until the kubelet has replaced the pod."""
    before = member.pid
    node.write(f"{PATCHES}/etcd.yaml", patch)
    node.kubeadm("etcd", "local")
    wait_for(lambda: member.pid not in (0, before), "a new pod", timeout=120, every=0.5)
    member.wait_back()


def test_a_kubelet_that_shuts_down_gracefully_waits_once_checks_advice_is_taken(new_control_plane):
    fleet, api = new_control_plane(shutdownGracePeriod="11m", shutdownGracePeriodCriticalPods="10m")
    fleet.install()
    node, member, cluster = fleet[0], fleet.cluster[0], fleet.cluster
    node.wait_graceful()
    node.bowout("check").expect(1, "no preStop hook", MANIFEST)
    patch = node.findings()["graceful-shutdown"]["fix"]

    add_hook(node, member, patch)
    node.bowout("check").expect(0, "for up to 10 min")
    node.systemctl("stop", f"{HOOK}.socket")
    node.bowout("check").expect(1, "does not answer", "bowout install kubelet")
    member.install()

    # In the place of the node's own API server, which can have the hook too.
    node.write("/root/other.yaml", json.dumps({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "other"},
        "spec": {"hostNetwork": True, "priority": 2000001000, "terminationGracePeriodSeconds": 600,
                 "priorityClassName": "system-node-critical",
                 "containers": [{"name": "other", "image": PAUSE_IMAGE, "lifecycle": {
                     "preStop": {"httpGet": {"host": "127.0.0.1", "port": 2378}}}}]}}))
    node.run("mv", "/root/other.yaml", "/etc/kubernetes/manifests").expect(0)

    def pods_run():
        """etcd, the other container, and the two sandboxes."""
        return node.run("pgrep", "--count", "--exact", "etcd|catatonit", quiet=True).out == "4\n"
    wait_for(pods_run, "the other pod to run", every=0.5)

    cluster.make_leader(member)
    fleet[1].bowout("drain").expect(0)
    with api.in_use(), fleet.in_use() as monitor, ThreadPoolExecutor() as pool:
        first = pool.submit(fleet.reboot, [node])
        node.wait_held()
        holds_for(pods_run, WAIT, "the pods to run while the kubelet waits", every=0.5)
        fleet.reboot(fleet[1:])
        first.result()
        fleet.wait_back()
    assert monitor.order[0] == "n2" and sorted(monitor.order) == ["n1", "n2", "n3"]
    assert "FailedPreStopHook" not in member.log() and "PreStop hook failed" not in member.log()
    assert node.findings()["last-stop"]["level"] == "ok"

    # The old pod's hook fires, and no reboot follows.
    since = f"--since=@{time.time():.6f}"
    add_hook(node, member, patch.replace("Seconds: 3600", "Seconds: 20"))
    assert "not shutting down" in node.journal(since, f"--unit={HOOK}@*")
    assert cluster.slot() is None
    node.bowout("check").expect(1, "the manifest allows etcd's preStop hook 20 s")

    # With too little time it still goes in good order, and says what it skipped.
    fleet[1].bowout("drain").expect(0)
    with fleet.in_use():
        fleet.reboot([node])
        member.wait_listening()
        wait_for(member.joined, "n1 to rejoin")
    assert "skipped slot" in node.findings()["last-stop"]["detail"]
    wait_for(lambda: cluster.slot()["holder"]["name"] == "n2", "the slot to be given back")

    fleet[1].bowout("resume").expect(0)
    node.wait_graceful()
    node.power_off()
    assert cluster.slot()["reason"].startswith("power-off")
