"""Scenarios in which every member is restarted."""
import contextlib
import functools
import itertools
import math
import statistics
import sys
import threading
import time

from clients import Clients, kubernetes_requests, store_requests
from drains import start
from figure import Figure, scenario
from lab import Host, in_parallel, new_cluster, wait_for
from lab.apiserver import ApiServer
from pulse import Pulse
from stops import release, security

DOWN = 10


def under_guard(cluster):
    in_parallel(lambda member: member.bowout("guard", "--", *member.restart_command(),
                                             timeout=600).expect(0), cluster)


def all_at_once(cluster):
    in_parallel(lambda member: member.restart(), cluster)
    cluster.wait_healthy()


def serial_loop(cluster):
    for member in cluster:
        member.restart()
        cluster.wait_healthy()


@scenario("roll", repeats=5)
def roll(repeats):
    stall = Figure("Restart of all etcd members at once: time without writes", "ms",
                   "no bowout", 0.05)
    changes = Figure("Restart of all etcd members at once: changes of leader", "", target=1)
    with new_cluster("etcd").start() as cluster:
        for _ in range(repeats):
            for method, samples in ((all_at_once, stall.baseline), (under_guard, stall.ours)):
                term = cluster.wait_healthy().term()
                with Pulse(cluster) as pulse:
                    method(cluster)
                samples.append(pulse.time_without_writes_ms())
            changes.ours.append(cluster.term() - term)
    return [stall, changes]


def count_faults(title, cluster, request, rolls):
    """`rolls` says how often to roll by each method. They take turns, spread evenly over the run.
    Each fault under `guard` is also printed, since its text shows where it comes from."""
    counts = {method: [] for method in rolls}
    order = sorted(((number / count, method) for method, count in rolls.items()
                    for number in range(count)), key=lambda pair: pair[0])
    with Clients(request) as clients:
        for _, method in order:
            before = len(clients.faults)
            method(cluster)
            clients.settle()
            faults = clients.faults[before:]
            counts[method].append(len(faults))
            for fault in faults if method is under_guard else []:
                print(f"{title}, roll {len(counts[method])}, {fault}", file=sys.stderr)
    return counts


def against_baselines(title, counts, target=None):
    return [Figure(f"Failed or slow requests, {title}: against {name}", "a roll", name, bound,
                   counts[under_guard], counts[method], statistics.mean)
            for name, method, bound in (("a serial loop", serial_loop, target),
                                        ("all at once", all_at_once, None))]


@scenario("clients-kubernetes", repeats=40)
def clients_kubernetes(repeats):
    """bowout's etcd is set up as `check` advises, and the baselines have a stock one beside it."""
    def side(rolls):
        with new_cluster("etcd", tls=True) as cluster, Host() as host:
            for member in cluster if under_guard in rolls else []:
                member.serve_http_apart()
            request = kubernetes_requests(ApiServer.of(host, cluster.start()))
            return count_faults("kube-apiserver", cluster, request, rolls)
    ours, theirs = in_parallel(side, [{under_guard: repeats},
                                      {serial_loop: repeats, all_at_once: math.ceil(repeats / 8)}])
    return against_baselines("kube-apiserver", ours | theirs, 0.25)


def store_faults(title, cluster, members, repeats):
    """The baselines are far from bowout and slow to recover, so they get fewer rolls."""
    few = math.ceil(repeats / 4)
    counts = count_faults(title, cluster, store_requests(members),
                          {under_guard: repeats, serial_loop: few, all_at_once: few})
    return [Figure(f"Failed or slow requests, {title}", "a roll", target=0.3,
                   ours=counts[under_guard], average=statistics.mean),
            *against_baselines(title, counts)]


@scenario("clients-consul", repeats=20)
def clients_consul(repeats):
    with new_cluster("consul").start() as cluster:
        return store_faults(release("consul"), cluster, [cluster.add_client()], repeats)


@scenario("clients-nomad", repeats=20)
def clients_nomad(repeats):
    with new_cluster("nomad").start() as cluster:
        return store_faults("Nomad", cluster, cluster.servers, repeats)


class Absences:
    """Has each restart of a member keep it down for `seconds`. `times` gets a (signalled, caught
    up) for each: it is caught up once its own copy has a write that it missed."""

    def __init__(self, cluster, seconds):
        self.cluster, self.seconds, self.times, self._watchers = cluster, seconds, [], []
        for member in cluster:
            member.restart = lambda member=member: self._restart(member)

    def _restart(self, member):
        signalled = time.monotonic()
        member.terminate()
        mark, back = str(signalled), time.monotonic() + self.seconds
        self.cluster.put("bench/missed", mark)
        time.sleep(max(back - time.monotonic(), 0))
        member.start()

        def caught_up():
            if self.cluster.backend == "vault":  # a standby shows no key, only its index
                return member.joined()
            return (member.get_local("bench/missed") or "") >= mark

        def watch():
            wait_for(caught_up, "it to catch up", every=0.005)
            self.times.append((signalled, time.monotonic()))
        self._watchers.append(threading.Thread(target=watch))
        self._watchers[-1].start()

    def roll(self):
        """The times of one roll under `guard`, in order, and its length."""
        self.times, began = [], time.monotonic()
        under_guard(self.cluster)
        length = time.monotonic() - began
        for watcher in self._watchers:
            watcher.join()
        assert len(self.times) == len(self.cluster.servers)
        return sorted(self.times), length


@contextlib.contextmanager
def absences(kind, seconds, **options):
    with new_cluster(kind, **options) as cluster:
        start(cluster).put("bench/missed", "")
        yield Absences(cluster, seconds)


@scenario("turn", repeats=7)
def turn(repeats):
    figures = [Figure(f"From one etcd member caught up to the next signalled: {who}", "ms",
                      target=100) for who in ("a follower", "the leader")]
    with absences("etcd", 1) as absent:
        for _ in range(repeats):
            times, _ = absent.roll()
            for figure, (last, following) in zip(figures, itertools.pairwise(times)):
                figure.ours.append(1000 * (following[0] - last[1]))
    return figures


def roll_length(kind, secured, repeats):
    name = release(kind) if kind == "consul" else release(kind).split()[0]
    figure = Figure(f"Length of a roll, {'secured, ' if secured else ''}each member down {DOWN} s: "
                    f"{name}", "s", "times down", 1.05 if kind == "etcd" else 1.25)
    with absences(kind, DOWN, **(security(kind) if secured else {})) as absent:
        for _ in range(repeats):
            times, length = absent.roll()
            figure.ours.append(length)
            figure.baseline.append(sum(back - signalled for signalled, back in times))
    return [figure]


for backend in ("etcd", "consul", "nomad"):
    scenario(f"length-{backend}", repeats=3)(functools.partial(roll_length, backend, False))
for backend in ("etcd", "consul", "nomad", "vault"):
    scenario(f"length-{backend}-secured", repeats=3)(functools.partial(roll_length, backend, True))
