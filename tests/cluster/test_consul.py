"""Stopping and rolling Consul servers, with membership kept."""
import pytest

from lab import DownMonitor, Proxy, Reply, Writers, in_parallel, wait_for
from lab.autopilot import server_tool
from lab.outcomes import holder, unchanged

pytestmark = pytest.mark.slow


@pytest.fixture
def consul(shared_cluster):
    return shared_cluster("consul").wait_autopilot()


def test_a_drain_owns_the_slot_until_resume_and_leaves_only_the_records(consul):
    first, second = consul.followers()
    assert first.bowout("drain", "--json").expect(0).json["handoff"] == "not-leader"
    assert holder(consul) == (first.name, "drain")
    with unchanged(consul):
        second.bowout("drain").expect(3, first.name, "resume")
    first.bowout("resume").expect(0)
    assert consul.keys("bowout") == {"bowout/slot-history", "bowout/slot-members"}


def test_of_three_drains_at_once_exactly_one_wins(consul):
    for _ in range(2):
        codes = in_parallel(lambda m: m.bowout("drain").code, consul)
        assert sorted(codes) == [0, 3, 3]
        assert holder(consul) == (consul[codes.index(0)].name, "drain")
        consul.clear_slot()


@pytest.mark.parametrize("mishap", ["kill", "freeze"])
def test_a_stop_is_refused_when_a_peer_failed_an_instant_before(consul, mishap):
    member, peer = consul.followers()
    getattr(peer, mishap)()
    with unchanged(consul):
        result = member.bowout("stop", "--json").expect(3, peer.name)
    assert (result.json["code"], result.json["changed"]) == ("no-quorum", False)
    member.put("still", "serving")


def test_a_leader_without_the_transfer_call_is_stopped_all_the_same(consul):
    def without_call(request):
        return Reply(404) if "transfer-leader" in request.path else None

    leader = consul.leader()
    with Proxy(leader, without_call) as proxy:
        drained = leader.bowout("drain", "--json", endpoint=proxy.url).expect(0)
    assert (drained.json["handoff"], drained.json["leader"]) == ("unsupported", leader.name)
    stopped = leader.bowout("stop", "--json").expect(0).json
    assert not (leader.alive() or stopped["left"])
    assert not stopped["killed"] or consul.can_transfer()  # 1.16 can hang at exit once it has led
    assert consul.voters() == ["n1", "n2", "n3"]


def test_guard_on_all_at_once_never_has_two_down(consul):
    with Writers(consul) as writers, DownMonitor(consul) as monitor:
        for result in in_parallel(lambda m: m.bowout("guard", "--", *m.restart_command()), consul):
            result.expect(0)
        writers.wait_progress()
    assert sorted(monitor.order) == ["n1", "n2", "n3"]
    assert not writers.lost()
    assert consul.slot() is None
    assert consul.voters() == ["n1", "n2", "n3"]


def test_a_hung_server_is_stopped_through_peers_that_nobody_named(consul):
    member = consul.followers()[0]
    member.bowout("drain").expect(0)
    member.bowout("resume").expect(0)
    member.freeze()
    result = member.bowout("stop", "--json", "--kill-after", "200ms").expect(0, "down already")
    assert result.json["killed"] and not member.alive()


def test_status_works_without_a_leader(consul):
    member = consul.followers()[0]
    member.bowout("drain").expect(0)
    for other in consul.others(member):
        other.kill()
    wait_for(lambda: member.leader_name() is None, "the leader to be missed")
    status = member.bowout("status", "--json").expect(0).json
    assert (status["leader"], status["safe_to_stop"]) == (None, False)
    assert status["slot"]["holder"] == member.name
    assert sorted(m["name"] for m in status["members"]) == ["n1", "n2", "n3"]


def in_maintenance(member):
    checks = member.cluster.leader().api("GET", f"/v1/health/node/{member.name}")
    return [check["Notes"] for check in checks if check["CheckID"] == "_node_maintenance"]


def test_maintenance_lasts_through_a_restart_until_resume(consul):
    member = consul.followers()[0]
    reason = "kernel 6.1 & more?enable=false #\"é"
    member.bowout("stop", "--maintenance", "--reason", reason).expect(0)
    assert in_maintenance(member) == [f"bowout: {reason}"]
    member.start()
    member.bowout("resume").expect(0)
    assert "_node_maintenance" not in member.api("GET", "/v1/agent/checks")
    wait_for(lambda: not in_maintenance(member), "the catalog to follow")


def test_the_maintenance_of_someone_else_is_left_alone(consul):
    member = consul.followers()[0]
    member.api("PUT", "/v1/agent/maintenance?enable=true&reason=bad+disk")
    try:
        member.bowout("drain", "--maintenance").expect(0)
        member.bowout("resume").expect(0, "someone else")
        assert in_maintenance(member) == ["bad disk"]
    finally:
        member.api("PUT", "/v1/agent/maintenance?enable=false")


@pytest.mark.parametrize("damage", ["cut", "flipped", "denied"])
def test_a_bad_snapshot_refuses_the_drain_and_spares_the_old_file(consul, tmp_path, damage):
    def spoil(request):
        if request.path != "/v1/snapshot":
            return None
        body = bytearray(request.forward().body)
        body[len(body) // 2] ^= damage == "flipped"
        return {"cut": Reply(200, bytes(body[:-20])), "flipped": Reply(200, bytes(body)),
                "denied": Reply(403, b"Permission denied")}[damage]

    member, file = consul.followers()[0], tmp_path / "backup"
    file.write_text("yesterday's")
    with Proxy(member, spoil) as proxy, unchanged(consul):
        result = member.bowout("drain", "--snapshot", file, endpoint=proxy.url)
    result.expect(3, 'acl = "write"' if damage == "denied" else "damaged")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["yesterday's"]


def test_a_snapshot_is_restored_by_consul_itself(consul, make_cluster, tmp_path):
    member, file = consul.followers()[0], tmp_path / "backup.snap"
    consul.put("precious", "before")
    member.bowout("drain", "--snapshot", file).expect(0, "verified")
    assert file.stat().st_mode & 0o777 == 0o600
    consul.put("precious", "after")
    # A restore fails if the leader's lease of 500 ms lapses. A lone server needs no lease.
    restored = make_cluster("consul", 1)
    server_tool(restored[0], "snapshot", "restore", file)
    assert restored.get("precious") == "before"
    assert restored.slot() is None, "the snapshot comes before any change"
