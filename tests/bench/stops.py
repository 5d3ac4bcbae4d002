"""Scenarios of one member. Each takes its baseline's samples in turn with bowout's."""
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from figure import Figure, scenario
from lab import (BOWOUT, in_parallel, need_program, new_cluster, product_env, server_version,
                 wait_for)
from lab.consul import TRANSFER_SINCE
from pulse import Pulse

AUTOPILOT_PERIOD = 2


def release(kind):
    return "{} {}.{}".format(kind if kind == "etcd" else kind.capitalize(), *server_version(kind))


def security(kind):
    """The options for a cluster with TLS and logins. The lab's bcrypt is cheaper than etcd's."""
    return {"tls": True, "auth": True, "config": {"bcrypt-cost": 10} if kind == "etcd" else {}}


def timed(member, argv, check=True):
    """Run a command on the member's host; return (milliseconds, peak resident MB, output)."""
    # time(1) goes between, because a child of ours would start with our own peak as its.
    with tempfile.NamedTemporaryFile("r") as peak:
        argv, env = [need_program("time"), "-qf%M", "-o", peak.name, *argv], product_env()

        def run():
            began = time.perf_counter()
            done = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)
            return done, time.perf_counter() - began
        done, elapsed = member.host.call(run)
        assert not (check and done.returncode), f"{argv}: {done.stderr}"
        return 1000 * elapsed, int(peak.read()) * 1024 / 1e6, done.stdout


def time_drain(member):
    """Drain and resume; return the drain's milliseconds and MB."""
    elapsed, peak, output = timed(member, [BOWOUT, "drain", "--json"])
    assert member.cluster.backend != "etcd" or json.loads(output)["handoff"] == "done", output
    member.bowout("resume").expect(0)
    return elapsed, peak


def time_etcdctl(leader):
    """What a script does: ask who is alive, then move leadership to one of them."""
    asking = timed(leader, leader.etcdctl_command("endpoint", "status", "--cluster"), check=False)
    # "Is leader" and "is learner" are neighbours, but in other columns from etcd 3.6.
    successor = re.search(r"^\S+, (\w+), .*, false, false, ", asking[2], re.M)[1]
    moving = timed(leader, leader.etcdctl_command("move-leader", successor))
    return asking[0] + moving[0], max(asking[1], moving[1])


def on_the_leader(methods, repeats, **options):
    """Each method is a function, and the lists that get its time and its peak memory."""
    with new_cluster("etcd", **options).start() as cluster:
        for _ in range(repeats):
            for method, *series in methods:
                for samples, value in zip(series, method(cluster.leader())):
                    samples.append(value)


@scenario("drain", repeats=15)
def drain(repeats):
    times = Figure("Drain of an etcd leader: time", "ms", "etcdctl", 0.20)
    peaks = Figure("Drain of an etcd leader: peak memory", "MB", "etcdctl", 0.45)
    start = Figure("Start of the program alone: time", "ms", "etcdctl", baseline=times.baseline)
    size = Figure("Start of the program alone: peak memory", "MB", "etcdctl",
                  baseline=peaks.baseline)
    methods = [(time_etcdctl, times.baseline, peaks.baseline), (time_drain, times.ours, peaks.ours),
               (lambda member: timed(member, [BOWOUT, "--version"]), start.ours, size.ours)]
    on_the_leader(methods, repeats)
    return [times, peaks, start, size]


@scenario("drain-secured", repeats=15)
def drain_secured(repeats):
    title = "Drain of an etcd leader with TLS and a password"
    times = Figure(f"{title}: time", "ms", "etcdctl", 0.20)
    peaks = Figure(f"{title}: peak memory", "MB", "etcdctl", 0.45)
    on_the_leader([(time_etcdctl, times.baseline, peaks.baseline),
                   (time_drain, times.ours, peaks.ours)], repeats, **security("etcd"))
    return [times, peaks]


@scenario("drain-frozen", repeats=3)
def drain_frozen(repeats):
    figure = Figure("Drain with one of five members frozen", "ms", "etcdctl", 0.05)
    with new_cluster("etcd", 5).start() as cluster:
        cluster.followers()[0].freeze()
        for _ in range(repeats):
            figure.baseline.append(time_etcdctl(cluster.leader())[0])
            figure.ours.append(time_drain(cluster.leader())[0])
    return [figure]


