"""--before-stop and --after-start."""
import signal

import pytest

from lab import holds_for, wait_for
from lab.daemon import ended_in_order, restart_under_run  # noqa: F401
from lab.outcomes import findings, holder, unchanged
from lab.site import Step, turns

QUICK = "--timeout=3s", "--kill-after=1s", "--step-timeout=2s"


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("etcd")


@pytest.fixture
def step(tmp_path):
    return Step(tmp_path)


def test_each_runs_once_in_a_turn_and_is_told_the_member_and_the_occasion(cluster, step):
    member = cluster.leader()
    member.bowout("drain", "--dry-run", *step.options).expect(0, "run --before-stop")
    member.bowout("resume", *step.options).expect(0)
    assert step.runs() == []
    member.bowout("drain", "--reason", "$(CVE) 1", *step.options).expect(0)
    member.bowout("hook stop", *step.options).expect(0)
    member.start().bowout("resume", *step.options).expect(0)
    turn = {"MEMBER": member.name, "MEMBER_ID": member.id, "BACKEND": "etcd", "OCCASION": "drain",
            "REASON": "$(CVE) 1", "USER": "root", "CALLED_OFF": "false"}
    assert step.runs() == [{"STEP": "before-stop", **turn}, {"STEP": "after-start", **turn}]


def test_a_turn_that_was_unlocked_does_not_stand_for_the_next(cluster, step):
    for command in "drain", "unlock", "drain":
        cluster[0].bowout(command, *step.options).expect(0)
    assert step.steps() == ["before-stop"] * 2


def test_no_shell_reads_the_command_and_its_output_stays_off_the_json(cluster):
    result = cluster[0].bowout("drain", "--json", "--before-stop", "echo 'a  b' $HOME >x;")
    assert result.json["code"] == "drained" and "a  b $HOME >x;\n" in result.err


def test_a_command_is_refused_if_it_fails_and_what_it_did_is_taken_back(cluster, step):
    member = cluster.leader()
    step.fail("before-stop")
    with unchanged(cluster):
        refusal = member.bowout("stop", "--json", *step.options).expect(3, "status 1")
    assert refusal.json["code"] == "before-stop" and str(step.path) in refusal.json["why"]
    assert [(run["STEP"], run["CALLED_OFF"]) for run in step.runs()] == [
        ("before-stop", "false"), ("after-start", "true")]
    forced = member.bowout("drain", "--force", "--json", *step.options).expect(0)
    assert forced.json["skipped"] == turns(member)[0]["skipped"] == ["before-stop"]


def test_quorum_is_proved_before_it_and_after_it(cluster, step, tmp_path):
    member, other = cluster.followers()
    slow = f"--before-stop=sh -c 'echo begun >&2; until test -e {tmp_path}/go; do sleep 0.1; done'"
    drain = member.start_bowout("drain", slow)
    drain.wait_log("begun")
    assert holder(cluster)[0] == member.name
    other.kill()
    (tmp_path / "go").touch()
    drain.wait().expect(3, other.name)
    member.bowout("drain", *step.options).expect(3, other.name)
    assert step.runs() == [] and holder(cluster) is None


def test_a_missing_or_hanging_command_is_named_and_ended_with_its_children(cluster):
    member = cluster[0]
    hanging = "--before-stop=sh -c 'trap \"\" TERM; sleep 987 & wait' s3cret"
    with unchanged(cluster):
        member.bowout("drain", "--before-stop=/no/such").expect(3, "cannot run /no/such")
        member.bowout("drain", "--before-stop=sh 'open").expect(2, "quote is not closed")
        result = member.bowout("drain", "--step-timeout=960ms", hanging)
        result.expect(3, "--before-stop (sh) did not finish within 960 ms")
        interrupted = member.start_bowout("drain", hanging)
        wait_for(lambda: member.host.run("pgrep", "-fx", "sleep 987").code == 0, "the step")
        interrupted.signal(signal.SIGINT)
        interrupted.wait().expect(1, "interrupted")
    assert "s3cret" not in result.err
    wait_for(lambda: member.host.run("pgrep", "-fx", "sleep 987").code == 1, "its child to end")
    check = member.bowout("check", "--json", "--before-stop=true", "--after-start=/no/such")
    assert findings(check, "before-stop", "ok") and findings(check, "after-start", "fail")


