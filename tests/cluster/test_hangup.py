"""An ssh connection drops while bowout works on its terminal."""
import fcntl
import os
import pty
import select
import termios

import pytest

from lab import holds_for, wait_for
from lab.outcomes import holder


class Session:
    """A login shell on a terminal of its own runs bowout. With `shell=False` bowout leads the
    session itself, as under `ssh -t HOST bowout …`."""

    def __init__(self, member, args, shell=True, **options):
        self._master, slave = pty.openpty()
        self._text = b""
        wrap = ["setsid", "--ctty", *(["sh", "-c", '"$@"; exit', "sh"] if shell else [])]
        self.running = member.host.start_bowout(*args, wrap=wrap, start_new_session=False,
                                                stdin=slave, stdout=slave, stderr=slave, **options)
        os.close(slave)

    def wait_text(self, text):
        def seen():
            while select.select([self._master], [], [], 0)[0]:
                self._text += os.read(self._master, 4096)
            return text.encode() in self._text
        wait_for(seen, f"{text!r} on the terminal")

    def drop(self):
        assert fcntl.ioctl(self._master, termios.TIOCGPGRP, bytes(4)) != bytes(4)  # it has a job
        os.close(self._master)


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_queueing_hook_goes_on_waiting(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member, other = cluster.followers()
    other.bowout("drain").expect(0)
    session = Session(member, ["hook", "stop"], shell=False)
    session.wait_text("our turn")
    session.drop()
    holds_for(lambda: member.alive() and session.running.alive(), 2, "the hook to wait")
    other.bowout("resume").expect(0)
    session.running.wait().expect(0)
    assert not member.alive() and holder(cluster) == (member.name, "stop")


@pytest.mark.parametrize("shell", [True, False])
def test_guarded_command_under_nohup_finishes_and_the_member_is_resumed(
        shared_cluster, tmp_path, shell):
    cluster = shared_cluster("etcd")
    script = "touch began; while [ ! -e go ]; do echo working; sleep 0.05; done; touch finished"
    session = Session(cluster[0], ["guard", "--", "nohup", "sh", "-ec", script], shell,
                      cwd=tmp_path)
    wait_for((tmp_path / "began").exists, "the command to start")
    session.drop()
    holds_for(lambda: holder(cluster) == (cluster[0].name, "drain"), 1, "the slot to be kept")
    (tmp_path / "go").touch()
    wait_for(lambda: cluster.slot() is None, "the member to be resumed")
    assert (tmp_path / "finished").exists()
    assert session.running.wait().code == 0 or shell  # the hang-up has ended the shell


def test_queueing_guard_still_runs_its_command_and_its_output_does_not_fail_it(
        shared_cluster, tmp_path):
    cluster = shared_cluster("etcd")
    member, other = cluster.followers()
    other.bowout("drain").expect(0)
    script = f"echo out; echo err >&2; touch {tmp_path}/finished"
    session = Session(member, ["guard", "--json", "--", "sh", "-ec", script], shell=False)
    session.wait_text("our turn")
    session.drop()
    other.bowout("resume").expect(0)
    session.running.wait().expect(0)
    assert (tmp_path / "finished").exists() and cluster.slot() is None
