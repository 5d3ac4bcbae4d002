"""Once quorum is lost, `status` names the survivor from which a recovery would lose least."""
import pytest

from lab import wait_for

pytestmark = pytest.mark.slow


def newest(member, *compared):
    """Waits until it has heard from itself and from these. With no leader, Consul answers nothing
    about itself for seconds at a time, while it tries to update the catalog."""
    def heard():
        found = member.bowout("status", "--json").json.get("newest_data")
        unasked = {name.removesuffix(".global") for name in found["not_compared"]} if found else ()
        return not any(each.name in unasked for each in (member, *compared)) and found
    return wait_for(heard, "the survivors to be compared", timeout=120, every=0.5)


def leave_two_survivors(cluster):
    """Of five. The first by name has missed a write, so that no tie can give the right answer.
    To that one the lost members are silent, and to the other their ports refuse."""
    behind, ahead = cluster.followers()[:2]
    lost = cluster.others(behind, ahead)
    behind.cut()
    cluster.leader(among=[ahead, *lost]).put("late", "write")
    wait_for(lambda: ahead.get_local("late"), f"{ahead} to have the write")
    for member in lost:
        member.cut(behind)
        member.kill()
    behind.mend()
    return behind, ahead


@pytest.mark.parametrize("kind", ["etcd", "consul", "nomad"])
def test_both_survivors_name_the_one_that_has_the_last_write(make_cluster, kind):
    cluster = make_cluster(kind, 5)
    assert cluster[0].bowout("status", "--json").json["newest_data"] is None
    behind, ahead = leave_two_survivors(cluster)
    found = newest(behind, ahead)
    assert found["member"].removesuffix(".global") == ahead.name
    assert newest(ahead, behind)["member"] == found["member"]
    line = f"newest data: {found['member']}, up to index {found['index']}"
    wait_for(lambda: line in ahead.bowout("status").out, "the text to say the same", every=0.5)


def test_a_survivor_that_cannot_be_asked_is_named_and_tells_on_its_own_host(make_cluster):
    behind, ahead = leave_two_survivors(make_cluster("consul", 5))
    ahead.close_port(behind)
    here, there = newest(behind), newest(ahead)
    assert here["member"] == behind.name and ahead.name in here["not_compared"]
    assert there["member"] == ahead.name
    assert (there["term"], there["index"]) > (here["term"], here["index"])
