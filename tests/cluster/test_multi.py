"""Hosts that each run a Consul server and a Nomad server."""
import shlex

import pytest

from lab import DownMonitor, Writers, in_parallel
from lab.autopilot import title
from lab.outcomes import holder, unchanged
from lab.site import Step

pytestmark = pytest.mark.slow


@pytest.fixture
def consul(shared_cluster):
    return shared_cluster("consul")


@pytest.fixture
def nomad(shared_cluster, consul):
    return shared_cluster("nomad", hosts=consul.hosts)


@pytest.fixture(params=["discovered", "configured"])
def hosts(request, consul, nomad):
    # Were the slots taken in the order of the file, the second host could deadlock with the others.
    pairs = [(consul[0], nomad[0]), (nomad[1], consul[1]), (consul[2], nomad[2])]
    for pair in pairs if request.param == "configured" else []:
        pair[0].host.write("/etc/bowout.conf", "".join(
            f"[{m.cluster.backend}]\nbackend = {m.cluster.backend}\nendpoint = {m.url}\n"
            f"pidfile = {m.pidfile}\n" for m in pair))
    return consul.hosts


def test_three_hosts_roll_under_guard_without_deadlock(consul, nomad, hosts):
    def reboot(host):
        script = " && ".join(shlex.join(m.restart_command())
                             for m in (*consul, *nomad) if m.host is host)
        host.bowout("guard", "--", "sh", "-c", script, timeout=300).expect(0)

    with (Writers(consul, count=1) as consul_writers, Writers(nomad, count=1) as nomad_writers,
          DownMonitor(consul) as consul_monitor, DownMonitor(nomad) as nomad_monitor):
        in_parallel(reboot, hosts)
    assert sorted(consul_monitor.order) == ["n1", "n2", "n3"]
    assert nomad_monitor.order == consul_monitor.order
    assert not consul_writers.lost() and not nomad_writers.lost()
    assert (consul.slot(), nomad.slot()) == (None, None)


def test_drain_and_resume_act_on_both_unless_one_is_named(consul, nomad, hosts):
    host = hosts[0]
    host.bowout("status").expect(0, "consul", title(nomad[0]))
    host.bowout("check").expect(0, consul[0].url, nomad[0].url)
    host.bowout("drain").expect(0)
    assert (holder(consul), holder(nomad)) == (("n1", "drain"), (nomad[0].name, "drain"))
    assert nomad.leader() is not nomad[0]
    host.bowout("resume", "--server", "nomad").expect(0)
    assert (holder(consul), holder(nomad)) == (("n1", "drain"), None)
    host.bowout("resume").expect(0)
    assert (consul.slot(), nomad.slot()) == (None, None)


def test_a_drain_takes_all_slots_or_none(consul, nomad, hosts):
    nomad.make_leader(nomad[0])
    hosts[1].bowout("drain", "--server", "nomad").expect(0)
    with unchanged(consul), unchanged(nomad):
        hosts[0].bowout("drain").expect(3, "n2")


def test_a_stop_must_name_its_server(consul, nomad, hosts):
    with unchanged(consul), unchanged(nomad):
        hosts[0].bowout("stop").expect(2, "--server", "consul", "nomad")


def test_freezes_steps_hand_overs_and_the_history_cover_both(consul, nomad, tmp_path):
    first, second, _ = consul.hosts
    step = Step(tmp_path)
    first.bowout("freeze", "--reason", "audit").expect(0)
    for server in "consul", "nomad":
        second.bowout("drain", "--server", server).expect(3, "audit")
    second.bowout("thaw").expect(0)
    second.bowout("guard", "--grace=100ms", *step.options, "--", "true").expect(0)
    assert sorted((run["STEP"], run["BACKEND"]) for run in step.runs()[:2]) == [
        ("before-stop", "consul"), ("before-stop", "nomad")]
    assert step.steps()[2:] == ["after-start"] * 2
    for part in first.bowout("history", "--json").expect(0).json["servers"]:
        assert [turn["kind"] for turn in part["turns"]] == ["freeze", "thaw", "guard"]
    second.bowout("hook", "started", "--server", "nomad").expect(0)
    assert [[member["protected"] for member in part["members"]].count(True)
            for part in first.bowout("status", "--json").json["servers"]] == [0, 1]
    moved = first.bowout("handover", "--to", "n2")
    assert nomad.leader() is nomad[1] and (moved.code == 0) == (consul.leader() is consul[1])
