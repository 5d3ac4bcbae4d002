"""The examples of the guides, as they are printed there."""
import http.client
import http.server
import json
import os
import signal
import threading
from pathlib import Path

import pytest

from lab import BOWOUT, ROOT, EtcdCluster, in_parallel, server_program, wait_for
from lab.daemon import Api, ended_in_order, start_daemon  # noqa: F401
from lab.outcomes import holder
from lab.product import product_env
from lab.site import example, turns

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("ended_in_order")]
STEPS = ROOT / "contrib/steps"
GRACE = "--grace=2s"
PORT = EtcdCluster.member_class.port


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("etcd")


def test_defragmenting_every_member_at_once_goes_in_turn(cluster):
    def size(member):
        return int(member.status()["dbSize"])
    for _ in range(8):
        cluster.put("filler", os.urandom(500_000).hex())
    cluster[0].delete("filler")
    cluster[0].call("kv/compaction", {"revision": cluster[0].status()["header"]["revision"],
                                      "physical": True})
    cluster.wait_applied()
    path = f"{Path(BOWOUT).parent}:{Path(cluster.program).parent}:/usr/bin:/bin"
    in_parallel(lambda m: m.host.sh(example("guides/patching.md", "defrag"), env={
        **product_env(), "PATH": path, "ETCDCTL_ENDPOINTS": m.url}), cluster)
    assert all(size(member) < 1_000_000 for member in cluster)
    assert sorted(turn["member"] for turn in turns(cluster[0])) == ["n1", "n2", "n3"]


class Balancer:
    """HAProxy with the guide's configuration, and a client that asks it without pause."""

    def __init__(self, host, cluster):
        text = example("guides/load-balancer.md", "backend etcd").replace(":2379", f":{PORT}")
        for number, member in enumerate(cluster, 1):
            text = text.replace(f"10.0.0.{number}:", f"{member.address}:")
        config = host.write("/etc/haproxy.cfg", text.replace("inter 1s", "inter 300ms"))
        host.spawn([server_program("haproxy-2.6"), "-db", "-f", config])
        self.address, self.answers, self.done = host.address, [], threading.Event()
        self.thread = threading.Thread(target=self.keep_asking)

    def ask(self):
        client = http.client.HTTPConnection(self.address, PORT, timeout=30)
        try:
            client.request("GET", "/version")
            return client.getresponse().status
        except (OSError, http.client.HTTPException) as error:
            return repr(error)
        finally:
            client.close()

    def keep_asking(self):
        while not self.done.wait(0.02):
            self.answers.append(self.ask())

    def __enter__(self):
        wait_for(lambda: self.ask() == 200, "HAProxy to serve")
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.thread.join()


def wrap(member, *options):
    return member.start_under_bowout("--listen", f"{member.address}:9479", *options)


def restart_wrapper(wrapper, member, *options):
    wrapper.signal(signal.SIGTERM)
    wrapper.wait().expect(0)
    return Api(wrap(member, *options)).wait_activity("idle")


@pytest.mark.parametrize("grace", [GRACE, "--grace=0"])
def test_haproxy_loses_no_request_to_restarts_at_once_if_it_has_grace(make_cluster, host, grace):
    cluster = make_cluster("etcd", start=False)
    wrappers = {member: wrap(member, grace) for member in cluster}
    cluster.wait_healthy()
    for wrapper in wrappers.values():
        Api(wrapper).wait_activity("idle")
    with Balancer(host, cluster) as balancer:
        in_parallel(lambda member: restart_wrapper(wrappers[member], member, grace), cluster)
    failed = [answer for answer in balancer.answers if answer != 200]
    print(f"{len(failed)} of {len(balancer.answers)} requests failed")
    assert bool(failed) == (grace != GRACE), failed


def test_haproxy_loses_no_request_to_a_roll_under_guard_beside_daemons(cluster, host):
    for member in cluster:
        start_daemon(member, listen=f"{member.address}:9479")
    with Balancer(host, cluster) as balancer:
        in_parallel(lambda m: m.bowout("guard", GRACE, "--", *m.restart_command()).expect(0),
                    cluster)
    print(f"{len(balancer.answers)} requests")
    assert set(balancer.answers) == {200}


def configure(member, text):
    member.host.write("/etc/bowout.conf", text.replace("/usr/local/sbin/bowout-", f"{STEPS}/"))


def test_chat_is_told_of_a_turn_and_its_failure_stops_nothing(cluster):
    member, heard = cluster[0], []

    class Webhook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_error(500)

    with member.host.call(http.server.HTTPServer, (member.address, 0), Webhook) as chat:
        threading.Thread(target=chat.serve_forever, daemon=True).start()
        member.host.write("/etc/bowout/webhook", "http://%s:%d/\n" % chat.server_address, 0o600)
        configure(member, example("site-steps.md", "bowout-notify"))
        member.bowout("guard", "--reason", 'a "b" \\ <!here>', "--", "true").expect(0)
        chat.shutdown()
    assert heard == ['n1 (etcd) is going down: guard by root: a "b" \\ &lt;!here&gt;',
                     "n1 (etcd) is back in service"]


@pytest.mark.parametrize("step, program, calls", [
    ("kubernetes-node", "kubectl", ["drain {} --ignore-daemonsets --delete-emptydir-data",
                                    "uncordon {}"]),
    ("nomad-node", "nomad", ["node drain -self -enable -yes -m bowout: guard",
                             "node drain -self -disable -yes"])])
def test_workloads_are_moved_off_and_let_back(cluster, tmp_path, step, program, calls):
    """With a stand-in for the program, which notes its arguments."""
    member = cluster[0]
    (tmp_path / program).write_text(f'#!/bin/sh\necho "$*" >>{tmp_path}/calls\n')
    (tmp_path / program).chmod(0o755)
    settings = example("site-steps.md", "bowout-kubernetes-node")
    configure(member, settings.replace("kubernetes-node", step))
    member.bowout("guard", "--", "true", env={"PATH": f"{tmp_path}:/usr/bin:/bin"}).expect(0)
    assert (tmp_path / "calls").read_text().splitlines() == [
        call.format(member.host.name) for call in calls]
    assert holder(cluster) is None