def longest_gap(cluster, action):
    """The longest gap in writes through the followers while action(leader) runs."""
    leader = cluster.leader()
    with Pulse(cluster.followers()) as pulse:
        action(leader)
    return max(pulse.gaps_ms())


def plain_stop(member):
    member.terminate()


def bowout_stop(member):
    member.bowout("stop").expect(0)


def cluster_with_frozen_successor(cluster):
    """etcd hands over to the peer it has been connected to longest: let n1 and n2 meet first."""
    first, second = cluster[0].start(), cluster[1].start()
    wait_for(lambda: all("peer became active" in m.log() for m in (first, second)), "n1 and n2")
    time.sleep(0.2)
    cluster.start().make_leader(first)
    second.freeze()
    return cluster


@scenario("gap-frozen", repeats=5)
def gap_frozen(repeats):
    def plain(member):  # it would wait for the frozen peer for ever, so watch it for 3 s
        member.signal(signal.SIGTERM)
        time.sleep(3)

    def ours(member):
        member.bowout("stop", "--kill-after", "3s").expect(0)

    figure = Figure("Write gap, etcd's own choice of successor frozen", "ms", "SIGTERM", 0.10)
    for _ in range(repeats):
        for action, samples in ((plain, figure.baseline), (ours, figure.ours)):
            with new_cluster("etcd", 5) as cluster:
                samples.append(longest_gap(cluster_with_frozen_successor(cluster), action))
    return [figure]


def stop_gaps(kind, figure, repeats, **options):
    with new_cluster(kind, **options).start() as cluster:
        for _ in range(repeats):
            figure.baseline.append(longest_gap(cluster.heal(), plain_stop))
            figure.ours.append(longest_gap(cluster.heal(), bowout_stop))
    return [figure]


@scenario("gap-healthy", repeats=15)
def gap_healthy(repeats):
    return stop_gaps("etcd", Figure("Write gap, healthy etcd", "ms", "SIGTERM"), repeats)


@scenario("gap-leave", repeats=5)
def gap_leave(repeats):
    def plain(member):
        # The removal can succeed and still be answered with "server stopped".
        timed(member, member.etcdctl_command("member", "remove", member.id), check=False)
        member.wait_exit()

    figure = Figure("Write gap, leave of an etcd leader", "ms", "etcdctl member remove", 0.05)
    for _ in range(repeats):
        with new_cluster("etcd") as theirs, new_cluster("etcd") as ours:
            in_parallel(lambda cluster: cluster.start(), (theirs, ours))
            time.sleep(5)  # etcd refuses removals until its peers have been connected that long
            figure.baseline.append(longest_gap(theirs, plain))
            theirs.close()
            figure.ours.append(longest_gap(ours, lambda member: member.bowout("leave").expect(0)))
    return [figure]


@scenario("gap-nomad", repeats=3)
def gap_nomad(repeats):
    return stop_gaps("nomad", Figure("Write gap, Nomad leader", "ms", "SIGTERM", 0.10), repeats)


@scenario("gap-consul", repeats=5)
def gap_consul(repeats):
    """A Consul that can hand over has a row of its own."""
    title = f"Write gap, {release('consul')} leader"
    if server_version("consul") < TRANSFER_SINCE:
        return stop_gaps("consul", Figure(title, "ms", "SIGTERM"), repeats)
    figure = Figure(f"{title}, default timers", "ms", "SIGTERM", 0.02)
    return stop_gaps("consul", figure, repeats, fast=False)


@scenario("gap-consul-old", repeats=3)
def gap_consul_old(repeats):
    """On the Consul of tests/setup, where gap-consul is on another."""
    return gap_consul(repeats) if os.environ.pop("BOWOUT_TEST_CONSUL", None) else []


def cpu_seconds(pid):
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def private_mb(pid):
    memory = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(r"Anonymous: +(\d+) kB", memory)[1]) * 1024 / 1e6


