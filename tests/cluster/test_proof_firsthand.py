"""Where all servers' APIs are open, a proof on Consul or Nomad need not wait for autopilot."""
import pytest

from lab import Proxy
from lab.outcomes import findings

pytestmark = pytest.mark.parametrize("kind", ["consul", "nomad"])


def stuck_autopilot(member):
    """A proxy that goes on giving the first report on health."""
    reports = []

    def handle(request):
        if "/autopilot/health" not in request.path:
            return None
        reports[:] = reports or [request.forward()]
        return reports[0]
    proxy = Proxy(member, handle)
    member.cluster.wait_autopilot()
    return proxy


def test_the_servers_own_word_proves_quorum_but_does_not_end_a_turn(shared_cluster, kind):
    member = shared_cluster(kind).followers()[0]
    with stuck_autopilot(member) as proxy:
        member.bowout("status", endpoint=proxy.url).expect(0)
        member.bowout("drain", endpoint=proxy.url).expect(0, "quorum holds")
        member.bowout("resume", "--wait=2s", endpoint=proxy.url).expect(1, "is not back")


def test_check_and_handover_do_not_wait_for_autopilot(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member = cluster.followers()[0]
    with stuck_autopilot(member) as proxy:
        member.bowout("status", endpoint=proxy.url).expect(0)
        assert findings(member.bowout("check", "--json", endpoint=proxy.url), "quorum", "ok")
        if cluster.can_transfer():
            member.bowout("handover", "--to", member.id, endpoint=proxy.url).expect(0)
            assert cluster.leader() is member


def test_a_server_that_answers_and_is_cut_off_from_the_leader_does_not_count(make_cluster, kind):
    cluster = make_cluster(kind)
    leader, (member, other) = cluster.leader(), cluster.followers()
    with stuck_autopilot(member) as proxy:
        member.bowout("status", endpoint=proxy.url).expect(0)
        other.host.close_port(other.rpc_port, [leader.host, member.host])
        other.cut(leader)
        member.bowout("drain", "--timeout=8s", endpoint=proxy.url).expect(3)
