"""bowout.exe against real clusters: etcd.exe in a service, and servers that run on Linux."""
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

from lab import EtcdCluster, Writers, holds_for, wait_for
from lab.addresses import Loopback
from lab.etcd import EtcdMember
from lab.programs import clean_env
from wine import (ERROR_ACCESS_DENIED, HERE, LONGEST_PRESHUTDOWN_MS, REHEARSE_PRESHUTDOWN, RUNNING,
                  STOP, Service, build)


def windows_words(wine, words):
    """The same options, with each absolute path as Windows names it."""
    def convert(word):
        name, equals, value = str(word).rpartition("=")
        return name + equals + wine.path(value) if value.startswith("/") else str(word)
    return [convert(word) for word in words]


def options_for(wine, member):
    return windows_words(wine, member.bowout_options(pid=False))


class ServiceMember(EtcdMember):
    """etcd.exe, wrapped by a service that is told nothing but etcd's own command line."""
    service = None

    def alive(self):
        return self.service.query()["state"] == RUNNING

    def frozen(self):
        return False

    def start(self, command=None):
        self.service.start()
        return self

    def kill(self):
        self.service.discard()

    def log(self):
        return self.service.log()


class MixedCluster(EtcdCluster):
    """Three members with mTLS, of which n1 is on Windows."""

    def __init__(self, wine, etcd_exe, name="etcd", wait=60, timeout=40):
        super().__init__("etcd-3.4", 0, tls=True)
        self.size = 3
        member = ServiceMember(self, "n1", Loopback(self.subnet.host(1)))
        self.nodes.append(member)
        self.new_member()
        self.new_member()
        member.service = Service(wine, name)
        member.service.install(
            "--wait", f"{wait}s", "--timeout", f"{timeout}s", "--listen", f"{member.host}:17100",
            *windows_words(wine, self.credentials),
            "--", etcd_exe, *windows_words(wine, member.command()[1:])).expect(0)


@pytest.fixture(scope="module")
def etcd_exe():
    return build(HERE / "build-etcd")


@pytest.fixture(scope="module")
def mixed_cluster(wine, etcd_exe):
    with MixedCluster(wine, etcd_exe) as cluster:
        yield cluster


@pytest.fixture
def mixed(mixed_cluster):
    """The cluster, healthy, with its slot free and the Windows member leading."""
    cluster = mixed_cluster.start()
    wait_for(lambda: cluster.slot() is None, "the service to free the slot")
    cluster.make_leader(cluster[0])
    yield cluster
    print("\n".join(line for line in cluster[0].log().splitlines() if " bowout: " in line))


def assert_handed_over_before_it_stopped(cluster, term):
    # The members' own logs tell a hand-over from the election that follows a leader's death.
    peers = cluster.others(cluster[0])
    successor = cluster.leader(peers)
    assert successor.term() == term + 1
    assert f"[term {term}] received MsgTimeoutNow" in successor.log()
    assert not cluster[0].listening()
    assert cluster.slot()["holder"]["name"] == "n1"


@pytest.mark.parametrize("control", [STOP, REHEARSE_PRESHUTDOWN], ids=["stop", "preshutdown"])
def test_a_service_whose_etcd_leads_hands_over_before_it_stops(mixed, control):
    service, term = mixed[0].service, mixed.term()
    assert service.query()["preshutdown_ms"] == LONGEST_PRESHUTDOWN_MS
    handovers = service.log().count("bowout: handed leadership")
    with Writers(mixed) as writers:
        assert service.stop(control) == (0, 0)
    assert service.log().count("bowout: handed leadership") == handovers + 1
    assert_handed_over_before_it_stopped(mixed, term)
    assert not writers.lost()

    service.start()
    wait_for(lambda: mixed.slot() is None, "the automatic resume")
    assert mixed.voters() == ["n1", "n2", "n3"]


