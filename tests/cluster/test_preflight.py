"""Will the server come back? Its program and its configuration."""
import pytest

from lab import KINDS, holds_for
from lab.outcomes import findings, holder, unchanged

pytestmark = pytest.mark.slow


@pytest.fixture
def start_from_link(shared_cluster, tmp_path):
    """Gives a follower, and the link to the program by which it was started."""
    started = []

    def start(kind):
        cluster = shared_cluster(kind, **({"yaml": True} if kind == "etcd" else {}))
        member, link = cluster.followers()[0], tmp_path / kind
        link.symlink_to(cluster.program)
        member.kill()
        started.append(member.start([str(link), *member.command()[1:]]))
        cluster.wait_healthy()
        return member, link
    yield start
    for member in started:
        member.kill()


def stop_event(member, *options):
    return member.start_bowout("hook stop", "--json", "--wait=1s", *options,
                               env={"MAINPID": member.pid})


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_program_refuses_a_drain(start_from_link, kind):
    member, link = start_from_link(kind)
    link.unlink()
    with unchanged(member.cluster):
        [finding] = findings(member.bowout("check", "--json").expect(1), level="fail")
        assert finding["name"] == "program" and str(link) in finding["detail"]
        status = member.bowout("status", "--json").json
        assert not status["safe_to_stop"] and f"{link} is missing" in status["why"]
        for options in [], ["--dry-run"]:
            member.bowout("drain", *options).expect(3, f"{link} is missing")
        link.write_text("not executable")
        member.bowout("drain").expect(3, "is not executable")


def test_a_program_that_is_there_is_never_run(start_from_link, tmp_path):
    member, link = start_from_link("etcd")
    link.unlink()
    link.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\nexit 1\n")
    link.chmod(0o755)
    assert findings(member.bowout("check", "--json").expect(0), "program", "ok")
    member.bowout("drain").expect(0)
    assert not (tmp_path / "ran").exists()


def test_the_override_waives_neither_the_slot_nor_the_proof(start_from_link):
    member, link = start_from_link("etcd")
    cluster = member.cluster
    [other] = cluster.others(member, cluster.leader())
    link.unlink()
    other.bowout("drain").expect(0)
    assert member.bowout("drain", "--allow-no-return", "--json").json["code"] == "slot-held"
    other.bowout("resume").expect(0)
    other.kill()
    assert member.bowout("drain", "--allow-no-return", "--json").json["code"] == "no-quorum"
    other.start()
    cluster.wait_healthy()
    member.bowout("drain", "--allow-no-return").expect(0, "would not come back", "quorum holds")
    assert stop_event(member, "--hold=forever").wait().expect(0).json["skipped"] == []
    assert not member.alive()


def test_the_override_of_a_drain_ends_with_its_resume(start_from_link):
    member, link = start_from_link("etcd")
    link.unlink()
    member.bowout("drain", "--allow-no-return").expect(0)
    member.bowout("resume").expect(0)
    held = stop_event(member, "--hold=forever")
    held.wait_log("waits for a mend")
    member.bowout("drain", "--allow-no-return").expect(0)
    held.wait().expect(0, "a drain has allowed")
    assert not member.alive()


def test_guard_stop_and_a_stop_event_with_no_hold_only_warn(start_from_link):
    member, link = start_from_link("etcd")
    link.unlink()
    member.bowout("guard", "--", "ln", "-s", member.cluster.program, link).expect(
        0, "would not come back", "freed the slot")
    assert "come back" not in member.bowout("drain", "--dry-run").expect(0).err
    link.unlink()
    member.bowout("stop").expect(0, "would not come back")
    assert not member.alive()

    member, link = start_from_link("etcd")
    link.unlink()
    stop_event(member).wait().expect(0, "would not come back")
    assert not member.alive()


@pytest.mark.parametrize("kind", KINDS)
def test_a_restart_holds_without_the_slot_until_the_configuration_is_mended(start_from_link, kind):
    member, _ = start_from_link(kind)
    cluster = member.cluster
    member.config_file.write_text('{"half a line')
    held = stop_event(member, "--hold=forever")
    held.wait_log(f"waits for a mend.*{member.config_file}:1")
    holds_for(lambda: member.alive() and cluster.slot() is None, 2, "the restart to hold")
    cluster.others(member)[0].bowout("guard", "--", "true").expect(0, "took the slot")
    assert member.alive()
    member.write_config()
    assert held.wait().expect(0, "mended").json["skipped"] == []
    assert not member.alive() and holder(cluster) == (member.name, "stop")


def test_a_hold_for_a_mend_runs_out(start_from_link):
    member, link = start_from_link("etcd")
    link.unlink()
    result = stop_event(member, "--hold=2s").wait().expect(0, "waits for a mend", "quorum holds")
    assert result.seconds >= 3 and holder(member.cluster) == (member.name, "stop")


def test_a_fault_that_appears_in_the_queue_is_seen_before_the_slot_is_taken(start_from_link):
    member, link = start_from_link("etcd")
    other = member.cluster.others(member)[0]
    other.bowout("drain").expect(0)
    queued = member.start_bowout("drain", "--wait=2m")
    queued.wait_log("our turn")
    link.unlink()
    queued.wait(30).expect(3, "would not come back")
    assert holder(member.cluster) == (other.name, "drain")


@pytest.mark.parametrize("role", ["only voter", "client"])
def test_a_server_that_takes_no_slot_holds_too(make_cluster, role):
    cluster = make_cluster("consul", 1)
    member = cluster.add_client() if role == "client" else cluster[0]
    member.config_file.unlink()
    member.bowout("drain").expect(2, str(member.config_file))
    held = stop_event(member, "--hold=forever")
    held.wait_log("waits for a mend")
    holds_for(member.alive, 2, "the restart to hold")
    member.write_config()
    assert "need not lead" not in held.wait().expect(0).err
    assert not member.alive()


# What the server reads, and bowout does not.
ODD_FILES = [
    ("consul", "odd.json", '{"node_meta": {"a": "\\ud800"}}'),
    ("consul", "odd.hcl", "# saved with\ra stray carriage return\n"),
    ("nomad", "odd.json", '{"consul": {"client_service_name": "\\u0000"}}'),
    ("nomad", ".#odd.hcl", "root@host.812:1700000000"),
]


@pytest.mark.parametrize("kind, name, text", ODD_FILES)
def test_a_file_that_only_bowout_cannot_read_blocks_nothing(make_cluster, kind, name, text):
    cluster = make_cluster(kind, 1, start=False)
    member = cluster[0]
    folder = member.dir / "more"
    folder.mkdir()
    (folder / name).write_text(text)
    member.args = [f"-config{'-dir' if kind == 'consul' else ''}={folder}"]
    cluster.start()
    assert findings(member.bowout("check", "--json").expect(0), "discovery", "warn")
    member.bowout("drain").expect(0, "may not come back")
    stop_event(member, "--hold=forever").wait().expect(0)
    assert not member.alive()
