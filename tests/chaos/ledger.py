"""The record of a chaos run, and the judge of each stop that bowout allowed."""
import math
import threading
import time
from dataclasses import dataclass

OUT_OF_RAFT = ("freeze", "kill", "partition")
BAD_LINK = ("partial", "one-way")  # raft may get round a one-way cut, so that takes no vote away
BAD_PORT = ("closed", "busy")
BAD_REPLY = ("denied", "throttled", "cut-short")


@dataclass
class Span:
    """From `began` to `ended` it certainly held, and from `coming` to `gone` it may have."""
    member: str
    cause: str
    coming: float
    began: float = math.inf
    ended: float = math.inf
    gone: float = math.inf
    peer: str = None  # the other end of a partial partition

    def held_at(self, moment):
        return self.began <= moment < self.ended

    def __str__(self):
        return f"{self.member}: {self.cause}" + (f" from {self.peer}" if self.peer else "")


@dataclass
class Stop(Span):
    """`coming` is the earliest that its proof can have been."""
    in_turn: bool = True
    blind: bool = False


class Ledger:
    """A fault counts against bowout only while it certainly held, and excuses it whenever it may
    have, so a violation is never a matter of timing."""

    def __init__(self, members, clock=time.monotonic):
        self.members, self.clock = list(members), clock
        self.faults, self.stops, self.violations, self.trace = [], [], [], []
        self._zero, self._lock = clock(), threading.RLock()

    def note(self, text):
        self.trace.append(f"{self.clock() - self._zero:8.2f}  {text}")

    def violation(self, text):
        self.violations.append(text)
        self.note(f"VIOLATION: {text}")

    def fault_coming(self, member, cause, peer=None):
        with self._lock:
            self.faults.append(Span(member, cause, self.clock(), peer=peer))
            return self.faults[-1]

    def fault_began(self, fault):
        fault.began = self.clock()
        self.note(f"fault: {fault}")

    def fault_ending(self, fault):
        if fault.ended == math.inf:
            fault.ended = self.clock()
            self.note(f"mending: {fault}")

    def fault_gone(self, fault):
        fault.gone = self.clock()

    def restarting(self, stop):
        """A new process is neither frozen nor killed."""
        with self._lock:
            for fault in self.faults:
                if (fault.member == stop.member and fault.cause in ("freeze", "kill")
                        and fault.held_at(self.clock())):
                    self.fault_ending(fault)
            stop.ended = stop.gone = self.clock()
            self.note(f"{stop.member}: starting")

    def stop_allowed(self, member, asked, as_down=False, blind=False):
        """Judge a stop that was asked for at `asked`, and return it, to end at the restart.

        `as_down`: bowout took the member for down, and did not queue. `blind`: the member led and
        could not hand over, so nothing could be known of the links among the others."""
        with self._lock:
            now = self.clock()
            self.note(f"{member}: bowout let it stop" + (", as down already" if as_down else ""))
            ailments = {f.cause for f in self.faults if f.member == member and f.gone >= asked}
            stop = Stop(member, "stop", asked, now, blind=blind,
                        in_turn=not (as_down and ailments.intersection(OUT_OF_RAFT)))
            if stop.in_turn:
                self._judge_turn(stop)
            if stop.in_turn or "kill" not in ailments:  # else there was no process to stop
                self._judge_quorum(stop)
            self.stops.append(stop)
            return stop

    def restart_ended(self, stop, status, skipped, as_down=False):
        """Judge the end of a stop event that holds. Whatever its status, init stops the server."""
        missing = " and ".join(step for step in ("slot", "proof") if step in skipped)
        if status != 0:
            self.violation(f"the restart of {stop.member} stopped waiting, with status {status}")
        elif missing and not as_down:  # else the slot's owner tells, in slot_seen()
            self.violation(f"the restart of {stop.member} went without its {missing}")

    def slot_seen(self, stop, owner):
        """`owner` is the member that the cluster says has the slot, while this one is down."""
        if stop.in_turn and owner != stop.member:
            self.violation(f"{stop.member} was stopped while the slot was "
                           + (f"{owner}'s" if owner else "free"))

    def _judge_turn(self, stop):
        for other in (s for s in self.stops if s.in_turn):
            if other.ended == math.inf:
                self.violation(f"{stop.member} was stopped while {other.member} was still down")
            else:  # the proof came after the last holder of the slot had restarted
                stop.coming = max(stop.coming, other.ended)

    def _judge_quorum(self, stop):
        """At some moment when the proof could have been made, it must have been true."""
        moments = [stop.coming] + [span.ended for span in self.faults + self.stops
                                   if stop.coming < span.ended <= stop.began]
        if not any(self._others_have_quorum(stop.member, t, stop.blind) for t in moments):
            self.violation(f"{stop.member} was stopped though the others had no quorum "
                           f"({', '.join(map(str, self._holding(moments[-1])))})")

    def _holding(self, moment):
        return [span for span in self.faults + self.stops if span.held_at(moment)]

    def _others_have_quorum(self, member, moment, blind=False):
        """Could one of them lead a majority? If `blind`, it is enough that `member` could."""
        spans = self._holding(moment)
        up = set(self.members) - {member} - {s.member for s in spans
                                             if s.cause in (*OUT_OF_RAFT, "stop")}
        cuts = [{s.member, s.peer} for s in spans if s.cause == "partial"]
        return any(sum({leader, voter} not in cuts for voter in up) > len(self.members) // 2
                   for leader in (up | {member} if blind else up))

    def promises_service(self, stop):
        """Must the others take writes now? They must if nothing has gone wrong since the proof."""
        with self._lock:
            now, spans = self.clock(), [s for s in self.faults + self.stops if s is not stop]
            if any(span.began > stop.coming for span in spans):
                return False
            if stop.blind and any(s.cause in BAD_LINK for s in self._holding(now)):
                return False
            return self._others_have_quorum(stop.member, now)
