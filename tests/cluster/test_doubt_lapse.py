"""A slot whose owner is no member any more lapses once the cluster is whole."""
import uuid

import pytest

from lab import KINDS, wait_for
from lab.autopilot import names
from lab.doubt import Restart
from lab.outcomes import holder

pytestmark = pytest.mark.slow

CLEANING = {"autopilot": {"cleanup_dead_servers": True}}


def is_safe_to_stop(member):
    return member.bowout("status", "--json").json["safe_to_stop"]


def retire(member):
    """Its last stop takes the slot. Then autopilot removes it, or an operator."""
    cluster = member.cluster
    Restart(member).assert_goes_in_turn()
    if cluster.backend in ("etcd", "vault"):
        cluster.remove_member(member)
    wait_for(lambda: member.name not in names(cluster), f"the removal of {member}", timeout=120)
    assert holder(cluster) == (member.name, "stop")


def assert_lapsed(member):
    """`status` disregards the slot, `resume` frees it, and a restart takes it over."""
    cluster, record = member.cluster, member.cluster.slot_text()
    wait_for(lambda: is_safe_to_stop(member), "status to call a stop safe", timeout=30, every=0.5)
    member.bowout("resume").expect(0)
    assert holder(cluster) is None
    cluster.write_slot(record)
    Restart(member).assert_goes_in_turn()


@pytest.mark.parametrize("kind", KINDS)
def test_slot_lapses_when_its_owner_was_retired_after_its_replacement_joined(make_cluster, kind):
    """The slot records four voters, and the cluster will never have more than three again."""
    cluster = make_cluster(kind, config=CLEANING if kind in ("consul", "nomad") else {})
    old, member = cluster.followers()
    cluster.add_member()
    cluster.wait_healthy()
    retire(old)
    assert_lapsed(member)


def test_slot_lapses_when_its_owner_comes_back_with_a_new_id(make_cluster):
    """Nomad does the same, but takes a minute to notice the new id."""
    cluster = make_cluster("consul")
    member = cluster.followers()[0]
    old_id = member.id
    Restart(member).assert_goes_in_turn()
    member.wipe()
    member.id = str(uuid.uuid4())
    member.start()
    wait_for(lambda: old_id not in [peer.id for peer in cluster.members()], "the old id to go")
    cluster.wait_healthy()
    assert cluster.slot()["holder"]["id"] == old_id
    assert_lapsed(member)


def test_slot_of_a_removed_owner_stays_while_four_of_five_voters_remain(make_cluster):
    cluster = make_cluster("etcd", 5)
    old, member = cluster.followers()[:2]
    retire(old)
    assert not is_safe_to_stop(member)
    member.bowout("resume").expect(0)
    assert holder(cluster) == (old.name, "stop")
