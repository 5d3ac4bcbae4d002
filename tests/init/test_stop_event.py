"""What the hook, the sidecar and the wrapper do when systemd stops a unit."""
import signal

import pytest

from lab import DownMonitor, Writers, holds_for, wait_for
from machine import CLEAN, MODES

pytestmark = pytest.mark.slow


def test_three_etcd_units_restarted_at_once_keep_quorum(make_cluster, boot):
    cluster = make_cluster("etcd", start=False)
    machine = boot(cluster)
    units = [machine.adopt(member, f"etcd@{member.name}").unit for member in cluster]
    cluster.start()
    for member in cluster:
        member.wait_back()
        member.install()
    before = {member.pid for member in cluster}
    with Writers(cluster) as writers, DownMonitor(cluster) as monitor:
        machine.systemctl("restart", *units)
        for member in cluster:
            member.wait_back()
        writers.wait_progress()
    assert sorted(monitor.order) == ["n1", "n2", "n3"]
    assert not before & {member.pid for member in cluster}
    assert not writers.lost()
    assert cluster.slot() is None
    assert [member.failures() for member in cluster] == [0, 0, 0]


def test_the_witness_sees_a_restart_between_two_of_its_samples(shared_unit):
    etcd = shared_unit("etcd")
    with DownMonitor([etcd], every=3600) as monitor:
        etcd.systemctl("restart")
        etcd.wait_back()
    assert monitor.order == [etcd.name]


@pytest.mark.parametrize("mode", MODES)
def test_leader_waits_its_turn_visibly_and_then_hands_over(shared_unit, mode):
    etcd = shared_unit("etcd").set_up(mode)
    cluster, other = etcd.cluster, etcd.cluster[1]
    cluster.make_leader(etcd)
    other.bowout("drain", "--reason", "new disk").expect(0)
    etcd.systemctl("stop", "--no-block")
    etcd.wait_status("n2")
    holds_for(etcd.listening, 0.5, "the server to run while the slot is another's")
    other.bowout("resume").expect(0)
    etcd.machine.settle()
    assert etcd.state() == CLEAN
    assert "handed leadership to" in etcd.journal()
    assert cluster.slot()["holder"]["name"] == "n1"


def test_wait_shrinks_to_fit_a_shorter_stop_limit(shared_unit):
    etcd = shared_unit("etcd").set_up("hook", "--wait=10m", "--timeout=3s", "--kill-after=3s")
    etcd.override("TimeoutStopSec=9", name="zzz.conf")
    etcd.cluster[1].bowout("drain").expect(0)
    etcd.systemctl("stop")
    assert etcd.state() == CLEAN
    assert etcd.cluster.slot()["lender"]["holder"]["name"] == "n2"


@pytest.mark.parametrize("mode", ["hook", "wrapper"])
def test_bad_configuration_file_keeps_no_server_from_stopping_or_starting(shared_unit, mode):
    etcd = shared_unit("etcd").set_up(mode)
    etcd.machine.write("/etc/bowout.conf", "wiat = 5m\n")
    etcd.systemctl("stop")
    assert etcd.state() == CLEAN
    assert etcd.cluster.slot()["holder"]["name"] == "n1"
    etcd.start().wait_back()
    assert "/etc/bowout.conf:1" in etcd.journal()


def test_hook_that_cannot_reach_the_server_stops_it_after_its_wait(shared_unit):
    consul = shared_unit("consul").set_up("hook")
    consul.machine.configure(endpoint=consul.cluster.dead_url(), wait="2s", timeout="2s")
    consul.systemctl("stop")
    assert consul.state() == CLEAN
    assert not consul.listening()


def test_hook_reads_its_server_s_section_of_the_file(shared_unit):
    etcd = shared_unit("etcd").set_up("hook")
    etcd.machine.write("/etc/bowout.conf", "[consul]\nreason = wrong\n[etcd]\nreason = right\n")
    etcd.systemctl("stop")
    assert etcd.cluster.slot()["reason"] == "right"


def test_unit_stops_and_starts_when_bowout_has_been_deleted(shared_unit):
    etcd = shared_unit("etcd").set_up("hook")
    etcd.machine.run("mv", "/usr/bin/bowout", "/usr/bin/gone").expect(0)
    try:
        etcd.systemctl("restart")
        assert etcd.state() == ("active", "success")
        assert etcd.failures() == 0
    finally:
        etcd.machine.run("mv", "/usr/bin/gone", "/usr/bin/bowout").expect(0)


@pytest.mark.parametrize("mode", ["hook", "wrapper"])
def test_kill_signal_decides_what_policy_auto_does(new_unit, mode):
    consul = new_unit("consul", config={"skip_leave_on_interrupt": False})
    cluster = consul.cluster
    consul.write_unit("KillSignal=SIGINT")
    consul.machine.configure(policy="keep")
    if mode == "wrapper":
        consul.override("KillSignal=SIGTERM")  # for the stock stop that puts the wrapper in
    consul.set_up(mode).override()
    consul.systemctl("stop")
    assert consul.state() == CLEAN
    assert cluster.voters() == ["n1", "n2", "n3"]

    consul.machine.configure()
    consul.start().wait_back()
    consul.systemctl("stop")
    assert consul.state() == CLEAN
    assert cluster.voters() == ["n2", "n3"]


def test_stopping_or_killing_the_sidecar_does_not_touch_the_server(shared_unit):
    etcd = shared_unit("etcd").set_up("sidecar")
    machine, cluster, sidecar = etcd.machine, etcd.cluster, "bowout@etcd.service"
    cluster.make_leader(etcd)
    before = etcd.pid, cluster.term()
    machine.systemctl("restart", sidecar)
    machine.systemctl("stop", sidecar)
    assert machine.show(sidecar, "ActiveState", "Result") == CLEAN
    machine.systemctl("start", sidecar)
    machine.systemctl("kill", f"--signal={signal.SIGKILL:d}", sidecar)
    wait_for(lambda: machine.show(sidecar, "MainPID") == "0", "the sidecar to die")
    assert (etcd.pid, cluster.term()) == before
    assert cluster.slot() is None


def test_nomad_leader_hands_over_and_its_unit_ends_clean(new_unit):
    nomad = new_unit("nomad")
    cluster = nomad.cluster
    nomad.set_up("hook")
    cluster.wait_autopilot().make_leader(nomad)
    nomad.systemctl("stop")
    assert nomad.state() == CLEAN
    assert "handed leadership to" in nomad.journal()
    assert cluster.voters() == ["n1", "n2", "n3"]
    assert cluster.slot()["holder"]["name"].startswith("n1")
    nomad.start().wait_back()
    nomad.signal(signal.SIGINT)
    wait_for(lambda: nomad.show("NRestarts") == "1", "Restart=on-failure to act")
