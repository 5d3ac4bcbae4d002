"""Witnesses that run beside a test: clients that write, and a watch on who is down."""
import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from .waiting import ServerError, wait_for


class _Background:
    """Threads that run for the length of a `with` block. Their exceptions fail the test."""

    def __init__(self, jobs):
        self._done, self._errors = threading.Event(), []
        self._threads = [threading.Thread(target=self._run, args=(job,), daemon=True)
                         for job in jobs]

    def _run(self, job):
        try:
            job()
        except Exception as error:
            self._errors.append(error)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()
        if self._errors:
            raise self._errors[0]


class Writers(_Background):
    """Clients that write a new key each time, and move to the next member when a write fails."""

    def __init__(self, members, count=2, timeout=0.5, pause=0.02):
        self.members, self.timeout, self.pause = list(members), timeout, pause
        self.prefix = f"load/{os.urandom(4).hex()}/"
        self.acknowledged = {}  # key: when, on the monotonic clock
        self.failures = []
        self.began = self.ended = None
        super().__init__(lambda n=n: self._write(n) for n in range(count))

    def _write(self, number):
        target = number
        for serial in itertools.count():
            key = f"{self.prefix}{number}-{serial}"
            try:
                self.members[target % len(self.members)].put(key, "x", self.timeout)
                self.acknowledged[key] = time.monotonic()
            except ServerError as error:
                self.failures.append(str(error))
                target += 1
            if self._done.wait(self.pause):
                return

    def __enter__(self):
        super().__enter__()
        self.wait_progress()
        self.began = time.monotonic()
        return self

    def __exit__(self, *exception):
        self.ended = time.monotonic()
        super().__exit__(*exception)

    def wait_progress(self, writes=5, timeout=60):
        goal = len(self.acknowledged) + writes
        wait_for(lambda: len(self.acknowledged) >= goal, "writes to succeed", timeout, 0.01)

    def lost(self):
        """The acknowledged keys that the cluster does not have."""
        acknowledged = set(self.acknowledged.copy())
        return acknowledged - self.members[0].cluster.keys(self.prefix)

    def gaps(self, since=None):
        """The seconds between one acknowledged write and the next."""
        since, until = since or self.began, self.ended or time.monotonic()
        marks = sorted(t for t in self.acknowledged.copy().values() if since < t < until)
        return [b - a for a, b in itertools.pairwise([since, *marks, until])]

    def longest_gap(self, since=None):
        return max(self.gaps(since))


class DownMonitor(_Background):
    """Fails the test, at the end of its block, if more than `limit` members were down at once.

    A member is down from when its process ends or closes its port until it has rejoined. One that
    restarts between two samples is known by its `starts`, which has changed.
    `order` lists the names as they went down, and `worst` those that were down together.
    """

    def __init__(self, members, limit=1, every=0.02):
        self.members, self.limit, self.every = list(members), limit, every
        self.order, self.worst = [], []
        self._starts = {m: m.starts for m in self.members}
        self._down = []
        self._askers, self._questions = ThreadPoolExecutor(len(self.members)), {}
        super().__init__([self._watch])

    def _is_back(self, member, timeout):
        starts = member.starts
        try:
            back = member.alive() and member.joined(timeout) and member.starts == starts
        except ServerError:
            return False
        if back:
            self._starts[member] = starts
        return back

    def _has_said_it_is_back(self, member):
        """Never waits, and keeps one question open at a time. A server goes on with a call that
        was given up, so impatient polls would bury one that is short of processor time."""
        if member not in self._questions:
            self._questions[member] = self._askers.submit(self._is_back, member, 5)
        return self._questions[member].done() and self._questions.pop(member).result()

    def _sample(self):
        self._down = [m for m in self._down if not self._has_said_it_is_back(m)]
        up = [m for m in self.members if m not in self._down]
        gone = [m for m in up if not (m.alive() and m.listening())]
        restarted = [m for m in up if m not in gone and m.starts != self._starts[m]]
        for member in restarted + gone:
            # Ask the others again, with patience: they may have returned since we last looked.
            self._down = [m for m in self._down if not self._is_back(m, 1)] + [member]
            self._questions.pop(member, None)  # its answer would be about the time before
            self.order.append(member.name)
            self.worst = max(self.worst, [m.name for m in self._down], key=len)

    def _watch(self):
        while not self._done.wait(self.every):
            self._sample()
        self._sample()

    def __exit__(self, kind, *exception):
        super().__exit__(kind, *exception)
        self._askers.shutdown(wait=False)
        assert kind or len(self.worst) <= self.limit, f"down at the same time: {self.worst}"
