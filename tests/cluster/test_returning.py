"""The end of a turn for a member that is no voter when it starts."""
import pytest

from lab import ETCD_KINDS, Proxy, Reply, wait_for
from lab.etcd_settings import AT_ONCE
from lab.outcomes import holder

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_a_learner_is_promoted_through_the_leader_when_logins_are_on(make_cluster, kind):
    cluster = make_cluster(kind, auth=True, config=AT_ONCE)
    leader, member = cluster.leader(), cluster.new_member()
    member.config["initial-cluster"] = f"{member.name}={member.peer_url}"
    # Until it has been turned down once, the leader is the last to answer: it does not at all.
    leader.close_port(member)
    followers = ",".join(m.url for m in cluster.followers())
    running = member.start_under_bowout("-v", "--join", followers)
    if not cluster.followers_pass_logins_on():
        running.wait_log("promote: .*the leader, which alone can promote")
        leader.mend()
    running.wait_log("promoted")
    wait_for(lambda: member.name in cluster.voters(), "it to vote")


class Zones(Proxy):
    """Stands in for Consul Enterprise's autopilot, which moves votes between a zone's servers."""

    def __init__(self, member):
        super().__init__(member, self.answer)
        self.votes = {}

    def answer(self, request):
        if not request.path.startswith(("/v1/operator/raft/conf", "/v1/operator/autopilot/health")):
            return None
        reply = request.forward()
        listed = reply.json
        for server in listed["Servers"]:
            server["Voter"] = self.votes.get(server["ID"], server["Voter"])
        return Reply(reply.status, listed)


def test_a_server_that_returns_as_a_standby_frees_the_slot(make_cluster):
    consul = make_cluster("consul", 4).wait_autopilot()
    member, standby, other = consul.followers()
    with Zones(member) as zones, Zones(other) as others:
        others.votes = zones.votes
        zones.votes[standby.id] = False
        member.bowout("drain", endpoint=zones.url).expect(0)
        assert consul.slot()["voters"] == 3
        zones.votes[member.id] = False
        member.bowout("resume", "--wait", "4s", endpoint=zones.url).expect(1, "is not back")
        assert holder(consul) == (member.name, "drain")
        zones.votes[standby.id] = True
        member.bowout("resume", endpoint=zones.url).expect(0, "caught-up non-voter")
        assert holder(consul) is None

        # Its own resume never came, as after a stop whose host has no hook for the start.
        zones.votes.update({member.id: True, standby.id: False})
        member.bowout("drain", endpoint=zones.url).expect(0)
        consul.write_slot({**consul.slot(), "kind": "stop", "allowance_ms": 100})
        zones.votes.update({member.id: False, standby.id: True})
        other.bowout("drain", "--wait", "60s", endpoint=others.url).expect(0)
        assert holder(consul) == (other.name, "drain")
