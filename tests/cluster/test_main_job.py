"""What bowout is for, once on each backend. `tests/run quick` runs this file."""
import pytest

from lab import KINDS, DownMonitor, Writers, in_parallel
from lab.outcomes import unchanged


def restart(member):
    """As an init script does it."""
    stopped = member.bowout("hook stop", "--json", "--hold=forever").expect(0).json
    assert not member.alive()
    member.start().bowout("hook started").expect(0)
    return stopped


@pytest.mark.parametrize("kind", KINDS)
def test_all_restart_at_once_and_then_none_may_stop_beside_a_dead_peer(make_cluster, kind):
    cluster = make_cluster(kind)
    with Writers(cluster) as writers, DownMonitor(cluster) as monitor:
        stops = in_parallel(restart, cluster)
        writers.wait_progress()
    assert sorted(monitor.order) == cluster.voters() == ["n1", "n2", "n3"]
    assert [stop["skipped"] for stop in stops if {"slot", "proof"} & {*stop["skipped"]}] == []
    assert ("done" in [stop["handoff"] for stop in stops]) == cluster.can_transfer()
    assert not writers.lost()
    assert cluster.slot() is None

    member, dead = cluster.wait_healthy().followers()
    dead.kill()
    with unchanged(cluster):
        assert member.bowout("stop", "--json").expect(3, dead.name).json["code"] == "no-quorum"
