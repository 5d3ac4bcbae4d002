"""What goes wrong in each round of a chaos run."""
import contextlib
import random
import time

from lab import in_parallel, wait_for
from ledger import BAD_LINK, BAD_PORT, OUT_OF_RAFT

CAUSES = (*OUT_OF_RAFT, *BAD_LINK, *BAD_PORT)

# A port must stay bad for longer than bowout waits for an answer, or it is never given up on.
RAFT_FAULT_SECONDS, PORT_FAULT_SECONDS = (1.5, 5), (3, 8)


class Deck:
    """Dealt without replacement, so that even a short run meets every kind of fault."""

    def __init__(self, cards, chance):
        self.cards, self.random, self.left = cards, chance, []

    def deal(self):
        self.left = self.left or self.random.sample(self.cards, len(self.cards))
        return self.left.pop()


class Nemesis:
    def __init__(self, operators, ledger, seed, causes):
        self.operators, self.ledger, self.random = operators, ledger, random.Random(seed)
        self.raft_faults = Deck([c for c in causes if c not in BAD_PORT] or [None], self.random)
        self.port_faults = Deck([c for c in causes if c in BAD_PORT] + [None], self.random)

    @contextlib.contextmanager
    def process_fault(self, operator, cause):
        member = operator.member
        if cause == "freeze":
            with contextlib.suppress(FileNotFoundError):  # it was on its way out
                member.freeze()
        else:
            member.kill()
        starts = member.starts
        yield
        if member.starts == starts and member.alive():
            member.thaw()
        elif member.starts == starts:
            member.start()
            # Until it listens, it is as good as dead to whoever asks it.
            wait_for(lambda: member.listening() or not member.alive(), f"{member} to listen")

    @contextlib.contextmanager
    def network_fault(self, member, cause, peer):
        {"partition": member.cut, "partial": lambda: member.cut(peer),
         "one-way": member.cut_one_way, "closed": member.close_port}[cause]()
        yield
        member.mend()

    def breakage(self, operator, cause, peer):
        if cause in ("freeze", "kill"):
            return self.process_fault(operator, cause)
        if cause == "busy":
            return operator.member.busy()
        return self.network_fault(operator.member, cause, peer)

    def strike(self, operator, cause, peer):
        """Return a function that mends the fault."""
        member, undo = operator.member, contextlib.ExitStack()
        fault = self.ledger.fault_coming(member.name, cause, peer and peer.name)
        with operator.power:
            if cause == "freeze" and not member.alive():
                fault.cause = "kill"
            with contextlib.suppress(ProcessLookupError):  # bowout has just stopped it
                undo.enter_context(self.breakage(operator, fault.cause, peer))
            self.ledger.fault_began(fault)

        def mend():
            # To mend it while the service is being tried would hide an outage.
            wait_for(lambda: not any(o.trying_service for o in self.operators), timeout=300)
            with operator.power:
                self.ledger.fault_ending(fault)
                undo.close()
            self.ledger.fault_gone(fault)
        return mend

    def plan(self):
        """As many faults of raft as the cluster can bear, and often a bad port on one more member.
        Each is (operator, cause, the other end of a partial partition, seconds)."""
        chosen = self.random.sample(self.operators, len(self.operators))
        causes = [self.port_faults.deal(), *(self.raft_faults.deal() for _ in chosen[1::2])]
        return [(operator, cause,
                 self.random.choice([o.member for o in chosen if o is not operator])
                 if cause == "partial" else None,
                 self.random.uniform(*PORT_FAULT_SECONDS if cause in BAD_PORT
                                     else RAFT_FAULT_SECONDS))
                for operator, cause in zip(chosen, causes) if cause]

    def kill_a_bowout(self, draw):
        busy = [o for o in self.operators if o.running and o.running.alive()]
        if busy:
            operator = busy[int(draw * len(busy))]
            self.ledger.note(f"{operator.member.name}: killing bowout")
            operator.running.process.kill()

    def round(self, go):
        """Strike before the roll, which `go` starts, or during it."""
        plan = self.plan()
        if self.random.random() < 0.4:
            go.set()
            time.sleep(self.random.uniform(0, 3))
        try:
            menders = [(self.strike(*fault), seconds) for *fault, seconds in plan]
        finally:
            go.set()
        in_parallel(lambda each: time.sleep(each[1]) or each[0](), menders)
        for _ in range(2):
            time.sleep(self.random.uniform(0, 2))
            self.kill_a_bowout(self.random.random())
