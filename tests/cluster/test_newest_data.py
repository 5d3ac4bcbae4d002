"""Once quorum is lost, `status` names the survivor from which a recovery would lose least."""
import pytest

from lab import KINDS, wait_for

pytestmark = pytest.mark.slow


def newest(member, *compared):
    """Waits until it has heard from itself and from these. With no leader, Consul answers nothing
    about itself for seconds at a time, while it tries to update the catalog."""
    def heard():
        found = member.bowout("status", "--json").json.get("newest_data")
        unasked = {name.removesuffix(".global") for name in found["not_compared"]} if found else ()
        heard = all(not {each.name, each.address} & {*unasked} for each in (member, *compared))
        return heard and found
    return wait_for(heard, "the survivors to be compared", timeout=120, every=0.5)


def leave_two_survivors(cluster):
    """Of five. The first by name has missed a write, so that no tie can give the right answer.
    To that one the lost members are silent, and to the other their ports refuse."""
    behind, ahead = cluster.followers()[:2]
    lost = cluster.others(behind, ahead)
    for member in behind, ahead:  # without a leader, Vault lists no members
        member.bowout("resume").expect(0)
    behind.cut()
    cluster.wait_applied([ahead, *lost])
    for member in lost:
        member.cut(behind)
        member.kill()
    behind.mend()
    return behind, ahead


@pytest.mark.parametrize("kind", KINDS)
def test_both_survivors_name_the_one_that_has_the_last_write(make_cluster, kind):
    cluster = make_cluster(kind, 5)
    assert cluster[0].bowout("status", "--json").json["newest_data"] is None
    behind, ahead = leave_two_survivors(cluster)
    found = newest(behind, ahead)
    assert found["member"].removesuffix(".global") in (ahead.name, ahead.address)
    own = newest(ahead, behind)
    assert (own["member"].removesuffix(".global"), own["index"]) == (ahead.name, found["index"])
    line = f"newest data: {own['member']}, up to index {found['index']}"
    wait_for(lambda: line in ahead.bowout("status").out, "the text to say the same", every=0.5)


def test_a_survivor_that_cannot_be_asked_is_named_and_tells_on_its_own_host(make_cluster):
    behind, ahead = leave_two_survivors(make_cluster("consul", 5))
    ahead.close_port(behind)
    here, there = newest(behind), newest(ahead)
    assert here["member"] == behind.name and ahead.name in here["not_compared"]
    assert there["member"] == ahead.name
    assert (there["term"], there["index"]) > (here["term"], here["index"])