def footprint(title, running, repeats):
    window, pid = 10, running.process.pid
    memory = Figure(f"{title}: private memory", "MB", target=3)
    cpu = Figure(f"{title}: share of a core", "%", target=0.1)
    for _ in range(repeats):
        before = cpu_seconds(pid)
        time.sleep(window)
        assert running.alive(), running.wait()
        cpu.ours.append(100 * (cpu_seconds(pid) - before) / window)
        memory.ours.append(private_mb(pid))
    running.kill()
    return [memory, cpu]


@scenario("idle", repeats=3)
def idle(repeats):
    with new_cluster("etcd").start() as cluster:
        daemon = cluster[0].start_bowout("daemon")
        time.sleep(2)
        return footprint("Idle daemon", daemon, repeats)


@scenario("scale-members", repeats=15)
def scale_members(repeats):
    figure = Figure("Drain with seven etcd members", "ms", "three members", 1.5)
    with new_cluster("etcd", 3).start() as three, new_cluster("etcd", 7).start() as seven:
        for _ in range(repeats):
            figure.baseline.append(time_drain(three.leader())[0])
            figure.ours.append(time_drain(seven.leader())[0])
    return [figure]


def records_kb(cluster):
    return sum(len(cluster.get(key)) for key in cluster.keys(cluster.slot_key)) / 1000


@scenario("scale-history", repeats=15)
def scale_history(repeats):
    times = Figure("Drain after 1,000 turns", "ms", "after 100", 1.1)
    sizes = Figure("Records in the cluster after 1,000 turns", "kB", "after 100", 1.01)
    with new_cluster("etcd").start() as young, new_cluster("etcd").start() as old:
        for cluster, count, samples in ((young, 100, sizes.baseline), (old, 1000, sizes.ours)):
            for turn in range(count):
                cluster[turn % 3].host.sh(f"{BOWOUT} -q guard --wait=0 -- true")
            samples.append(records_kb(cluster))
        for _ in range(repeats):
            times.baseline.append(time_drain(young.leader())[0])
            times.ours.append(time_drain(old.leader())[0])
    return [times, sizes]


def fill_catalogue(cluster, nodes):
    """Ten services on each of `nodes` nodes, which exist only as records: nobody dials them."""
    leader = cluster.leader()
    for node in (f"node-{number}" for number in range(nodes)):
        record = {"Node": node, "Address": cluster.unused_address}
        services = [{"Service": {"Verb": "set", "Node": node,
                                 "Service": {"ID": f"s{n}", "Service": f"s{n}"}}}
                    for n in range(10)]
        leader.api("PUT", "/v1/txn", [{"Node": {"Verb": "set", "Node": record}}, *services])
    assert len(leader.api("GET", "/v1/catalog/service/s0")) == nodes


@scenario("scale-catalogue", repeats=5)
def scale_catalogue(repeats):
    figure = Figure("Drain on Consul with 10,000 services", "ms", "1,000 services", 1.5)
    for nodes, samples in ((100, figure.baseline), (1000, figure.ours)):
        with new_cluster("consul").start() as cluster:
            fill_catalogue(cluster, nodes)
            member = cluster.wait_autopilot().followers()[0]
            time_drain(member)
            for repeat in range(repeats):
                # A drain may wait for autopilot's next look: spread the starts over its period.
                time.sleep(AUTOPILOT_PERIOD * (repeat + 0.5) / repeats)
                samples.append(time_drain(member)[0])
    return [figure]


def snapshot_peaks(member, megabytes, repeats):
    """Grow the store to that size, in values that do not compress, and save it `repeats` times."""
    for number in range(4 * megabytes):
        member.cluster.put(f"filler/{number}", os.urandom(250_000))
    path = member.dir / "snapshot"
    for _ in range(repeats):
        yield timed(member, [BOWOUT, "drain", "--snapshot", path, "--timeout=5m"])[1]
        assert path.stat().st_size >= megabytes * 1e6
        member.bowout("resume").expect(0)


@scenario("snapshot", repeats=3)
def snapshot(repeats):
    figures = []
    for name in ("etcd", "Consul"):
        figure = Figure(f"Snapshot of 200 MB from {name}: peak memory", "MB", "2 MB")
        with new_cluster(name.lower(), 1).start() as cluster:
            figure.baseline += snapshot_peaks(cluster[0], 2, repeats)
            figure.ours += snapshot_peaks(cluster[0], 200, repeats)
        figures.append(figure)
    return figures
