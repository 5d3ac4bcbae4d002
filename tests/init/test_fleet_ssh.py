"""The guide's roll from one machine over ssh."""
import shlex

import pytest

from lab import Result, in_parallel
from lab.site import example, turns

pytestmark = pytest.mark.slow


def test_the_loop_restarts_each_member_in_turn_in_the_operators_name(new_fleet):
    fleet = new_fleet("etcd").install()
    in_parallel(lambda machine: machine.add_operator(), fleet)
    logins = "".join(f'{machine.name}) {shlex.join(machine.ssh_command("ops"))} "$2";;'
                     for machine in fleet)  # in place of an ~/.ssh/config
    loop = example("guides/patching.md", "for host in")
    script = f"ssh() {{ case $1 in {logins} esac; }}\n{loop}"
    with fleet.in_use() as monitor:
        Result.of(["sh", "-c", script], ["the loop"], input="", timeout=300).expect(0)
    assert monitor.order == ["n1", "n2", "n3"]
    assert [(turn["member"], turn["user"]) for turn in turns(fleet[0])] == [
        (name, "ops") for name in monitor.order]
