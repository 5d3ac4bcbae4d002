"""What makes a drain quick on a secured cluster leaves it as safe as it was."""
import re

import pytest

from lab.outcomes import findings
from lab.secured import consul_rules


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_no_connection_stays_open_while_a_step_or_the_command_runs(shared_cluster, kind):
    member = shared_cluster(kind, tls=True, auth=True).followers()[0]
    listed = member.dir / "connections"
    script = f"#!/bin/sh\nss -Htnp state connected >>{listed}\n"
    step = member.host.write("/etc/step", script, 0o755)
    member.bowout("guard", "--before-stop", step, "--", step).expect(0)
    assert f'"{kind}"' in listed.read_text() and "bowout" not in listed.read_text()


def test_consul_drains_with_the_printed_policy_and_with_that_of_0_2_0(shared_cluster):
    cluster = shared_cluster("consul", tls=True, auth=True)
    member, rule = cluster.followers()[0], 'agent_prefix "" { policy = "read" }'
    member.configure(login=False)
    rules = consul_rules(member.bowout("check", "--json"))
    assert rule in rules

    def refusals():
        return sum(len(re.findall("/v1/agent/self.*Permission denied", peer.log()))
                   for peer in cluster.others(member))

    for name, policy in ("printed", rules), ("former", rules.replace(rule, "")):
        member.configure(token_file=cluster.add_token(name, policy))
        before = refusals()
        member.bowout("drain").expect(0, "quorum holds")
        assert (refusals() > before) == (name == "former")
        member.bowout("resume").expect(0)


def test_check_advises_etcd_a_port_for_http_until_it_has_one(shared_cluster):
    cluster = shared_cluster("etcd", tls=True, auth=True)
    member = cluster.followers()[0]
    [advice] = findings(member.bowout("check", "--json").expect(0), "http-port", "warn")
    member.args = [re.search("^--listen.*", advice["fix"], re.M)[0]]
    try:
        member.restart()
        member.bowout("wait").expect(0)
        assert not findings(member.bowout("check", "--json").expect(0), "http-port")
    finally:
        member.args = []
        member.restart()
