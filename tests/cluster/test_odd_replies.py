"""A reply that turns a call away, or is not understood, says nothing about the cluster."""
import pytest

from lab import KINDS, Proxy, Reply

KEY_READS = ("/etcdserverpb.KV/Range", "/v1/kv/bowout/slot", "/v1/var/bowout/slot",
             "/v1/bowout/data/slot")


@pytest.fixture(params=KINDS)
def cluster(request, shared_cluster):
    return shared_cluster(request.param)


def drain_with(cluster, spoil):
    """The output of a drain that fails, and takes no slot."""
    for other in cluster.others(cluster[0]):  # or the call would go through one of them
        other.close_port(cluster[0])
    with Proxy(cluster[0], spoil) as proxy:
        result = cluster[0].bowout("drain", "--timeout=3s", endpoint=proxy.url)
    assert result.code != 0 and cluster.slot() is None, result
    return result.err


def test_an_odd_reply_is_named_and_is_not_a_free_slot(cluster):
    def spoil(request):
        if request.path.startswith(KEY_READS):
            return Reply(404, b"no such\x1b route")
    said = drain_with(cluster, spoil)
    assert "HTTP 404 'no such? route'" in said and any(path in said for path in KEY_READS)


def test_a_limit_on_requests_is_not_a_stale_slot(cluster):
    def spoil(request):
        if request.path.startswith(KEY_READS) and "stale" not in request.path:
            return Reply(429, b"slow down")
    said = drain_with(cluster, spoil)
    assert "429" in said and "slow down" in said and "no leader" not in said


@pytest.mark.parametrize("backend", ["consul", "nomad"])
@pytest.mark.parametrize("body", [b"slow down", {"error": "slow down"}], ids=["text", "json"])
def test_a_limit_on_requests_is_not_a_lost_leader(shared_cluster, backend, body):
    cluster = shared_cluster(backend)

    def spoil(request):
        if request.path.startswith("/v1/operator/") and "stale" not in request.path:
            return Reply(429, body)
    member = cluster.followers()[0]
    for other in cluster.others(member):
        other.close_port(member)
    with Proxy(member, spoil) as proxy:
        result = member.bowout("status", "--json", endpoint=proxy.url)
    assert [m["id"] for m in result.json["members"] if m["leader"]] == [cluster.leader().id]
    assert "slow down" in result.out


def test_a_limit_on_requests_is_not_a_lost_leader_in_vault(shared_cluster):
    """Its standbys cannot list the members, and their word on a leader is never believed."""
    cluster = shared_cluster("vault")
    member = cluster.followers()[0]
    member.bowout("resume").expect(0)
    for other in cluster.others(member):
        other.close_port(member)
    with Proxy(member, lambda request: Reply(429, {"errors": ["slow down"]})
               if request.path.startswith("/v1/sys/storage") else None) as proxy:
        result = member.bowout("status", "--server-config", member.config_file, endpoint=proxy.url)
    assert result.code != 0 and "slow down" in result.err and "no leader" not in result.err, result


@pytest.mark.parametrize("code, words, outcome", [
    (8, "too many requests", (3, "cannot tell whether", "too many requests")),
    (7, "permission denied", (0, "no member is down"))], ids=["busy", "denied"])
def test_a_member_that_turns_us_away_is_not_down(make_cluster, code, words, outcome):
    """Even though its peer port refuses, and the leader does not hear from it."""
    cluster = make_cluster("etcd")
    member, other = cluster.followers()
    with Proxy(other, lambda _: Reply.grpc(code=code, text=words)) as proxy:
        other.config["advertise-client-urls"] = proxy.url
        other.restart()
        cluster.wait_healthy()
        other.kill()
        member.bowout("evict", "--dead").expect(*outcome)
    assert other.name in cluster.voters()
