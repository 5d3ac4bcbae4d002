"""The policy that `check` prints for a group's hosts is enough for a turn, and for nothing else."""
import os
from pathlib import Path

import pytest

from lab import BOWOUT, Host, server_program
from lab.etcd import ROOT_PASSWORD
from lab.outcomes import findings

pytestmark = pytest.mark.slow


def paste(host, cluster, fix):
    admin = {"consul": {"CONSUL_HTTP_TOKEN": getattr(cluster, "token", "")},
             "nomad": {"NOMAD_TOKEN": getattr(cluster, "token", "")},
             "etcd": {"ETCDCTL_USER": f"root:{ROOT_PASSWORD}"}}[cluster.backend]
    folders = [Path(server_program(cluster.kind)).parent, Path(BOWOUT).parent, os.environ["PATH"]]
    host.sh(fix, env={**admin, "PATH": ":".join(map(str, folders))})
    cluster.wait_applied()


def assert_least(host, cluster, *way_in):
    def bowout(command, group, *args):
        return host.bowout(command, "--group", group, *way_in, *args)
    [denial] = findings(bowout("check", "web", "--json").expect(1), "rights", "fail")
    paste(host, cluster, denial["fix"])
    assert findings(bowout("check", "web", "--json").expect(0), "rights", "ok")
    bowout("guard", "web", "--", "true").expect(0)
    assert [turn["result"] for turn in bowout("history", "web", "--json").json["turns"]] == ["ok"]
    bowout("drain", "web2").expect(4)
    cluster.write_slot("another's")
    host.bowout("unlock", *way_in).expect(4)
    assert cluster.slot_text() == "another's"
    cluster.clear_slot()


@pytest.mark.parametrize("kind", ["etcd", "consul", "nomad"])
def test_a_host_with_only_an_endpoint(shared_cluster, kind):
    cluster = shared_cluster(kind, 1, auth=True)
    way_in = ["--backend", kind, "--endpoint", cluster[0].url]
    with Host() as host:
        assert_least(host, cluster, *way_in)
    with Host() as host:
        result = host.bowout("check", "--group", "web", "--json", *way_in, *cluster.credentials)
        assert "voters' slot" in findings(result.expect(0), "rights", "warn")[0]["detail"]


def test_a_consul_client(make_cluster):
    consul = make_cluster("consul", 1, auth=True)
    client = consul.add_client()
    blind = consul.add_token("blind", 'agent "c1" { policy = "read" }\n'
                             'node "c1" { policy = "write" }\n'
                                      'key_prefix "bowout/groups/" { policy = "write" }')
    client.bowout("check", "--group", "web", "--token-file", blind).expect(1, "service_prefix")
    client.configure(login=False)
    assert_least(client.host, consul)


def test_a_consul_server_keeps_the_rights_of_its_own_stop(make_cluster):
    consul = make_cluster("consul", 1, auth=True)
    server = consul[0]
    server.configure(login=False)
    [denial] = findings(server.bowout("check", "--group", "web", "--json").expect(1), "rights")
    paste(server.host, consul, denial["fix"])
    server.bowout("check").expect(0)
    server.bowout("guard", "--group", "web", "--", "true").expect(0, "took its place")
