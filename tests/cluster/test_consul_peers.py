"""Which other servers bowout believes, and which of them get its token."""
import pytest

from lab import Proxy, Reply, in_parallel, wait_for
from lab.autopilot import names
from lab.outcomes import findings_by_name, unchanged

pytestmark = pytest.mark.slow


def test_one_member_clusters_that_are_taken_for_one_are_refused(make_cluster):
    clusters = [make_cluster("consul", size=1, start=False) for _ in range(3)]
    in_parallel(lambda cluster: cluster.start(), clusters)
    member, peers = clusters[0][0], ",".join(c[0].url for c in clusters[1:])
    with unchanged(clusters[0]):
        refused = member.bowout("stop", "--peers", peers, "--json").expect(3, clusters[1][0].url)
        member.bowout("stop", "--expect-voters", "3").expect(3, "1 voter")
    assert refused.json["code"] == "split"
    status = member.bowout("status", "--peers", peers, "--json").expect(0, "separate cluster")
    assert not status.json["safe_to_stop"]
    member.bowout("check", "--peers", peers).expect(1, "separate cluster")


def test_a_peer_gets_no_token_until_it_shows_that_it_is_of_this_cluster(make_cluster):
    def stranger(request):
        return Reply(200, ["192.0.2.1:8300"] if "peers" in request.path else "192.0.2.1:8300")

    consul = make_cluster("consul", size=1, auth=True)
    with Proxy(None, stranger) as proxy:
        consul[0].bowout("drain", "--peers", proxy.url).expect(3, "separate cluster")
    assert proxy.requests
    assert not any(consul.token in str(request.headers) for request in proxy.requests)


def test_the_token_of_an_https_endpoint_never_goes_to_an_http_peer(make_cluster):
    consul = make_cluster("consul", size=1, tls=True, auth=True)
    address = f"{consul[0].address}:{consul[0].rpc_port}"

    def lookalike(request):
        return Reply(200, [address] if "peers" in request.path else address)

    with Proxy(None, lookalike) as proxy:
        consul[0].bowout("status", "--peers", proxy.url).expect(0)
    assert any("raft/configuration" in request.path for request in proxy.requests)
    assert not any(consul.token in str(request.headers) for request in proxy.requests)


def test_a_member_that_has_founded_a_cluster_of_its_own_is_named(make_cluster):
    consul = make_cluster("consul")
    member, stray = consul.followers()
    stray.wipe()
    stray.config = {"retry_join": None, "bootstrap_expect": None,
                    "ports": {"server": stray.rpc_port + 10, "serf_lan": stray.serf_port + 10}}
    stray.start()
    wait_for(lambda: stray.api("GET", "/v1/status/peers") == [], "it to start, in no cluster")
    assert "separate" not in member.bowout("status", "--peers", stray.url).expect(0).out

    stray.config["bootstrap"] = True
    stray.restart()
    wait_for(lambda: stray.api("GET", "/v1/status/leader"), "it to elect itself")
    refused = member.bowout("drain", "--json").expect(3, f"{stray.name} at {stray.url}")
    assert refused.json["code"] == "split"


def test_with_the_api_on_localhost_no_peer_is_guessed_and_a_leave_still_works(make_cluster):
    consul = make_cluster("consul", start=False)
    member = consul[0]
    member.config = {"client_addr": "127.0.0.1"}
    for each in consul:
        each.start()
    wait_for(lambda: consul[1].autopilot()["FailureTolerance"] == 1, "a healthy cluster")
    check = member.bowout("check", "--json", "--policy", "leave").expect(0)
    assert findings_by_name(check)["peer-api"]["level"] == "warn"

    assert member.bowout("leave", "--json").expect(0).json["left"]
    assert member.exit_status() == 0
    assert names(consul) == ["n2", "n3"]
    # Whether or not the slot could be freed, it is in nobody's way.
    assert consul[1].bowout("drain", "--json").expect(3).json["code"] == "too-few-voters"


def test_check_tries_the_rights_of_a_leave_and_of_maintenance_without_using_them(make_cluster):
    consul = make_cluster("consul", size=1, auth=True)
    member, options = consul[0], ["--json", "--policy", "leave", "--maintenance"]
    token = consul.add_token("reader", 'agent "n1" { policy = "read" }\noperator = "read"')
    member.configure(token_file=token)
    check = member.bowout("check", *options).expect(1)
    lacking = findings_by_name(check)["rights"]
    for rule in ('agent "n1" { policy = "write" }', 'node "n1" { policy = "write" }',
                 'operator = "write"', 'key_prefix "bowout/slot"', 'node_prefix ""'):
        assert rule in lacking["detail"]

    token = consul.add_token("printed", lacking["fix"].split("EOF")[1].lstrip("'"))
    catalog = wait_for(lambda: member.api("GET", "/v1/catalog/node/n1"), "the catalog")["Node"]
    member.configure(token_file=token)
    check = member.bowout("check", *options)
    assert findings_by_name(check)["rights"]["level"] == "ok"
    assert member.api("GET", "/v1/catalog/node/n1")["Node"]["Address"] == catalog["Address"]
    assert member.api("GET", "/v1/agent/checks") == {} and consul.keys("bowout") == set()