def test_a_service_stop_holds_until_a_dead_peer_is_back(wine, etcd_exe):
    wait, timeout = 2, 10
    with MixedCluster(wine, etcd_exe, "held", wait, timeout) as cluster:
        windows, dead = cluster.start()[0], cluster[2]
        dead.kill()
        windows.service.control(STOP)
        windows.service.wait_log("waits for")
        holds_for(windows.listening, wait + timeout + 2, "etcd to outlast both time limits")
        dead.start()
        assert windows.service.wait_stopped() == (0, 0)
        assert not windows.listening()
        assert cluster.slot()["holder"]["name"] == windows.name


def test_the_stop_command_finds_etcd_and_stops_it_through_its_service(wine, mixed):
    term = mixed.term()
    wine.bowout("stop", *windows_words(wine, mixed.credentials)).expect(0)
    assert mixed[0].service.wait_stopped() == (0, 0)
    assert_handed_over_before_it_stopped(mixed, term)


def test_the_stop_command_refuses_while_a_peer_is_down(wine, mixed):
    mixed[2].kill()
    wine.bowout("stop", *windows_words(wine, mixed.credentials)).expect(3, "n3")
    assert mixed[0].alive() and mixed.leader() is mixed[0] and mixed.slot() is None


def test_check_discovers_the_wrapped_etcd(wine, mixed):
    report = wine.bowout("check", "--json", *windows_words(wine, mixed.credentials)).expect(0).json
    assert (report["target"]["backend"], report["target"]["endpoint"]) == ("etcd", mixed[0].url)


def test_check_says_what_a_hold_costs(wine, mixed):
    def costs(*options):
        result = wine.bowout("check", "--json", *windows_words(wine, mixed.credentials), *options)
        return [each["detail"] for each in result.json["checks"] if each["name"] == "hold"]
    [cost] = costs()
    assert "nobody can log in" in cost and "bowout cancel" in cost
    assert not costs("--hold=0", "--reboot-hold=0")


def test_the_service_serves_metrics(mixed):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{mixed[0].host}:17100/metrics", timeout=60) as reply:
        assert b"# TYPE bowout_" in reply.read()


@pytest.mark.parametrize("mode", ["gateway", "grpc-proxy"])
def test_an_etcd_proxy_runs_with_backend_none(shared_cluster, service, etcd_exe, mode):
    cluster = shared_cluster("etcd-3.4", 1)
    address = f"{cluster.subnet.host(100)}:17200"
    service.install("--backend", "none", "--", etcd_exe, mode, "start", f"--listen-addr={address}",
                    f"--endpoints={cluster[0].host}:{cluster[0].port}").expect(0)
    service.start()
    put = cluster[0].etcdctl_command("put", "through", mode, endpoints=address)
    wait_for(lambda: subprocess.run(put, env=clean_env(), check=False).returncode == 0,
             f"a write through the {mode}")
    assert cluster.get("through") == mode
    assert service.stop() == (0, 0)


def test_drain_and_resume_etcd_over_mtls(wine, shared_cluster):
    cluster = shared_cluster("etcd", tls=True)
    leader = cluster.leader()
    folder = wine.drive / "certificats für 一"
    shutil.copytree(cluster.dir / "pki", folder)
    options = [word.replace(wine.path(cluster.dir / "pki"), wine.path(folder))
               for word in options_for(wine, leader)]
    assert wine.bowout("drain", "--json", *options).expect(0).json["handoff"] == "done"
    assert cluster.leader() is not leader
    assert cluster.slot()["holder"]["name"] == leader.name
    wine.bowout("drain", *options_for(wine, cluster.leader())).expect(3, leader.name)
    wine.bowout("resume", *options).expect(0)
    assert cluster.slot() is None


