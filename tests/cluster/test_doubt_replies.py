"""A reply that is an error, or is cut short, never lets a restart go."""
import contextlib
import dataclasses

import pytest

from lab import Reply, wait_for
from lab.doubt import Restart, assert_go_one_at_a_time, assert_keep_waiting, intercepted
from lab.outcomes import holder

pytestmark = pytest.mark.slow

RESOURCE_EXHAUSTED, INTERNAL = 8, 13  # gRPC's 429 and 500


def too_many_requests(request):
    if request.http2:
        return Reply.grpc(code=RESOURCE_EXHAUSTED, text="etcdserver: too many requests")
    return Reply(429, b"too many requests")


def unknown_error(request):
    if request.http2:
        return Reply.grpc(code=INTERNAL, text="out of cheese")
    return Reply(500, b"out of cheese")


def cut_short(request):
    reply = request.forward()
    body = reply.body or b"{}"
    return dataclasses.replace(reply, body=body, cut=len(body) // 2)


CAUSES = {too_many_requests: "too many requests", unknown_error: "out of cheese",
          cut_short: "cut short"}


# Between them, the three tests put each fault before each backend.
@pytest.mark.parametrize("kind, fault", [("etcd", too_many_requests), ("consul", unknown_error),
                                         ("nomad", cut_short)])
def test_restart_waits_out_bad_replies_and_names_them(shared_cluster, kind, fault):
    cluster = shared_cluster(kind)
    member = cluster.followers()[0]
    with intercepted(member, fault):
        restart = Restart(member).wait_cause(CAUSES[fault])
        assert_keep_waiting(restart)
        assert holder(cluster) is None
    restart.assert_goes_in_turn()


@pytest.mark.parametrize("kind, fault", [("etcd", unknown_error), ("consul", cut_short),
                                         ("nomad", unknown_error)])
def test_slot_that_cannot_be_read_is_not_taken_for_free(shared_cluster, kind, fault):
    cluster = shared_cluster(kind)
    member, owner = cluster.followers()
    owner.bowout("drain").expect(0)
    spoiled = []

    def spoil_the_slot(request):
        if b"bowout/slot" not in request.path.encode() + request.body:
            return None
        spoiled.append(request)
        return fault(request)

    with intercepted(member, spoil_the_slot):
        restart = Restart(member).wait_cause()
        wait_for(lambda: spoiled, "a look at the slot")
        assert_keep_waiting(restart)
    assert member.bowout("status", "--json").json["waiting"]["pid"] == restart.hook.pid
    assert holder(cluster) == (owner.name, "drain")
    owner.bowout("resume").expect(0)
    restart.assert_goes_in_turn()


@pytest.mark.parametrize("kind, fault", [("etcd", cut_short), ("consul", too_many_requests),
                                         ("nomad", too_many_requests)])
def test_bad_replies_on_all_members_stop_none_and_the_roll_follows(shared_cluster, kind, fault):
    cluster = shared_cluster(kind)
    with contextlib.ExitStack() as stack:
        for member in cluster:
            stack.enter_context(intercepted(member, fault))
        restarts = [Restart(member) for member in cluster]
        for restart in restarts:
            restart.wait_cause(CAUSES[fault])
        assert_keep_waiting(*restarts)
        cluster.put("written", "meanwhile")
    assert_go_one_at_a_time(restarts)
    assert holder(cluster) is None
