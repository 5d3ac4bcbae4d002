"""A member with a new program or configuration must stay healthy before its turn ends."""
import os
import shutil
import signal

import pytest

from lab import KINDS, holds_for
from lab.doubt import Restart
from lab.outcomes import holder

pytestmark = pytest.mark.slow
NEW = "has a new program or configuration, and must stay healthy for 30 s"
# Its allowance, after which a forgotten turn is taken over, is 3 s.
SHORT = ["--timeout=2s", "--kill-after=1s"]
EDITS = {"etcd": {"snapshot-count": 5000}, "consul": {"log_level": "warn"},
         "nomad": {"log_level": "warn"}, "vault": {"log_level": "warn"}}


@pytest.fixture
def follower(shared_cluster, monkeypatch):
    """Gives a follower that this host has no record of, and undoes what a test has changed."""
    used = []

    def get(kind):
        cluster = shared_cluster(kind, **({"yaml": True} if kind == "etcd" else {}))
        monkeypatch.setattr(cluster, "settles", True)
        used.append(cluster.followers()[0])
        return used[-1]
    yield get
    for member in used:
        member.config, member.env, member.args = {}, {}, []
        member.kill()


def assert_settles(member, *options):
    """It begins to settle, and keeps its turn when that is cut short."""
    resume = member.start_bowout("resume", *options)
    resume.wait_log(NEW)
    resume.signal(signal.SIGINT)
    assert resume.wait().code != 0 and holder(member.cluster)[0] == member.name


@pytest.mark.parametrize("kind", KINDS)
def test_a_restart_with_no_change_does_not_settle(follower, kind):
    member = follower(kind)
    for _ in range(2):  # each start writes the same file anew
        result = member.bowout("guard", "--", *member.restart_command()).expect(0, "freed the slot")
        assert "stay healthy" not in result.err


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_was_edited_before_bowout_first_saw_the_server_is_a_change(follower, kind):
    member = follower(kind)
    member.config = EDITS[kind]
    member.write_config()
    member.bowout("stop").expect(0)
    assert_settles(member.start())


def test_an_edit_stays_a_change_through_a_turn_with_no_restart(follower):
    member = follower("etcd")
    member.bowout("drain").expect(0)
    member.config = EDITS["etcd"]
    member.write_config()
    assert "stay healthy" not in member.bowout("resume").expect(0).err
    member.bowout("stop").expect(0)
    assert_settles(member.start())


@pytest.mark.parametrize("change", ["program", "argument", "variable", "lost state"])
def test_what_counts_as_a_change(follower, tmp_path, change):
    member = follower("etcd")
    member.bowout("stop").expect(0)
    command = member.command()
    if change == "program":
        command[0] = shutil.copy(command[0], tmp_path / "etcd")
        os.utime(command[0], (1, 1))
    elif change == "argument":
        command.append("--log-level=warn")
    elif change == "variable":
        member.env = {"GOMEMLIMIT": "900MiB"}
    else:
        shutil.rmtree(member.state_dir)
    assert_settles(member.start(command))


def test_a_change_that_is_rolled_back_needs_no_settling(follower):
    member = follower("etcd")
    member.bowout("stop").expect(0)
    member.config = EDITS["etcd"]
    assert_settles(member.start())
    member.config = {}
    result = member.restart().bowout("resume").expect(0, "freed the slot")
    assert "stay healthy" not in result.err


@pytest.mark.parametrize("kind", KINDS)
def test_nobody_takes_the_slot_over_from_a_member_that_settles(follower, kind):
    member = follower(kind)
    cluster = member.cluster
    member.bowout("stop", "--timeout=6s", "--kill-after=1s").expect(0)
    resume = member.start().start_bowout("resume", "--settle=12s", "--wait=30s")
    held = Restart(cluster.others(member, cluster.leader(cluster.others(member)))[0])
    resume.wait_log("must stay healthy for 12 s")
    assert resume.wait().expect(0, "has settled").seconds >= 12
    assert "taking the slot over" not in held.wait_stopped().err


def test_a_new_process_settles_from_the_start_and_a_dead_one_halts_the_roll(follower):
    member = follower("etcd")
    cluster = member.cluster
    member.bowout("stop", *SHORT).expect(0)
    resume = member.start().start_bowout("resume", "--settle=1h")
    resume.wait_log("must stay healthy")
    held = Restart(cluster.others(member)[0]).wait_cause("our turn")
    member.restart()
    resume.wait_log(r"has failed while it settled[\s\S]*must stay healthy")
    resume.kill()
    holds_for(held.waits, 5, "the next restart to wait")
    assert holder(cluster)[0] == member.name
    member.bowout("resume", "--settle=0").expect(0, "freed the slot")
    held.assert_goes_in_turn()


def test_the_time_to_settle_is_not_taken_from_the_wait(follower):
    member = follower("etcd")
    member.bowout("drain").expect(0)
    assert member.bowout("resume", "--settle=3s", "--wait=0").expect(0, "has settled").seconds >= 3


def test_the_automatic_resume_settles_for_as_long_as_the_stop_was_told(follower):
    member = follower("etcd")
    member.bowout("stop", "--settle=2s").expect(0)
    member.start().bowout("hook started", f"--pid={member.pid}").expect(
        0, "must stay healthy for 2 s", "freed the slot")


@pytest.mark.parametrize("value", ["-1s", "soon", "forever"])
def test_a_time_that_is_no_duration_is_refused(host, value):
    host.bowout("resume", f"--settle={value}").expect(2, "--settle")