def test_the_sites_steps_and_the_history(wine, shared_cluster, server):
    cluster = shared_cluster("etcd", tls=True)
    options = options_for(wine, cluster.followers()[0])
    stand_in = f"--before-stop='{windows_words(wine, [wine.stand_in])[0]}'"
    wine.bowout("drain", f"{stand_in} die 7", *options).expect(3, "failed with status 7")
    wine.bowout("drain", f"{stand_in} {server.host} {server.port}", "--step-timeout=3s",
                *options).expect(3, "did not finish")
    wait_for(lambda: not server.listening(), "the step to be ended")
    wine.bowout("drain", f"{stand_in} die 0", "--reason=für", *options).expect(0)
    [turn] = wine.bowout("history", "--json", *options).expect(0).json["turns"]
    assert turn["reason"] == "für"


def test_mtls_without_a_client_certificate_is_refused(wine, shared_cluster):
    cluster = shared_cluster("etcd", tls=True)
    wine.bowout("drain", "--backend", "etcd", "--endpoint", cluster[0].url, "--cacert",
                Path(cluster.ca.cert)).expect(4, "certificate")
    assert cluster.slot() is None


def test_guard_runs_a_command_with_the_slot_and_keeps_it_after_a_failure(wine, shared_cluster):
    cluster = shared_cluster("etcd", tls=True)
    options = options_for(wine, cluster[0])
    result = wine.bowout("guard", *options, "--", wine.exe, "status", "--json", *options).expect(0)
    assert result.json["slot"]["holder"] == "n1"
    assert cluster.slot() is None
    wine.bowout("guard", *options, "--", "cmd", "/c", "exit 9").expect(9)
    assert cluster.slot()["holder"]["name"] == "n1"


def test_drain_and_resume_consul(wine, shared_cluster):
    cluster = shared_cluster("consul")
    member, other = cluster.followers()
    wine.bowout("drain", *options_for(wine, member)).expect(0)
    assert cluster.slot()["holder"]["name"] == member.name
    wine.bowout("drain", *options_for(wine, other)).expect(3, member.name)
    wine.bowout("resume", *options_for(wine, member)).expect(0)
    assert cluster.slot() is None


def test_a_companion_drains_at_preshutdown_and_resumes_after_boot(wine, shared_cluster, service):
    cluster = shared_cluster("consul")
    member = cluster.followers()[0]
    service.install(*options_for(wine, member)).expect(0)
    assert service.query()["preshutdown_ms"] == LONGEST_PRESHUTDOWN_MS

    service.start()
    assert service.stop() == (0, 0)
    assert cluster.slot() is None, "a stop of the companion alone must be harmless"

    service.start()
    assert service.stop(REHEARSE_PRESHUTDOWN) == (0, 0)
    assert cluster.slot()["holder"]["name"] == member.name
    assert member.alive()

    member.kill()
    wine.reboot()
    service.wait_state(RUNNING)
    holds_for(cluster.slot, 1, "the slot to be held while the server is down")
    member.start()
    wait_for(lambda: cluster.slot() is None, "the automatic resume")
    service.uninstall().expect(0)
    assert not service.exists() and member.alive()


def test_a_companion_follows_a_service_whose_process_it_may_not_open(wine, shared_cluster, wrapped,
                                                                     make_service):
    def start_watching():
        pid = wrapped.query()["pid"]
        assert wine.probe("shut", pid) == {}
        assert wine.probe("open", pid) == {"error": ERROR_ACCESS_DENIED}
        companion.start()
        companion.wait_log(f"watching {wrapped.name} (pid {pid})")

    cluster, companion = shared_cluster("consul"), make_service()
    member = cluster.followers()[0]
    companion.install("--unit", wrapped.name, *options_for(wine, member)).expect(
        0, f"is stopped through {wrapped.name}")
    start_watching()
    assert companion.stop(REHEARSE_PRESHUTDOWN) == (0, 0)
    assert cluster.slot()["holder"]["name"] == member.name

    wrapped.stop()
    wrapped.start()
    start_watching()
    wait_for(lambda: cluster.slot() is None, "the automatic resume")
    wrapped.stop()
    companion.wait_log("has exited")
