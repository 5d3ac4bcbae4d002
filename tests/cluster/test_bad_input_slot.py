"""A slot that cannot be read counts as held, and a reply spoiled at any step leaves none behind."""
import itertools
import json

import pytest

from lab import CLOSE, KINDS, Proxy
from lab.outcomes import holder, unchanged


@pytest.fixture(params=KINDS)
def cluster(request, shared_cluster):
    return shared_cluster(request.param)


def test_unreadable_slot_counts_as_held_until_unlock(cluster):
    member = cluster.followers()[0]
    member.bowout("drain").expect(0)
    good = cluster.slot()
    values = ["not json", "", "[]", "{}", b"\xff\x00\x1b[2J", json.dumps(good)[:-9], "[" * 15_000,
              {**good, "format": 99}, {**good, "kind": "nap"}, {**good, "holder": 7}]
    for value in values:
        cluster.write_slot(value)
        written = cluster.slot_text()
        member.bowout("stop").expect(3, "slot", "read", "unlock")
        assert member.bowout("status", "--json").expect(0).json["safe_to_stop"] is False
        member.bowout("resume")
        assert cluster.slot_text() == written and member.alive()

    member.bowout("unlock").expect(0)
    assert cluster.slot() is None


def test_unknown_successor_changes_nothing(shared_cluster):
    cluster = shared_cluster("etcd")
    with unchanged(cluster):
        result = cluster.leader().bowout("stop", "--to", "nobody")
        assert result.code in (2, 3) and "nobody" in result.err, result


def test_expect_voters_refuses_before_all_else(cluster):
    with unchanged(cluster):
        cluster.leader().bowout("stop", "--expect-voters=5").expect(3, "3", "5")


@pytest.mark.parametrize("reaches_server", [False, True], ids=["request-lost", "reply-lost"])
def test_drain_that_loses_any_one_message_tells_the_truth(shared_cluster, reaches_server):
    cluster = shared_cluster("etcd")
    member = cluster.followers()[0]
    for victim in itertools.count():
        serials = itertools.count()

        def lose_one(request):
            if next(serials) != victim:
                return None
            if reaches_server:
                request.forward()
            return CLOSE

        with Proxy(member, lose_one) as proxy:
            result = member.bowout("drain", endpoint=proxy.url)
        assert holder(cluster) == ((member.name, "drain") if result.code == 0 else None), result
        cluster.clear_slot()
        if victim >= len(proxy.requests):
            break
    assert victim >= 3 and result.code == 0
