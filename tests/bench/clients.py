"""Clients that wait for each reply, as real ones do, and notice a request that fails or hangs."""
import itertools
import threading
import time

from lab import ServerError, wait_for

CLIENTS = 4
PAUSE = 0.02
SLOW = 1
PATIENCE = 15


class Clients:
    """For the length of a `with` block, each calls request(key, serial) with a key of its own.
    `faults` says what became of each request that failed or was slow."""

    def __init__(self, request):
        self.request, self.faults = request, []
        self._answered, self._done = [0] * CLIENTS, threading.Event()
        self._threads = [threading.Thread(target=self._run, args=(n,), daemon=True)
                         for n in range(CLIENTS)]

    def _run(self, number):
        for serial in itertools.count():
            began, fault = time.monotonic(), None
            try:
                self.request(f"client-{number}", serial)
            except ServerError as error:
                fault = str(error)
            took = time.monotonic() - began
            if fault or took > SLOW:
                self.faults.append(f"after {took:.2f} s: {fault or 'a reply'}")
            else:
                self._answered[number] += 1
            if self._done.wait(PAUSE):
                return

    def settle(self):
        """Until each has had further replies, so that no earlier request is still open."""
        goals = [count + 5 for count in self._answered]
        wait_for(lambda: all(count >= goal for count, goal in zip(self._answered, goals)),
                 "the clients to be served", 120)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.settle()
        return self

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()


def kubernetes_requests(server):
    """A write and a linearizable read of a ConfigMap, in turn. Each client keeps its connection."""
    connections = {f"client-{number}": server.connect(PATIENCE) for number in range(CLIENTS)}
    for key in connections:
        server.put(key, "", PATIENCE)

    def request(key, serial):
        body = {"metadata": {"name": key}, "data": {"value": str(serial)}}
        method, body = ("GET", None) if serial % 2 else ("PUT", body)
        server.call_over(connections[key], method, f"{server.MAPS}/{key}", body)
    return request


def store_requests(members):
    """The same on a key. As a load balancer would, it passes over a member that refuses the
    connection. A request that was sent is never repeated."""
    def request(key, serial):
        for step in range(len(members)):
            member = members[(serial + step) % len(members)]
            try:
                return member.get(key) if serial % 2 else member.put(key, str(serial), PATIENCE)
            except ServerError as error:
                if "ConnectionRefusedError" not in str(error):
                    raise
        raise ServerError("every member refuses the connection")
    return request
