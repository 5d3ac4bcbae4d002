"""A host remembers its servers: one that is dead is down, and not absent."""
import socket

import pytest

from lab import BOWOUT, KINDS, holds_for
from lab.outcomes import findings, holder, unchanged

pytestmark = pytest.mark.slow


@pytest.fixture(params=KINDS)
def cluster(shared_cluster, request):
    return shared_cluster(request.param)


@pytest.fixture
def dead(cluster):
    """A member that bowout has met, and that has crashed since."""
    member = cluster.followers()[0]
    member.bowout("resume").expect(0)
    member.kill()
    return member


def is_down(member):
    return f"{member.cluster.backend}:{member.name} is down"


def test_every_command_names_it_as_down(cluster, dead):
    with unchanged(cluster):
        status = dead.bowout("status", "--json").expect(0).json  # through its peers
        assert len(status["members"]) == 3 and is_down(dead) in status["warnings"][0]
        [finding] = findings(dead.bowout("check", "--json").expect(1), level="fail")
        assert is_down(dead) in finding["detail"] and "bowout uninstall" in finding["fix"]
        dead.bowout("drain").expect(4, is_down(dead))
        dead.bowout("resume", "--wait=300ms").expect(4, is_down(dead))
        assert dead.bowout("stop", "--json").expect(0).json["code"] == "already-stopped"


def test_a_stop_that_was_killed_leaves_its_server_known(cluster):
    member, frozen = cluster.followers()
    frozen.freeze()
    stopping = member.start_bowout("stop")
    stopping.wait_log("took the slot")
    stopping.kill()
    frozen.thaw()
    member.kill()
    member.bowout("stop").expect(0, is_down(member))


def test_one_that_is_dying_is_never_taken_for_another_program(make_cluster):
    member = make_cluster("nomad", 1)[0]  # the largest process takes longest to die
    for _ in range(5):
        member.bowout("resume").expect(0)
        member.host.sh(f"kill -9 {member.pid}; exec {BOWOUT} stop")
        member.wait_exit()
        member.start()


def test_one_that_only_bowout_conf_knows_is_down(cluster):
    member = cluster.followers()[0]
    member.kill()
    member.configure(expect_voters=3)
    member.bowout("status").expect(4, f"{cluster.backend} is down")
    member.bowout("check").expect(1, f"{cluster.backend} is down")


def test_a_rollback_runs_under_guard_and_ends_the_turn(cluster):
    member = cluster.followers()[0]
    member.bowout("guard", "--", "sh", "-c", f"kill -9 {member.pid}; exit 7").expect(7)
    member.wait_exit()
    assert holder(cluster) == (member.name, "drain")
    reason = cluster.slot()["reason"]
    member.bowout("guard", "--wait=0", "--reason=another job", "--", "true").expect(3, reason)
    member.bowout("guard", "--reason", reason, "--", *member.restart_command()).expect(
        0, is_down(member))
    assert member.alive() and cluster.slot() is None


def test_a_guard_of_a_dead_member_still_waits_for_the_slot(cluster):
    member, other = cluster.followers()
    member.bowout("resume").expect(0)
    other.bowout("drain").expect(0)
    member.kill()
    ran = member.dir / "ran"
    member.bowout("guard", "--wait=0", "--", "touch", ran).expect(3, other.name)
    assert not ran.exists() and holder(cluster) == (other.name, "drain")


def test_with_no_cluster_left_a_guard_needs_force(make_cluster):
    member = make_cluster("etcd", 1)[0]
    member.bowout("resume").expect(0)
    member.kill()
    member.bowout("guard", "--", *member.restart_command()).expect(4, is_down(member))
    assert not member.alive()
    member.bowout("guard", "--force", "--", *member.restart_command()).expect(0)
    assert member.alive()


@pytest.mark.parametrize("state", ["kept", "lost"])
def test_resume_waits_for_a_server_that_has_not_started(cluster, state):
    member = cluster.followers()[0]
    member.bowout("stop", "--policy=keep").expect(0)
    member.wait_exit()
    if state == "lost":
        member.host.forget()
    resuming = member.start_bowout("resume")
    resuming.wait_log("waiting for .* to start")
    holds_for(resuming.alive, 0.5, "the resume to wait")
    member.start()
    resuming.wait().expect(0, "freed the slot")
    assert cluster.slot() is None


def test_whoever_listens_where_a_dead_server_did_is_not_taken_for_it(dead):
    with dead.host.listen(dead.address, dead.port) as squatter:
        dead.bowout("stop", "--timeout=300ms").expect(2, "--endpoint")
        squatter.settimeout(5)
        with squatter.accept()[0] as connection:
            assert connection.recv(4096).startswith(b"GET / HTTP/1.1")
        squatter.settimeout(0.1)
        with pytest.raises(socket.timeout):
            squatter.accept()


def test_uninstall_forgets_one_that_is_gone_for_good(cluster, dead):
    dead.bowout("uninstall", cluster.backend, "--dry-run").expect(0, "would forget")
    dead.bowout("drain").expect(4, is_down(dead))
    assert dead.bowout("uninstall", cluster.backend, "--json").expect(0).json["changed"]
    dead.configure(login=False)  # a section stands for a server too
    dead.bowout("drain").expect(2, "server runs on this host")


def test_a_dead_server_is_not_hidden_by_a_live_one(shared_cluster, make_cluster):
    consul = shared_cluster("consul")
    nomad = make_cluster("nomad", hosts=consul.hosts)
    host = consul.followers()[0].host
    [member] = [m for m in nomad if m.host is host]
    host.bowout("drain").expect(0)
    member.kill()
    host.bowout("resume", "--wait=3s").expect(4, is_down(member))
    assert consul.slot() is None and holder(nomad) == (member.name, "drain")
    host.bowout("check").expect(1, is_down(member))
    host.bowout("stop").expect(2, "consul, nomad (down)")
    with unchanged(consul):
        host.bowout("drain").expect(4, is_down(member))
    member.start()
    host.bowout("resume").expect(0)
    assert nomad.slot() is None
