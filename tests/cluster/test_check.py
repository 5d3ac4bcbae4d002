"""What `check` says of a cluster, and that it leaves the cluster as it was."""
import pytest

from lab import ServerError, wait_for
from lab.outcomes import findings, unchanged


def levels(result):
    return {f["name"]: f["level"] for f in findings(result)}


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_it_passes_on_the_leader_and_changes_nothing(shared_cluster, kind):
    cluster = shared_cluster(kind)
    leader, term = cluster.leader(), cluster.term()
    with unchanged(cluster):
        result = leader.bowout("check", "--json").expect(0)
    assert cluster.term() == term and not leader.state_dir.exists()
    assert cluster.keys(cluster.slot_key[:-len("slot")]) == set()
    assert {"server", "peers", "quorum", "slot", "process"} <= {
        name for name, level in levels(result).items() if level == "ok"}
    assert all(set(f) == {"name", "level", "detail", "fix"} for f in findings(result))
    assert result.json["target"]["pid"] == leader.pid
    leader.bowout("check").expect(0, leader.url, "0 failed")
    leader.bowout("check", endpoint=leader.url).expect(0, f"{leader.url}  (from --endpoint)")


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_a_held_slot_is_named_and_left_alone(shared_cluster, kind):
    cluster = shared_cluster(kind)
    holder, other = cluster.followers()
    holder.bowout("drain", "--reason", "new disks").expect(0)
    with unchanged(cluster):
        for member in holder, other:
            [slot] = findings(member.bowout("check", "--json").expect(0), "slot", "warn")
            assert holder.name in slot["detail"] and "new disks" in slot["detail"]
            assert "bowout" in slot["fix"]


def test_an_unreadable_slot_fails(shared_cluster):
    cluster = shared_cluster("etcd")
    cluster.write_slot("nonsense")
    [slot] = findings(cluster[0].bowout("check", "--json").expect(1), "slot", "fail")
    assert "unlock" in slot["fix"]


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_a_dead_peer_is_named(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member, dead = cluster.followers()
    dead.bowout("resume").expect(0)  # so that its host knows of it
    dead.kill()
    result = member.bowout("check", "--json").expect(1)
    assert dead.name in findings(result, "peers", "warn")[0]["detail"]
    assert levels(result)["quorum"] == "fail"

    result = dead.bowout("check", "--json").expect(1, "connection refused")
    assert result.json["target"]["endpoint"] == dead.url


def test_fewer_voters_than_expected(shared_cluster):
    result = shared_cluster("etcd")[0].bowout("check", "--json", "--expect-voters", "5").expect(1)
    assert levels(result)["voters"] == "fail"


def test_a_stop_that_skipped_a_step_is_remembered(shared_cluster):
    cluster = shared_cluster("etcd")
    holder, member = cluster.followers()
    holder.bowout("drain").expect(0)
    member.bowout("hook stop", "--wait", "0", env={"MAINPID": member.pid}).expect(0)
    member.start()
    holder.bowout("resume").expect(0)
    cluster.wait_healthy()
    [last] = findings(member.bowout("check", "--json").expect(0), "last-stop", "warn")
    assert "skipped slot" in last["detail"]

    member.bowout("stop").expect(0)
    member.start()
    member.bowout("resume").expect(0)
    assert levels(member.bowout("check", "--json").expect(0))["last-stop"] == "ok"


def test_two_voters_and_an_alarm(make_cluster):
    cluster = make_cluster("etcd", 2, config={"quota-backend-bytes": 1 << 18})
    [quorum] = findings(cluster[0].bowout("check", "--json").expect(0), "quorum", "warn")
    assert "two voters" in quorum["detail"]

    def full():
        with pytest.raises(ServerError):
            for number in range(1000):
                cluster[0].put(f"filler/{number}", "x" * 50000)
        return all(member.status().get("errors") for member in cluster)
    wait_for(full, "the alarm")
    [alarm] = findings(cluster[0].bowout("check", "--json").expect(1), "alarms", "fail")
    assert "NOSPACE" in alarm["detail"] and "alarm disarm" in alarm["fix"]


def test_settings_that_defeat_the_policy(make_cluster):
    cluster = make_cluster("consul", config={"leave_on_terminate": True,
                                             "autopilot": {"cleanup_dead_servers": True}})
    result = cluster[0].bowout("check", "--json", "--policy", "keep").expect(0)
    assert result.json["target"]["sigterm_leaves"] is True
    assert "leave_on_terminate = false" in findings(result, "leave-on-terminate", "warn")[0]["fix"]
    assert "-min-quorum=3" in findings(result, "autopilot", "warn")[0]["fix"]


def test_a_secret_that_all_may_read_is_a_warning(shared_cluster, tmp_path):
    token = tmp_path / "token"
    token.write_text("unused\n")
    member = shared_cluster("consul")[0]
    for mode, warnings in (0o644, 1), (0o640, 0):
        token.chmod(mode)
        result = member.bowout("check", "--json", "--token-file", token).expect(0)
        assert len(findings(result, "secrets", "warn")) == warnings
