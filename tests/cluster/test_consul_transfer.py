"""Consul's transfer call, which came with 1.15.

A Consul that has the call is used as it is, with a proxy only to spoil a reply. Before an older
one, the proxy plays the call. To make leadership really move it freezes the leader until the others
have elected another, so it cannot choose the successor.
"""
from urllib.parse import parse_qs, urlsplit

import pytest

from lab import CLOSE, Proxy, Reply, Writers, wait_for
from lab.autopilot import add_non_voter
from lab.consul import TRANSFER_PATH
from lab.outcomes import findings_by_name, holder, unchanged

pytestmark = pytest.mark.slow

# test_the_proxy_answers_as_the_server_does holds these to a real server.
SUCCESS = Reply(200, b'{"Success":true}')
TIMED_OUT = Reply(500, b"leadership transfer timeout")
DENIED = Reply(403, b"Permission denied: anonymous token lacks permission 'operator:write'. The "
                    b"anonymous token is used implicitly when a request does not specify a token.")
NOT_POST = Reply(405, b"method GET not allowed")
TO_ITSELF = Reply(500, b"cannot transfer leadership to itself")
UNKNOWN = Reply(500, b"Could not find address for server id nobody")
RELAY_DOWN = Reply(503, b'connection error: desc = "transport: Error while dialing: dial tcp '
                        b'10.77.0.4:0->10.77.0.3:18300: connect: connection refused"')

WORKS, REPLY_LOST = object(), object()


class ModernConsul(Proxy):
    """Each transfer call takes the next of `script`: WORKS, REPLY_LOST, or a Reply that is given
    with nothing done."""

    def __init__(self, member, *script):
        super().__init__(member, self.answer)
        self.member, self.script, self.successors = member, list(script or [WORKS]), []
        self.real = member.cluster.can_transfer()

    def answer(self, request):
        url = urlsplit(request.path)
        if url.path != TRANSFER_PATH:
            return None
        if request.method != "POST":
            return None if self.real else NOT_POST
        self.successors += parse_qs(url.query)["id"]
        step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        if isinstance(step, Reply):
            return step
        reply = request.forward() if self.real else self.play(self.successors[-1])
        return CLOSE if step is REPLY_LOST else reply

    def play(self, successor):
        """Like the server, it deposes whoever leads, and not just the member that was called."""
        leader = self.member.cluster.leader()
        if successor == leader.id:
            return TO_ITSELF
        if successor not in [m.id for m in leader.cluster]:
            return UNKNOWN
        leader.freeze()
        try:
            leader.cluster.leader()
        finally:
            leader.thaw()
        wait_for(lambda: leader.raft_stats()["state"] != "Leader", "it to step down")
        return SUCCESS

    def bowout(self, *args):
        return self.member.bowout(*args, "--json", endpoint=self.url)


def modern_bowout(member, *args):
    """With no proxy and no option, if the server has the call."""
    if member.cluster.can_transfer():
        return member.bowout(*args, "--json")
    with ModernConsul(member) as proxy:
        return proxy.bowout(*args)


@pytest.fixture
def consul(shared_cluster):
    return shared_cluster("consul").wait_autopilot()


@pytest.fixture
def make_modern(make_cluster):
    """For what the proxy cannot play."""
    def make(size=3, **options):
        cluster = make_cluster("consul", size, start=False, **options)
        if not cluster.can_transfer():
            pytest.skip("it takes Consul 1.15 or later: name one in BOWOUT_TEST_CONSUL")
        return cluster.start().wait_autopilot()
    return make


def assert_handed_over(consul, old, result):
    assert result.expect(0).json["handoff"] == "done"
    assert result.json["leader"] == consul.leader().name != old.name
    assert holder(consul) == (old.name, "drain")


def test_the_lab_knows_whether_the_server_has_the_call(consul):
    assert consul[0].request("GET", TRANSFER_PATH)[0] == (405 if consul.can_transfer() else 404)


