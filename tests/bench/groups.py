"""Hosts that do not vote: a long queue of them, and a cluster of Patroni."""
import itertools
import os
import re
import statistics
import tempfile
from pathlib import Path

from figure import Figure, scenario
from fleet import DEBIAN_ETCD, standalone_fleet
from lab import Host, Writers, new_cluster, wait_for
from postgres import Patroni, PatroniMachine
from stops import release

MANY = int(os.environ.get("BOWOUT_TEST_WAITERS", 200))
FEW = MANY // 10
TURN = 'began=$EPOCHREALTIME; sleep 0.05; echo $began $EPOCHREALTIME >>"$0"'
STALL = 0.25  # a writer that must find the primary among three members needs less than this

# Consul and Nomad count no calls, but log each at this level.
LOG_CALLS = {"log_level": "debug"}
LOGGED_CALL = re.compile("http: (Request finished|request complete):")
ETCD_CALLS = re.compile(rb"^grpc_server_msg_received_total\{.*\} (\S+)", re.M)


def calls_served(cluster):
    """By the servers' own word."""
    if cluster.backend != "etcd":
        return sum(len(LOGGED_CALL.findall(member.log())) for member in cluster)
    return sum(float(count) for member in cluster
               for count in ETCD_CALLS.findall(member.request("GET", "/metrics")[1]))


def roll_group(cluster, host, size):
    """Queue `size` hosts behind a drained one, and let them go one at a time. Returns the
    milliseconds from the end of each turn's command to the start of the next, and the calls a turn.
    A state folder of its own makes each process a host."""
    with tempfile.TemporaryDirectory(dir=cluster.dir) as folder:
        def as_host(number):
            return ["--group", Path(folder).name.replace("_", "x"), "--backend", cluster.backend,
                    "--endpoint", cluster[number % cluster.size].url,
                    "--state-dir", f"{folder}/{number}"]

        def waiting():
            return host.bowout("status", "--json", *as_host(0)).expect(0).json["group"]["waiting"]

        log = Path(folder, "turns")
        host.bowout("drain", *as_host(0)).expect(0)
        guards = [host.start_bowout("guard", *as_host(number), "--wait=10m", "--settle=0", "--",
                                    "bash", "-c", TURN, log, env={"LC_ALL": "C"})
                  for number in range(1, size + 1)]
        wait_for(lambda: waiting() == size, f"{size} hosts to wait", timeout=120, every=0.5)
        before = calls_served(cluster)
        host.bowout("resume", *as_host(0)).expect(0)
        for guard in guards:
            guard.wait(600).expect(0)
        calls = calls_served(cluster) - before
        turns = sorted([*map(float, line.split())] for line in log.read_text().splitlines())
    gaps = [1000 * (following[0] - last[1]) for last, following in itertools.pairwise(turns)]
    assert len(turns) == size and min(gaps) > 0 and calls > size
    return gaps, calls / size


def queue(kind, name, repeats):
    gap = Figure(f"From one host's return to the next one's start, {MANY} waiting: {name}", "ms")
    worst = Figure(f"The same, at worst: {name}", "ms", target=250, average=max)
    calls = Figure(f"Calls to the store in a turn, {MANY} waiting: {name}", "", f"{FEW} waiting")
    config = {} if kind == "etcd" else LOG_CALLS
    with new_cluster(kind, config=config).start() as cluster, Host() as host:
        for _ in range(repeats):
            calls.baseline.append(roll_group(cluster, host, FEW)[1])
            gaps, count = roll_group(cluster, host, MANY)
            gap.ours += gaps
            worst.ours.append(max(gaps))
            calls.ours.append(count)
    return [gap, worst, calls]


@scenario("group-etcd", repeats=1)
def group_etcd(repeats):
    return queue("etcd", "etcd", repeats)


@scenario("group-consul", repeats=1)
def group_consul(repeats):
    return queue("consul", release("consul"), repeats)


@scenario("group-nomad", repeats=1)
def group_nomad(repeats):
    return queue("nomad", "Nomad", repeats)


@scenario("patroni", repeats=3)
def patroni(repeats):
    """Without the steps, the machines still go in turn, by etcd's slot."""
    title, name = "Reboot of three Patroni machines at once", "without the steps"
    stall = Figure(f"{title}: time without writes", "s", name)
    failovers = Figure(f"{title}: failovers", "a roll", name, 0, average=statistics.mean)
    with standalone_fleet(DEBIAN_ETCD, make=PatroniMachine) as fleet:
        cluster = Patroni(fleet)
        for phrase, side in (("install etcd", "baseline"), ("--group", "ours")):
            cluster.install(phrase)
            for _ in range(repeats):
                before = cluster.failovers()
                with Writers(cluster, count=1) as writers:
                    fleet.reboot()
                    fleet.wait_back()
                    cluster.wait_healthy()
                    writers.wait_progress()
                assert side == "baseline" or not writers.lost()
                getattr(stall, side).append(sum(gap for gap in writers.gaps() if gap > STALL))
                getattr(failovers, side).append(cluster.failovers() - before)
    return [stall, failovers]
