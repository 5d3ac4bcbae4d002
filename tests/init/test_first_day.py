"""The README, the first day and the removal of bowout, word for word, from the portable .deb."""
import re

import pytest

from lab import in_parallel, wait_for
from lab.programs import spawn
from lab.site import reports, turns
from lab.terminal import ESCAPE, Terminal
from portable import package
from release import units
from runbook import steps

pytestmark = [pytest.mark.portable, pytest.mark.slow]


def first_day(heading):
    return steps(heading, "docs/first-day.md")


def download(fleet):
    for machine in fleet:
        machine.run("cp", f"/mnt/{package('deb').name}", "/root").expect(0)


def paste(member, shown):
    """Into a shell at a terminal, where the administrator then types the token."""
    begin = "# Paste this into a shell of root's on this host.\n"
    script = begin + shown.partition(begin)[2].partition("\n)\n")[0] + "\n)\n"
    with Terminal() as terminal:
        shell = spawn(member.machine.command("env", "PATH=/opt/consul/bin:/usr/bin", "bash",
                                             "--norc"),
                      **{name: terminal.options[name] for name in ("stdin", "stdout", "stderr")})
        terminal.type(script)
        wait_for(lambda: re.search(r"^\r?A management token: \Z", ESCAPE.sub("", terminal.text),
                                   re.M) and not terminal.echoes(), "the prompt")
        terminal.type(f"{member.cluster.token}\nexit\n")
        assert shell.wait(120) == 0
    assert member.cluster.token not in terminal.text


def test_the_readme_protects_a_host(bare_fleet):
    fleet = bare_fleet("bookworm", "deb", "etcd", machines=1)
    member, other, _ = fleet.cluster
    [protect] = steps("bowout", "README.md")
    download(fleet)
    member.machine.give_login(fleet.cluster)
    protect(member)
    assert reports(other)["n1"]["protected"]


def test_the_first_day_protects_a_secured_cluster_and_the_runbook_removes_it_all(bare_fleet):
    fleet = bare_fleet("bookworm", "deb", "consul")
    cluster = fleet.cluster
    [install_package], [check] = first_day("1. Install the package"), first_day("2. Check")
    protect, status = first_day("4. Protect the server")
    restart, review = first_day("5. Try it")
    [remove] = steps("Removing bowout")
    download(fleet)
    stock = [units.listing(machine) for machine in fleet]

    in_parallel(install_package, cluster)
    in_parallel(lambda member: paste(member, check.attempt(member).expect(1).out), cluster)
    in_parallel(protect, cluster)
    assert status(cluster[0]).out.count(" yes  ") == 3

    with fleet.in_use() as monitor:
        in_parallel(restart, cluster)
        review(cluster[0]).expect(0, "no member owns or awaits a turn")
    assert sorted(monitor.order) == ["n1", "n2", "n3"]
    assert [(turn["result"], turn["skipped"]) for turn in turns(fleet[0])] == [("ok", [])] * 3

    pids = [member.pid for member in cluster]
    for member in cluster:
        remove(member)
    assert [member.pid for member in cluster] == pids and not cluster.keys("bowout")
    assert [units.listing(machine) for machine in fleet] == stock
    for machine in fleet:
        assert not machine.run("find", "/etc", "/usr", "/var/lib", "-name", "*bowout*").out
