"""Rolls of a real cluster by one operator on each member, while a nemesis breaks things."""
import contextlib
import io
import random
import sys
import threading
import time

from lab import Writers, in_parallel, new_cluster
from ledger import Ledger

LIMITS = ["--wait", "60s", "--timeout", "6s", "--kill-after", "3s", "--reason", "chaos"]
ROUND_LIMIT = 300
WRITE_PAUSE = 0.1  # each write is a new key, and Nomad takes half a minute to start with 100,000
EXPECTED_STATUSES = (0, 1, 3, 4, -9)


class Operator:
    """Restarts one member once a round, and asks again whenever bowout refuses or is killed."""

    def __init__(self, storm, member):
        self.storm, self.ledger, self.member = storm, storm.ledger, member
        self.random = random.Random(f"{storm.seed} {member.name}")
        self.power = threading.RLock()  # held while the server is being stopped or started
        self.running, self.asked, self.restarts = None, None, 0
        member.restart = self.reboot  # what guard's command calls

    def bowout(self, command, *args):
        assert time.monotonic() < self.storm.deadline, f"{self.member} is stuck at {command}"
        self.running = self.member.start_bowout(command, *LIMITS, *self.storm.options, *args)
        result = self.running.wait(ROUND_LIMIT)
        self.storm.runs.append(result)
        last_words = " | ".join(result.err.strip().splitlines()[-2:])
        self.ledger.note(f"{self.member.name}: {command} exits {result.code}: {last_words}")
        assert result.code in EXPECTED_STATUSES, result
        if result.code:
            time.sleep(0.2)
        return result.code

    def reboot(self):
        name = self.member.name
        stop = self.ledger.stop_allowed(name, self.asked)
        with self.power:
            self.member.terminate(patience=3)
            time.sleep(self.random.uniform(0, 1))
            self.ledger.fault_ending(name, ("freeze", "kill"))
            self.ledger.restarting(stop)
            self.member.start()
            self.restarts += 1

    def restart_once(self):
        goal, code = self.restarts + 1, 3
        use_guard = self.random.random() < 0.5
        while self.restarts < goal:
            if code == 3:  # after any other end, an earlier run may be the one that stopped it
                self.asked = time.monotonic()
            if use_guard:
                code = self.bowout("guard", "--", *self.member.restart_command())
                with self.power:  # the restart outlives a guard that is killed
                    pass
            else:
                code = self.bowout("stop", "--policy", "keep")
                if code == 0:
                    self.reboot()
        if not use_guard or code != 0:
            while self.bowout("resume") != 0:
                pass


class Storm:
    def __init__(self, kind, size, seed, options=()):
        self.seed, self.random = seed, random.Random(seed)
        self.cluster, self.options = new_cluster(kind, size), options
        self.ledger = Ledger(m.name for m in self.cluster)
        self.operators = [Operator(self, m) for m in self.cluster]
        self.runs, self.logs, self.deadline, self.deck = [], [], None, []

    @contextlib.contextmanager
    def fault(self, operator, cause):
        member = operator.member
        self.ledger.fault_coming(member.name)
        with operator.power:
            if cause == "partition":
                member.cut()
            elif cause == "freeze" and member.alive():
                with contextlib.suppress(FileNotFoundError):  # it was on its way out
                    member.freeze()
            else:
                member.kill()
            self.ledger.fault_began(member.name, cause)
            starts = member.starts
        yield
        with operator.power:
            self.ledger.fault_ending(member.name, (cause,))
            if cause == "partition":
                member.mend()
            elif member.starts == starts and member.alive():
                member.thaw()
            elif member.starts == starts:
                member.start()
        self.ledger.fault_gone(member.name)

    def next_cause(self):
        """Dealt from a deck, so that even a short run meets every kind of fault."""
        self.deck = self.deck or self.random.sample(["freeze", "kill", "partition"], 3)
        return self.deck.pop()

    def kill_a_bowout(self):
        busy = [o for o in self.operators if o.running and o.running.alive()]
        if busy:
            operator = self.random.choice(busy)
            self.ledger.note(f"{operator.member.name}: killing bowout")
            operator.running.process.kill()

    def nemesis(self, go):
        """Take out as many members as the cluster can bear, before the roll or during it."""
        if self.random.random() < 0.4:
            go.set()
            time.sleep(self.random.uniform(0, 3))
        try:
            with contextlib.ExitStack() as faults:
                for operator in self.random.sample(self.operators, self.cluster.size // 2):
                    faults.enter_context(self.fault(operator, self.next_cause()))
                go.set()
                time.sleep(self.random.uniform(1.5, 5))
        finally:
            go.set()
        for _ in range(2):
            time.sleep(self.random.uniform(0, 2))
            self.kill_a_bowout()

    def roll(self):
        self.deadline, go = time.monotonic() + ROUND_LIMIT, threading.Event()
        jobs = [lambda o=o: go.wait() and o.restart_once() for o in self.operators]
        in_parallel(lambda job: job(), [lambda: self.nemesis(go), *jobs])
        self.cluster.wait_healthy(self.cluster.servers)
        slot = self.cluster.slot_text()
        if slot is not None:
            self.ledger.violation(f"every member has resumed, but the slot holds {slot}")

    @contextlib.contextmanager
    def keeping_logs(self):
        """The servers' logs go with the cluster, so save how each one ended."""
        try:
            yield
        finally:
            for member in self.cluster:
                status = member.process and member.process.returncode
                self.logs.append(f"the log of {member.name}, exit status {status}, ends:")
                self.logs += member.log_tail(15)

    def run(self, stops):
        """Return a summary. What went wrong, if anything, is in the ledger."""
        with (self.cluster as cluster, self.keeping_logs(),
              contextlib.redirect_stdout(io.StringIO())):
            before = cluster.start().members()
            for member in cluster:  # as at boot: a host cannot miss a server that it never saw
                member.bowout("resume").expect(0)
            with Writers(cluster, pause=WRITE_PAUSE) as writers:
                while self.stops() < stops and not self.ledger.violations:
                    self.roll()
                    if sys.stderr.isatty():
                        print(f"{self.stops()} of {stops} stops", end="\r", file=sys.stderr)
                writers.wait_progress()
            lost, after = writers.lost(), cluster.members()
        if lost:
            self.ledger.violation(f"acknowledged writes were lost: {sorted(lost)[:10]}")
        if after != before:
            self.ledger.violation(f"the membership changed from {before} to {after}")
        codes = [run.code for run in self.runs]
        return (f"{self.stops()} stops ({self.ledger.excused} of members with a fault), "
                f"{codes.count(3)} refusals, {len(self.ledger.faults)} faults, bowout killed "
                f"{codes.count(-9)} times, {len(writers.acknowledged)} writes, {len(lost)} lost")

    def stops(self):
        return sum(operator.restarts for operator in self.operators)
