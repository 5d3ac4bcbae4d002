"""Scenarios in which every member is restarted."""
import contextlib
import itertools
import statistics
import sys
import threading
import time

from clients import Clients, kubernetes_requests, store_requests
from figure import Figure, scenario
from lab import Host, in_parallel, new_cluster, server_version, wait_for
from lab.apiserver import ApiServer
from pulse import Pulse

DOWN = 10
BASELINE_SHARE = 4  # all at once is far from bowout and slow to recover, so it gets fewer rolls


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


def release(kind):
    return "{} {}.{}".format(kind.capitalize(), *server_version(kind))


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


def count_faults(title, cluster, request, repeats):
    """Each fault under `guard` is also printed, since its text shows where it comes from."""
    counts = {under_guard: [], serial_loop: [], all_at_once: []}
    with Clients(request) as clients:
        for number, (method, samples) in itertools.product(range(repeats), counts.items()):
            if method is all_at_once and number % BASELINE_SHARE:
                continue
            before = len(clients.faults)
            method(cluster)
            clients.settle()
            faults = clients.faults[before:]
            samples.append(len(faults))
            for fault in faults if method is under_guard else []:
                print(f"{title}, roll {number + 1}, {fault}", file=sys.stderr)
    return [Figure(f"Failed or slow requests, {title}: against {name}", "a roll", name, 0,
                   counts[under_guard], counts[method], statistics.mean)
            for name, method in (("a serial loop", serial_loop), ("all at once", all_at_once))]


@scenario("clients-kubernetes", repeats=20)
def clients_kubernetes(repeats):
    with new_cluster("etcd", tls=True).start() as cluster, Host() as host:
        request = kubernetes_requests(ApiServer.of(host, cluster))
        return count_faults("kube-apiserver", cluster, request, repeats)


@scenario("clients-consul", repeats=20)
def clients_consul(repeats):
    with new_cluster("consul").start() as cluster:
        request = store_requests([cluster.add_client()])
        return count_faults(release("consul"), cluster, request, repeats)


@scenario("clients-nomad", repeats=20)
def clients_nomad(repeats):
    with new_cluster("nomad").start() as cluster:
        return count_faults("Nomad", cluster, store_requests(cluster.servers), repeats)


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

        def watch():
            wait_for(lambda: (member.get_local("bench/missed") or "") >= mark, "it to catch up",
                     every=0.005)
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
def absences(kind, seconds):
    with new_cluster(kind).start() as cluster:
        cluster.put("bench/missed", "")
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


def roll_length(kind, name, target, repeats):
    figure = Figure(f"Length of a roll, each member down {DOWN} s: {name}", "s", "times down",
                    target)
    with absences(kind, DOWN) as absent:
        for _ in range(repeats):
            times, length = absent.roll()
            figure.ours.append(length)
            figure.baseline.append(sum(back - signalled for signalled, back in times))
    return [figure]


@scenario("length-etcd", repeats=3)
def length_etcd(repeats):
    return roll_length("etcd", "etcd", 1.05, repeats)


@scenario("length-consul", repeats=3)
def length_consul(repeats):
    return roll_length("consul", release("consul"), 1.25, repeats)


@scenario("length-nomad", repeats=3)
def length_nomad(repeats):
    return roll_length("nomad", "Nomad", 1.25, repeats)
