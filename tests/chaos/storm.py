"""Rolls of a real cluster by one operator on each member, while a nemesis breaks things."""
import contextlib
import io
import json
import random
import re
import sys
import threading
import time

from lab import ServerError, Writers, in_parallel, new_cluster
from ledger import BAD_REPLY, Ledger
from nemesis import SHORT_TIMEOUT, SHORT_WAIT, Deck, Nemesis
from replies import BOWOUT_GROUP
from upgrade import LATE_CRASH, BadUpgrade

LIMITS = ["--wait", "60s", "--timeout", "6s", "--kill-after", "3s", "--reason", "chaos"]
# A restart may go once its server has been silent for --wait, or without a leader for --timeout.
# No fault of a server lasts for the patient limits, and a bad reply is neither of these.
PATIENT = ["--timeout", "60s"]
IMPATIENT = ["--wait", f"{SHORT_WAIT}s", "--timeout", f"{SHORT_TIMEOUT}s"]
WAYS = ("guard", "stop", "restart")
ROUND_LIMIT = 300
SERVICE_LIMIT = 45  # for several elections on a loaded machine
WRITE_PAUSE = 0.1  # each write is a new key, and Nomad takes half a minute to start with 100,000
EXPECTED_STATUSES = (0, 1, 3, 4, -9)

# What bowout says of a stop chooses the rule that judges it. If it says neither: the strictest.
AS_DOWN = re.compile("down already|already stopped|exited before it was asked")
BLIND = re.compile("cannot hand over leadership|will hand leadership over when")


def slot_owner(member):
    text = member.get(member.cluster.slot_key)
    return text and json.loads(text)["holder"]["name"].removesuffix(".global")


class Operator:
    """Restarts one member once a round, and asks again whenever bowout refuses or is killed."""

    def __init__(self, storm, member):
        self.storm, self.ledger, self.member = storm, storm.ledger, member
        self.random = random.Random(f"{storm.seed} {member.name}")
        self.ways = Deck(WAYS, self.random)
        self.power = threading.RLock()  # held while the server is being stopped or started
        self.running, self.asked, self.restarts, self.stop_events = None, None, 0, 0
        self.said = ""  # by the runs that have ended since `asked`
        self.trying_service, self.served = False, 0
        member.restart = self.reboot  # what guard's command calls

    def bowout(self, command, *args):
        assert time.monotonic() < self.storm.deadline, f"{self.member} is stuck at {command}"
        self.running = self.member.start_bowout(command, *LIMITS, *self.storm.options, *args,
                                                group=BOWOUT_GROUP)
        result = self.running.wait(ROUND_LIMIT)
        self.storm.runs.append(result)
        self.said += result.err
        last_words = " | ".join(result.err.strip().splitlines()[-2:])
        self.ledger.note(f"{self.member.name}: {command} exits {result.code}: {last_words}")
        assert result.code in EXPECTED_STATUSES, result
        if result.code:
            time.sleep(0.2)
        return result.code

    def try_service(self, stop):
        """The ledger only reasons. With the member down, see that the others do take a write,
        and whose the slot is."""
        deadline = time.monotonic() + SERVICE_LIMIT
        while self.ledger.promises_service(stop):
            if time.monotonic() > deadline:
                self.ledger.violation(f"no write succeeded once {stop.member} was stopped")
                return
            for member in self.storm.cluster.up():
                with contextlib.suppress(ServerError):
                    member.put("lab/service", stop.member, timeout=1)
                    self.ledger.slot_seen(stop, slot_owner(member))
                    self.served += 1
                    return
            time.sleep(0.05)

    def reboot(self, event=None):
        """`event` is the Result of the stop event, if it was one that let the member go."""
        said = self.said + self.running.err
        as_down = bool(AS_DOWN.search(said))
        stop = self.ledger.stop_allowed(
            self.member.name, self.asked, as_down,
            blind=bool(BLIND.search(said)) and not self.storm.can_transfer)
        if event:
            self.stop_events += 1
            self.ledger.restart_ended(stop, event.code, event.json["skipped"], as_down)
        with self.power:
            self.trying_service = True
            self.member.terminate(patience=3)
            self.try_service(stop)
            self.trying_service = False
            time.sleep(self.random.uniform(0, 1))
            self.ledger.restarting(stop)
            self.member.start()
            self.restarts += 1

    def restart_once(self, limits, way=None):
        """`limits` are for a restart, which is a stop event that holds for ever."""
        goal, code, was_killed = self.restarts + 1, 3, False
        way = way or self.ways.deal()
        while self.restarts < goal:
            # A run that was killed may be the one that stopped it.
            was_killed = code == -9 or (was_killed and not (code == 3 and self.member.alive()))
            if not was_killed:
                self.asked, self.said = time.monotonic(), ""
            if way == "guard":
                code = self.bowout("guard", "--", *self.member.restart_command())
                with self.power:  # the restart outlives a guard that is killed
                    pass
            elif way == "stop":
                code = self.bowout("stop", "--policy", "keep")
                if code == 0:
                    self.reboot()
            else:
                code = self.bowout("hook stop", "--policy", "keep", "--hold", "forever", "--json",
                                   *limits)
                if code != -9:
                    self.reboot(self.running.wait())
        if way != "guard" or code != 0:
            while self.bowout("resume") != 0:
                pass