def test_a_restart_holds_until_it_succeeds_and_a_stop_goes_on(cluster, step):
    member, other = cluster.followers()
    step.fail("before-stop")
    hook = member.start_bowout("hook stop", "--json", "--wait=1s", "--hold=forever", *step.options)
    hook.wait_log("is held, waiting for the site's step")
    other.bowout("guard", "--", "true").expect(0)  # the slot is not kept meanwhile
    assert member.alive()
    step.mend("before-stop")
    assert hook.wait().expect(0).json["skipped"] == [] and not member.alive()
    member.start().bowout("resume").expect(0)
    step.fail("before-stop")
    assert member.bowout("hook stop", "--json", *step.options).json["skipped"] == ["before-stop"]
    assert not member.alive()


def test_the_slot_neither_goes_nor_lapses_until_after_start_succeeds(cluster, step):
    member, other = cluster.followers()
    step.fail("after-start")
    member.bowout("hook stop", *QUICK, *step.options).expect(0)
    assert cluster.slot()["allowance_ms"] == 3000 + 1000 + 2 * 2000
    resume = member.start().start_bowout("hook started", *step.options)
    queued = other.start_bowout("drain", "--wait=2m")
    resume.wait_log("goes on, since --after-start")
    holds_for(queued.alive, 10, "the next member to wait past the allowance")
    failed = member.bowout("resume", "--json", "--wait=0", *step.options).expect(1, "status 1")
    assert failed.json["code"] == "after-start" and holder(cluster)[0] == member.name
    step.mend("after-start")
    resume.wait().expect(0)
    queued.wait().expect(0)


def test_force_ends_a_turn_whose_after_start_fails(cluster):
    member = cluster[0]
    member.bowout("guard", "--after-start=/no/such", "--", "true").expect(1, "cannot run /no/such")
    assert holder(cluster) == (member.name, "drain")
    member.bowout("resume", "--force", "--after-start=false").expect(0)
    assert holder(cluster) is None and turns(member)[0]["skipped"] == ["after-start"]


@pytest.mark.usefixtures("ended_in_order")
def test_a_wrapper_which_reaps_orphans_learns_the_status_of_its_steps(cluster, step):
    member = cluster.followers()[0]
    wrapper = restart_under_run(member, *step.options)
    step.fail("before-stop")
    wrapper.signal(signal.SIGTERM)
    wrapper.wait().expect(0, "failed with status 1")
    restart_under_run(member, *step.options)
    assert step.steps() == ["before-stop", "after-start"] and holder(cluster) is None


def test_root_takes_them_only_from_arguments_and_files_that_root_alone_can_write(cluster):
    member = cluster.followers()[0]
    host, line = member.host, "before-stop = touch /run/step-ran\n"
    with unchanged(cluster):
        member.bowout("drain", env={"BOWOUT_BEFORE_STOP": "touch /run/step-ran"}).expect(
            2, "BOWOUT_BEFORE_STOP", "root alone")
        host.write("/run/open/bowout.conf", line)
        host.sh("chown nobody /run/open")
        member.bowout("drain", "--config=/run/open/bowout.conf").expect(2, "conf:1", "root alone")
        host.write("/etc/bowout.conf", line, 0o666)
        member.bowout("drain").expect(2, "/etc/bowout.conf:1", "root alone")
    member.bowout("hook stop").expect(0, "root alone")
    assert not host.path("/run/step-ran").exists()
    host.write("/etc/bowout.conf", line)
    member.start().bowout("resume").expect(0)
    member.bowout("drain").expect(0)
    assert host.path("/run/step-ran").exists()
