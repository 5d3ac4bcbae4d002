"""The port that a pod's preStop hook calls, and what `check` says of a graceful shutdown."""
import functools
import json

import pytest

from fleet import WAIT
from kube import NodeFleet, Rke2Node, Rke2Pod
from lab import holds_for, wait_for

pytestmark = pytest.mark.slow

HOOK = "bowout-rke2-server-pre-stop"
UPGRADES_LIMIT = "logind.conf.d/unattended-upgrades-logind-maxdelay.conf"

# Keeps 200 idle connections to the node's own port, and replaces each one that is closed.
CROWD = """import select, socket, time
calls = []
while True:
    while len(calls) < 200:
        calls.append(socket.socket())
        calls[-1].connect_ex(("127.0.0.1", 2378))
    open("/tmp/crowded", "w").close()
    time.sleep(0.1)
    for call in select.select(calls, [], [])[0]:
        calls.remove(call)
        call.close()
"""

CALL = """import http.client
call = http.client.HTTPConnection("127.0.0.1", 2378, timeout=60)
call.request("GET", "/")
print(call.getresponse().status)
"""


class HookedPod(Rke2Pod):
    def write_unit(self):
        """The kubelet is shown the pod only once that has the hook."""
        manifest, self.machine.manifest = self.machine.manifest, "/root/plain.yaml"
        super().write_unit()
        pod = json.loads(self.machine.read(self.machine.manifest))
        pod["spec"].update(priority=2000001000, terminationGracePeriodSeconds=600)
        pod["spec"]["containers"][0]["lifecycle"] = {
            "preStop": {"httpGet": {"host": "127.0.0.1", "port": 2378}}}
        self.machine.write("/root/hooked.yaml", json.dumps(pod))
        self.machine.run("mv", "/root/hooked.yaml", manifest).expect(0)


@pytest.fixture
def fleet(_bridge, make_cluster, boot):
    """One node, in a network of its own, whose real kubelet shuts down gracefully."""
    node = functools.partial(Rke2Node, settings={"shutdownGracePeriod": "11m",
                                                 "shutdownGracePeriodCriticalPods": "10m"})
    made = NodeFleet(make_cluster("etcd", start=False, tls=True), boot, [node], HookedPod)
    made.cluster.start()
    made.install()
    made[0].wait_graceful()
    return made


def call(node):
    return node.run("python3", "-ISc", CALL).out.strip()


def test_the_kubelets_call_gets_through_while_another_account_crowds_the_port(fleet):
    node, (member, other, _) = fleet[0], fleet.cluster
    other.bowout("drain").expect(0)
    node.run("systemd-run", "--unit=crowd", "--uid=server", "python3", "-ISc", CROWD).expect(0)
    wait_for(lambda: node.read("/tmp/crowded") is not None, "the connections to be made")
    assert [call(node) for _ in range(3)] == ["200"] * 3

    first_boot, pid = node.boot_id(), member.pid
    node.run("systemctl", "reboot")
    node.wait_held()
    node.run("systemd-run", "--unit=second-pod", "python3", "-ISc", CALL).expect(0)
    holds_for(lambda: member.pid == pid and node.show("second-pod", "ActiveState") == "active",
              WAIT, "etcd to run, and a later call to wait too", every=0.5)
    other.bowout("resume").expect(0)
    node.wait_up(other_than=first_boot)
    fleet.wait_back()
    assert "PreStop hook failed" not in member.log()
    assert node.findings()["last-stop"]["level"] == "ok"


def test_a_socket_of_release_0_2_0_is_answered_and_then_replaced(fleet):
    node = fleet[0]
    node.run("sed", "-i", "s/^Service=.*/Accept=yes/", f"/etc/systemd/system/{HOOK}.socket")
    node.run("sed", "-i", "/^Restart/d", f"/etc/systemd/system/{HOOK}@.service")
    node.systemctl("daemon-reload")
    node.systemctl("restart", f"{HOOK}.socket")
    assert node.show(f"{HOOK}.socket", "Accept") == "yes" and call(node) == "200"
    fleet.install()
    assert node.show(f"{HOOK}.socket", "Accept") == "no"
    assert [call(node) for _ in range(20)] == ["200"] * 20  # more than systemd's limit on starts


def test_check_names_the_cost_of_the_hook_and_a_limit_of_loginds(fleet):
    node = fleet[0]
    findings = node.findings()
    assert findings["hold"]["level"] == "warn" and "logind-limit" not in findings
    for phrase in ("other pods", "10 min", "bowout cancel", "systemd 251"):
        assert phrase in findings["hold"]["detail"]

    # The package comes after the kubelet has taken its lock.
    node.write(f"/usr/lib/systemd/{UPGRADES_LIMIT}", "[Login]\nInhibitDelayMaxSec=30\n")
    node.systemctl("kill", "--signal=HUP", "systemd-logind")
    limit = wait_for(lambda: node.findings().get("logind-limit"), "logind to read the limit")
    assert limit["level"] == "fail" and "30 s" in limit["detail"]

    # At its next start the kubelet takes no lock, and a reboot waits at the gate.
    fleet.reboot()
    fleet.wait_back()
    findings = node.findings()
    assert findings["logind-limit"]["level"] == "warn" and "hold" not in findings
    node.run("sh", "-ec", findings["logind-limit"]["fix"]).expect(0)
    wait_for(lambda: "logind-limit" not in node.findings(), "the fix to take effect")
