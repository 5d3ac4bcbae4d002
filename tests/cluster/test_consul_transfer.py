"""Consul's transfer call, which came with 1.15, played by a proxy before an older real server.

The proxy answers as Consul's source does. To make leadership really move, it freezes the leader
until the others have elected another, so it cannot choose the successor.
"""
from urllib.parse import parse_qs, urlsplit

import pytest

from lab import CLOSE, Proxy, Reply, wait_for
from lab.autopilot import add_non_voter
from lab.outcomes import findings_by_name, holder, unchanged

pytestmark = pytest.mark.slow

SUCCESS = Reply(200, {"Success": True})
TIMED_OUT = Reply(500, b"rpc error: code = Unknown desc = leadership transfer timeout")
DENIED = Reply(403, b"Permission denied: token with AccessorID 'x' lacks permission "
                    b"'operator:write'")


class ModernConsul(Proxy):
    """Each transfer call takes the next of `script`: (does leadership move?, the reply)."""

    def __init__(self, member, *script):
        super().__init__(member, self.answer)
        self.member, self.script, self.successors = member, list(script), []

    def answer(self, request):
        url = urlsplit(request.path)
        if url.path != "/v1/operator/raft/transfer-leader":
            return None
        if request.method != "POST":
            return Reply(405, f"method {request.method} not allowed".encode())
        self.successors += parse_qs(url.query)["id"]
        moves, reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        if moves:
            self.depose(self.member.cluster.leader())
        return reply

    @staticmethod
    def depose(leader):
        leader.freeze()
        try:
            leader.cluster.leader()
        finally:
            leader.thaw()
        wait_for(lambda: leader.raft_stats()["state"] != "Leader", "it to step down")

    def bowout(self, *args):
        return self.member.bowout(*args, "--json", endpoint=self.url)


@pytest.fixture
def consul(shared_cluster):
    return shared_cluster("consul").wait_autopilot()


def assert_handed_over(consul, old, result):
    assert result.expect(0).json["handoff"] == "done"
    assert result.json["leader"] == consul.leader().name != old.name
    assert holder(consul) == (old.name, "drain")


def test_a_success_that_moved_nothing_is_retried_and_the_real_leader_reported(consul):
    leader, wanted = consul.leader(), consul.followers()[0]
    with ModernConsul(leader, (False, SUCCESS), (True, SUCCESS)) as proxy:
        result = proxy.bowout("drain", "--to", wanted.name)
    assert_handed_over(consul, leader, result)
    assert proxy.successors == [wanted.id, wanted.id]


def test_a_transfer_whose_reply_is_lost_is_not_repeated(consul):
    leader = consul.leader()
    with ModernConsul(leader, (True, CLOSE)) as proxy:
        result = proxy.bowout("drain")
    assert_handed_over(consul, leader, result)
    assert len(proxy.successors) == 1


def test_a_follower_never_makes_the_call_that_would_depose_another(consul):
    with ModernConsul(consul.followers()[0], (True, SUCCESS)) as proxy:
        assert proxy.bowout("drain").expect(0).json["handoff"] == "not-leader"
    assert proxy.successors == []


def test_a_transfer_without_the_right_names_it(consul):
    with ModernConsul(consul.leader(), (False, DENIED)) as proxy, unchanged(consul):
        proxy.bowout("drain").expect(4, 'operator = "write"')
    assert len(proxy.successors) == 1


def test_check_sees_the_call_without_making_it(consul):
    with ModernConsul(consul.leader(), (True, SUCCESS)) as proxy, unchanged(consul):
        assert findings_by_name(proxy.bowout("check").expect(0))["transfer"]["level"] == "ok"
    assert proxy.successors == []


def test_a_non_voter_is_never_the_successor_and_never_counted(make_cluster):
    consul = make_cluster("consul")
    add_non_voter(consul)
    leader = consul.leader()
    voters = consul.others(leader, consul["n4"])
    with ModernConsul(leader, (False, TIMED_OUT)) as proxy, unchanged(consul):
        failed = proxy.bowout("drain").expect(1, "leadership transfer timeout").json
        proxy.bowout("drain", "--to", "n4").expect(3, "not a voter")
    assert failed["handoff"] == "failed"
    assert set(proxy.successors) == {m.id for m in voters}

    voters[0].kill()
    voters[1].bowout("drain").expect(3, voters[0].name, "n4: not a voter")
