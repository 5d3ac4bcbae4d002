"""A turn that stays taken: after a failed guard, or a drain that nothing resumes."""
import json
import re
import shlex

import pytest

from lab import KINDS, wait_for
from lab.daemon import samples
from lab.outcomes import findings_by_name, holder
from lab.proxy import Proxy


def advised_reason(text):
    return shlex.split(re.search(r"take up that turn with (--reason .*)", text)[1])


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_other_arguments_are_no_repeat_and_the_refusal_says_how_to_mend(
        shared_cluster, tmp_path, kind):
    cluster = shared_cluster(kind)
    member = cluster.followers()[0]
    member.bowout("guard", "--", "sh", "-c", "exit 1 # hunter2").expect(1)
    assert "hunter2" not in cluster.slot_text()
    mend = ["--", "sh", "-c", f"touch {tmp_path}/ran"]
    refused = member.bowout("guard", "--wait=0", "--json", *mend).expect(3)
    assert holder(cluster) == (member.name, "drain") and not (tmp_path / "ran").exists()
    member.bowout("guard", "--wait=0", *advised_reason(refused.json["fix"]), *mend).expect(0)
    assert (tmp_path / "ran").exists() and cluster.slot() is None


def test_same_command_is_a_repeat(shared_cluster, tmp_path):
    cluster = shared_cluster("etcd")
    guard = ["guard", "--wait=0", "--", "test", "-e", tmp_path / "mended"]
    cluster[0].bowout(*guard).expect(1)
    (tmp_path / "mended").touch()
    cluster[0].bowout(*guard).expect(0)
    assert cluster.slot() is None


def test_tag_of_the_arguments_cannot_be_worked_out_on_another_host(shared_cluster):
    cluster = shared_cluster("etcd")
    reasons = set()
    for member in cluster.followers():
        member.bowout("guard", "--no-resume", "--", "true", "hunter2").expect(0)
        reasons.add(cluster.slot()["reason"])
        member.bowout("resume").expect(0)
    assert len(reasons) == 2


def test_rollback_of_a_dead_server_is_told_at_once_how_to_take_up_the_turn(shared_cluster):
    cluster = shared_cluster("etcd")
    member = cluster.followers()[0]
    member.bowout("guard", "--reason", "it's $new", "--", "sh", "-c",
                  f"kill -9 {member.pid}; exit 1").expect(1)
    member.wait_exit()
    queued = member.start_bowout("guard", "--", "true")
    advice = queued.wait_log(r"take up that turn with .*\n")[0]
    queued.wait_log("our turn")
    queued.kill()
    rollback = member.start_bowout("guard", *advised_reason(advice), "--", "true")
    rollback.wait_log("running true")
    member.start()
    rollback.wait().expect(0)
    assert cluster.slot() is None


@pytest.mark.parametrize("command", [["drain"], ["guard", "--no-resume", "--", "true"]])
def test_drain_says_that_nothing_will_resume_it(shared_cluster, command):
    member = shared_cluster("etcd")[0]
    assert "nothing will resume" not in member.bowout(command[0], "--dry-run", *command[1:]).err
    member.bowout(*command).expect(0, "nothing will resume it", "bowout resume")


def test_drain_of_a_wrapped_server_does_not_say_so(make_cluster):
    cluster = make_cluster("etcd")
    member = cluster.followers()[0]
    member.terminate()
    member.start_under_bowout()
    cluster.wait_healthy()
    assert "nothing will resume" not in member.bowout("drain").expect(0).err


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_check_fails_on_a_drain_from_an_earlier_boot(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member = cluster.followers()[0]
    member.bowout("drain").expect(0)
    assert findings_by_name(member.bowout("check", "--json"))["slot"]["level"] == "warn"
    boot_id = "/proc/sys/kernel/random/boot_id"
    member.host.write("/run/boot_id", "8d1e0c1a-5b52-4f0e-9c55-0d6f3a7b2c11\n")
    member.host.sh(f"mount -n --bind /run/boot_id {boot_id}")
    try:
        finding = findings_by_name(member.bowout("check", "--json").expect(1))["slot"]
        assert finding["level"] == "fail" and "bowout resume" in finding["fix"]
        member.bowout("resume").expect(0)
        assert findings_by_name(member.bowout("check", "--json"))["slot"]["level"] == "ok"
    finally:
        member.host.sh(f"umount -n {boot_id}")


@pytest.mark.parametrize("kind", KINDS)
def test_stop_of_the_only_voter_leaves_no_warning_that_nothing_could_clear(make_cluster, kind):
    cluster = make_cluster(kind, 1)
    member = cluster[0]
    member.bowout("hook", "stop", "--textfile=/run/bowout.prom").expect(0, "only voter")
    metrics = samples(member.host.read("/run/bowout.prom"))
    assert [value for name, value in metrics.items() if "degraded" in name] == [0, 0]
    member.start()
    wait_for(cluster.leader)
    assert findings_by_name(member.bowout("check", "--json"))["last-stop"]["level"] == "ok"


def test_automatic_resume_that_was_overtaken_does_not_leave_the_member_drained(shared_cluster):
    """It has read the drain when the resume of a `guard` ends that, and writes its state last."""
    cluster = shared_cluster("consul")
    member = cluster.followers()[0]
    member.bowout("drain").expect(0)
    [file] = member.state_dir.glob("*.json")
    assert json.loads(file.read_text())["drained"]

    def end_the_turn_meanwhile(request):
        reply = request.forward()
        if request.path.partition("?")[0].endswith(cluster.slot_key) and cluster.slot():
            cluster.clear_slot()
            file.write_text(json.dumps({**json.loads(file.read_text()), "drained": False}))
        return reply

    with Proxy(member, end_the_turn_meanwhile) as proxy:
        member.bowout("hook started", endpoint=proxy.url).expect(0, "stays drained")
    assert not json.loads(file.read_text())["drained"]