class Storm:
    def __init__(self, kind, size, seed, causes, options=(), secure=False):
        self.seed, self.options = seed, options
        self.cluster = new_cluster(kind, size, tls=secure, auth=secure)
        self.cluster.settles = True
        self.ledger = Ledger(m.name for m in self.cluster)
        self.operators = [Operator(self, m) for m in self.cluster]
        self.causes, self.upgrade = causes, None
        self.nemesis = Nemesis(self.operators, self.ledger, seed,
                               [cause for cause in causes if cause != LATE_CRASH])
        self.runs, self.logs, self.deadline, self.can_transfer = [], [], None, None

    def roll(self):
        self.deadline, go = time.monotonic() + ROUND_LIMIT, threading.Event()
        self.ledger.note(f"a new round, with {self.cluster.leader().name} leading")
        plan = self.nemesis.plan()
        misled = [operator for operator, cause, *_ in plan if cause in BAD_REPLY]
        limits = IMPATIENT if misled else PATIENT
        ways = dict.fromkeys(misled[:2], "restart")  # two that went together would cost the quorum
        jobs = [lambda o=o: go.wait() and o.restart_once(limits, ways.get(o))
                for o in self.operators]
        self.play(lambda: self.nemesis.round(plan, go), *jobs)

    def roll_bad_upgrade(self):
        self.deadline, self.upgrade = time.monotonic() + ROUND_LIMIT, BadUpgrade(self)
        self.play(self.upgrade.play, *(lambda o=o: o.restart_once(PATIENT) for o in self.operators))

    def play(self, *jobs):
        in_parallel(lambda job: job(), jobs)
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
            before, self.can_transfer = cluster.start().members(), cluster.can_transfer()
            for member in cluster:  # as at boot: a host cannot miss a server that it never saw
                member.bowout("resume").expect(0)
            with Writers(cluster, pause=WRITE_PAUSE) as writers:
                while self.stops() < stops and not self.ledger.violations:
                    if LATE_CRASH in self.causes and (not self.upgrade
                                                      or set(self.causes) == {LATE_CRASH}):
                        self.roll_bad_upgrade()
                    else:
                        self.roll()
                    if sys.stderr.isatty():
                        print(f"{self.stops()} of {stops} stops", end="\r", file=sys.stderr)
                writers.wait_progress()
            lost, after = writers.lost(), cluster.members()
        if lost:
            self.ledger.violation(f"acknowledged writes were lost: {sorted(lost)[:10]}")
        if after != before:
            self.ledger.violation(f"the membership changed from {before} to {after}")
        codes, judged = [run.code for run in self.runs], self.ledger.stops
        return (f"{self.stops()} stops ({sum(o.stop_events for o in self.operators)} restarts by "
                f"a stop event, {sum(not s.in_turn for s in judged)} as down already, "
                f"{sum(s.blind for s in judged)} of a leader that names no successor, "
                f"{sum(o.served for o in self.operators)} tried with a write), "
                f"{codes.count(3)} refusals, {len(self.ledger.faults)} faults of "
                f"{len({f.cause for f in self.ledger.faults})} kinds, "
                + (f"a bad upgrade reached {len(self.upgrade.reached)} of {len(self.operators)}, "
                   if self.upgrade else "") +
                f"{self.nemesis.spoilt} replies spoilt, bowout killed {codes.count(-9)} times, "
                f"{len(writers.acknowledged)} writes, {len(lost)} lost")

    def stops(self):
        return sum(operator.restarts for operator in self.operators)