def test_the_proxy_answers_as_the_server_does(make_modern):
    def said(member, method, successor, **options):
        return Reply(*member.request(method, f"{TRANSFER_PATH}?id={successor}", **options))

    consul = make_modern(auth=True)
    old, (new, other) = consul.leader(), consul.followers()
    assert said(old, "GET", new.id) == NOT_POST
    assert said(old, "POST", new.id, headers={}) == DENIED
    assert said(old, "POST", old.id) == TO_ITSELF
    assert said(old, "POST", "nobody") == UNKNOWN
    assert said(other, "POST", new.id) == SUCCESS
    wait_for(lambda: consul.leader() is new, "a call to a follower to depose the leader")
    old.freeze()
    new.put("not", "replicated")
    wait_for(lambda: said(new, "POST", old.id) == TIMED_OUT, "a frozen successor to time out")


def test_a_leader_hands_over_when_it_is_drained(consul):
    leader = consul.leader()
    assert_handed_over(consul, leader, modern_bowout(leader, "drain"))


@pytest.mark.parametrize("secured", [False, True])
def test_the_named_successor_takes_over_and_no_write_is_lost(make_modern, secured):
    consul = make_modern(tls=secured, auth=secured)
    leader, wanted = consul.leader(), consul.followers()[-1]
    with Writers(consul.followers()) as writers:
        stopped = leader.bowout("stop", "--to", wanted.name, "--json").expect(0).json
        writers.wait_progress()
    assert (stopped["handoff"], stopped["leader"]) == ("done", wanted.name)
    assert consul.leader() is wanted and not leader.alive() and not writers.lost()


@pytest.mark.parametrize("mishap", ["kill", "freeze"])
def test_a_hand_over_works_whichever_server_has_failed(make_modern, mishap):
    """Even the leader relays the call through one server, itself at first, and another after
    any error or a few minutes."""
    consul = make_modern(5)
    assert consul.leader().request("POST", f"{TRANSFER_PATH}?id=nobody")[0] == UNKNOWN.status
    for failed in consul.followers():
        leader = consul.heal().wait_autopilot().leader()
        getattr(failed, mishap)()
        assert_handed_over(consul, leader, leader.bowout("drain", "--json"))
        leader.bowout("resume").expect(0)
        consul.heal().make_leader(leader)


def test_a_call_that_met_a_dead_relay_is_repeated(consul):
    leader = consul.leader()
    with ModernConsul(leader, *[RELAY_DOWN] * 5, WORKS) as proxy:
        assert_handed_over(consul, leader, proxy.bowout("drain"))


def test_a_success_that_moved_nothing_is_retried_and_the_real_leader_reported(consul):
    leader, wanted = consul.leader(), consul.followers()[0]
    with ModernConsul(leader, SUCCESS, WORKS) as proxy:
        result = proxy.bowout("drain", "--to", wanted.name)
    assert_handed_over(consul, leader, result)
    assert proxy.successors == [wanted.id, wanted.id]


def test_a_transfer_whose_reply_is_lost_is_not_repeated(consul):
    leader = consul.leader()
    with ModernConsul(leader, REPLY_LOST) as proxy:
        result = proxy.bowout("drain")
    assert_handed_over(consul, leader, result)
    assert len(proxy.successors) == 1


def test_a_follower_never_makes_the_call_that_would_depose_another(consul):
    with ModernConsul(consul.followers()[0]) as proxy:
        assert proxy.bowout("drain").expect(0).json["handoff"] == "not-leader"
    assert proxy.successors == []


def test_a_transfer_without_the_right_names_it(consul):
    with ModernConsul(consul.leader(), DENIED) as proxy, unchanged(consul):
        proxy.bowout("drain").expect(4, 'operator = "write"')
    assert len(proxy.successors) == 1


def test_check_sees_the_call_without_making_it(consul):
    with unchanged(consul):
        checked = modern_bowout(consul.leader(), "check").expect(0)
    assert findings_by_name(checked)["transfer"]["level"] == "ok"


def test_a_non_voter_is_never_the_successor_and_never_counted(make_cluster):
    consul = make_cluster("consul")
    add_non_voter(consul)
    leader = consul.leader()
    voters = consul.others(leader, consul["n4"])
    with ModernConsul(leader, TIMED_OUT) as proxy, unchanged(consul):
        failed = proxy.bowout("drain").expect(1, "leadership transfer timeout").json
        proxy.bowout("drain", "--to", "n4").expect(3, "not a voter")
    assert failed["handoff"] == "failed"
    assert set(proxy.successors) == {m.id for m in voters}

    voters[0].kill()
    voters[1].bowout("drain").expect(3, voters[0].name, "n4: not a voter")
