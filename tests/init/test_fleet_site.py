"""A whole site reboots at once: three servers, and clients that go two at a time."""
import contextlib
import functools
import os

import pytest

from fleet import FleetMachine, writing
from lab import DownMonitor, wait_for
from workers import DNS_PORT, Resolver, Site, sampling

pytestmark = pytest.mark.slow
CLIENTS = int(os.environ.get("BOWOUT_TEST_CLIENTS", 6))
CONCURRENCY = 2
GROUP = "--group=workers"


@pytest.fixture
def new_site(_bridge, make_cluster, boot):
    return functools.partial(Site, make_cluster, functools.partial(boot, make=FleetMachine))


def protected(site):
    site.install(on=site.server_machines)
    return site.install(GROUP, f"--concurrency={CONCURRENCY}", on=site.client_machines)


def reboot_in_turn(site):
    with contextlib.ExitStack() as stack:
        stack.enter_context(writing(site.cluster))
        servers = stack.enter_context(DownMonitor(site.server_machines, every=0.1))
        clients = stack.enter_context(DownMonitor(site.client_machines, CONCURRENCY, every=0.1))
        site.reboot()
        site.wait_back()
        site.client_machines[0].bowout("wait", GROUP, "--wait=90s").expect(0)
    assert sorted(servers.order + clients.order) == sorted(machine.name for machine in site)
    assert len(clients.worst) == CONCURRENCY
    for machine in site:
        assert "going on" not in machine.warnings(), machine  # without its turn or its proof


def test_a_service_stays_in_consuls_dns(new_site):
    """It has one instance more than may be down."""
    site = protected(new_site("consul", CLIENTS, config={"ports": {"dns": DNS_PORT}}))
    instances = site.clients[:CONCURRENCY + 1]
    for client in instances:
        client.add_web_service()
    resolve = functools.partial(Resolver(site.cluster).count, "web.service.consul")
    wait_for(lambda: resolve() == len(instances), "every instance to be in DNS")

    with sampling(resolve) as answers:
        reboot_in_turn(site)

    assert set(answers) <= set(range(1, len(instances) + 1)) and len(set(answers)) > 1
    wait_for(lambda: resolve() == len(instances), "every instance to be in DNS again")
    for client in site.clients:
        log = client.server_log()
        assert log.index("Node entered maintenance") < log.index("Caught") < log.index("Node left")


def test_a_nomad_job_keeps_a_running_allocation(new_site):
    """It has no more allocations than clients may be down, so it is the drain that keeps one."""
    site = protected(new_site("nomad", CLIENTS))
    site.run_job(CONCURRENCY)

    with sampling(site.tasks) as running:
        reboot_in_turn(site)

    assert min(running) >= 1
    wait_for(lambda: site.tasks() == CONCURRENCY, "the job to be whole")
    allocations = site.cluster.leader().api("GET", "/v1/job/job/allocations")
    assert {each["ClientStatus"] for each in allocations} == {"running", "complete"}
    assert all(client.node()["SchedulingEligibility"] == "eligible" for client in site.clients)


def test_a_nomad_client_with_the_least_policy_is_left_as_it_was_found(new_site):
    site = new_site("nomad", 1, size=1, auth=True)
    [server], [client] = site.cluster, site.clients
    machine = client.machine

    def eligibility():
        return client.node()["SchedulingEligibility"]

    def owners():
        return machine.bowout("status", GROUP, "--json").json["group"]["owners"]

    checks = machine.bowout("check", GROUP, "--json").expect(1).json["checks"]
    [fix] = [check["fix"] for check in checks if check["name"] == "rights"]
    machine.run("env", "PATH=/opt/nomad/bin:/usr/bin", f"NOMAD_TOKEN={site.cluster.token}",
                "sh", text=fix).expect(0)
    token = {client.token_header: machine.read("/etc/bowout-nomad.token").strip()}
    for path in (site.cluster.slot_key, "bowout/groups/others/slot"):
        assert server.request("PUT", f"/v1/var/{path}", {"Items": {"a": "b"}},
                              headers=token)[0] == 403

    for found in ("ineligible", "eligible"):
        server.api("POST", f"/v1/node/{client.node()['ID']}/eligibility", {"Eligibility": found})
        machine.bowout("drain", GROUP).expect(0)
        assert eligibility() == "ineligible" and len(owners()) == 1
        machine.bowout("resume", GROUP).expect(0)
        assert eligibility() == found and not owners()

    site.run_job(2)  # the second may not go until the first runs elsewhere
    refusal = machine.bowout("drain", GROUP, "--step-timeout=3s", "--json").expect(3).json
    assert refusal["code"] == "not-vacated"
    assert eligibility() == "eligible" and not client.node()["Drain"] and not owners()
    wait_for(lambda: site.tasks() == 2, "the job to be whole")
