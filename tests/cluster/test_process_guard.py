"""How `guard` runs its command, and when it keeps the slot."""
import json
import os
import re
import signal
import subprocess
import sys

import pytest

from lab import BOWOUT, ROOT, product_env, server_program, wait_for
from lab.outcomes import holder, unchanged


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("etcd")


def test_command_runs_drained_and_the_slot_is_freed_after_it(cluster):
    leader = cluster.leader()
    result = leader.bowout("guard", "--", BOWOUT, "status", "--json")
    during = result.expect(0).json
    assert during["slot"]["holder"] == leader.name != during["leader"]
    assert cluster.slot() is None


def test_command_gets_its_arguments_and_input_untouched(cluster, tmp_path):
    words = ["two words", "$HOME; `id`", "", "--force", "--", "*"]
    (tmp_path / "input").write_text("typed")
    script = "import json, sys; print(json.dumps([sys.argv[1:], input()]))"
    with open(tmp_path / "input") as typed:
        result = cluster[0].bowout("guard", "--", sys.executable, "-c", script, *words, stdin=typed)
    assert json.loads(result.expect(0).out) == [words, "typed"]


def test_command_starts_with_no_signal_blocked_and_no_descriptor_of_ours(cluster):
    out = cluster[0].bowout("guard", "--", "cat", "/proc/self/status").expect(0).out
    masks = {name: int(mask, 16) for name, mask in re.findall(r"Sig(Blk|Ign):\s+(\w+)", out)}
    assert masks["Blk"] == 0 and not masks["Ign"] & 1 << signal.SIGPIPE - 1
    out = cluster[0].bowout("guard", "--", "ls", "/proc/self/fd").expect(0).out
    assert out.split() == ["0", "1", "2", "3"]  # 3 is the listing's own


@pytest.mark.parametrize("script, status", [("exit 1", 1), ("exit 42", 42), ("kill -9 $$", 137)])
def test_failure_is_passed_on_and_halts_the_roll(cluster, script, status):
    first, second = cluster.followers()
    first.bowout("guard", "--", "sh", "-c", script).expect(status, "resume")
    assert holder(cluster) == (first.name, "drain")
    second.bowout("guard", "--wait=0", "--", "true").expect(3, first.name)
    first.bowout("resume").expect(0)
    assert cluster.slot() is None


def test_command_that_does_not_exist(cluster):
    cluster[0].bowout("guard", "--", "/no/such/program").expect(127, "/no/such/program")
    assert cluster[0].alive()


def test_refusal_does_not_run_the_command(cluster, tmp_path):
    member, dead = cluster.followers()
    dead.kill()
    with unchanged(cluster):
        member.bowout("guard", "--wait=0", "--", "touch", tmp_path / "ran").expect(3, dead.name)
    assert not (tmp_path / "ran").exists()


def test_no_resume_keeps_the_slot(cluster):
    cluster[0].bowout("guard", "--no-resume", "--", "true").expect(0)
    assert holder(cluster) == (cluster[0].name, "drain")


def test_interrupt_reaches_the_command_and_keeps_the_slot(cluster):
    # The command ends with 0, as a script that traps the signal may, but it has not done its job.
    script = "trap 'exit 0' TERM; echo $$; while :; do sleep 0.05; done"
    guard = cluster[0].start_bowout("guard", "--", "sh", "-c", script)
    child = int(wait_for(lambda: guard.out.endswith("\n") and guard.out, "the command to start"))
    guard.signal(signal.SIGTERM)
    assert guard.wait(20).code != 0
    assert cluster[0].host.process_state(child) is None
    assert holder(cluster) == (cluster[0].name, "drain")


def test_server_that_does_not_come_back_fails_and_keeps_the_slot(cluster):
    member = cluster.followers()[0]
    result = member.bowout("guard", "--wait=2s", "--timeout=4s", "--",
                           "sh", "-c", f"kill -9 {member.pid}; sleep 1")
    assert result.code != 0 and not member.alive()
    assert holder(cluster) == (member.name, "drain")


def test_two_guards_on_one_member_take_turns(cluster, tmp_path):
    script = f"mkdir {tmp_path}/inside && sleep 0.5 && rmdir {tmp_path}/inside"
    guards = [cluster[0].start_bowout("guard", "--", "sh", "-c", script) for _ in range(2)]
    assert [guard.wait().code for guard in guards] == [0, 0]
    assert cluster.slot() is None


def test_json_stays_one_object_when_the_command_prints(cluster):
    result = cluster[0].bowout("guard", "--json", "--", "echo", "noise").expect(0)
    assert result.json["outcome"] == "done" and "noise" in result.err


@pytest.mark.no_product
def test_demo_runs_and_leaves_nothing_behind(host, tmp_path):
    env = product_env({"BOWOUT_BIN": BOWOUT, "TMPDIR": tmp_path,
                       "BOWOUT_TEST_ETCD": os.path.dirname(server_program("etcd"))})
    done = host.run(ROOT / "contrib/demo", env=env, timeout=300).expect(0)
    for phrase in ("handed leadership", "refusing", "keeps running", "lost: 0"):
        assert phrase in done.out + done.err
    history = done.out.partition("bowout history")[2]
    assert "kernel-upgrade" in history and history.count(" guard ") >= 3
    assert not list(tmp_path.iterdir())
    assert str(tmp_path) not in subprocess.check_output(["ps", "-eww", "-o", "args"], text=True)
