"""What goes wrong in each round of a chaos run."""
import contextlib
import itertools
import random
import time

from lab import in_parallel, wait_for
from ledger import BAD_LINK, BAD_PORT, BAD_REPLY, OUT_OF_RAFT
from replies import spoiling

CAUSES = (*OUT_OF_RAFT, *BAD_LINK, *BAD_PORT, *BAD_REPLY)

# A port must stay bad for longer than bowout waits for an answer, or it is never given up on.
RAFT_FAULT_SECONDS, PORT_FAULT_SECONDS = (1.5, 5), (3, 8)

# In a round of bad replies a restart has short limits, and a long fault outlasts their sum.
SHORT_WAIT, SHORT_TIMEOUT = 2, 6
MOMENT, LONG = (0.3, 1.5), (SHORT_WAIT + SHORT_TIMEOUT + 3, SHORT_WAIT + SHORT_TIMEOUT + 5)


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
        of_raft, of_ports, of_replies = ([c for c in causes if c in kinds] for kinds in
                                         ((*OUT_OF_RAFT, *BAD_LINK), BAD_PORT, BAD_REPLY))
        self.raft_faults = Deck(of_raft or [None], self.random)
        self.port_faults = Deck(of_ports + [None], self.random)
        self.reply_faults = Deck(of_replies, self.random)
        self.reply_reaches = Deck(list(itertools.product((1, len(operators)), (MOMENT, LONG))),
                                  self.random)
        self.rounds = itertools.cycle([self.plan_server_faults] if not of_replies else
                                      [self.plan_bad_replies] if not of_raft + of_ports else
                                      [self.plan_server_faults, self.plan_bad_replies,
                                       self.plan_server_faults])
        self.spoilt = 0  # replies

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

    @contextlib.contextmanager
    def reply_fault(self, member, cause):
        with spoiling(member, cause) as requests:
            yield
        self.spoilt += len(requests)

    def breakage(self, operator, cause, peer):
        if cause in BAD_REPLY:
            return self.reply_fault(operator.member, cause)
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
        """The next round's faults, each as (operator, cause, the other end of a partial partition,
        seconds)."""
        return next(self.rounds)()

    def plan_bad_replies(self):
        """The servers are all well, so nothing excuses a restart from its turn and its proof."""
        cause, (count, span) = self.reply_faults.deal(), self.reply_reaches.deal()
        seconds = self.random.uniform(*span)
        return [(operator, cause, None, seconds)
                for operator in self.random.sample(self.operators, count)]

    def plan_server_faults(self):
        """As many faults of raft as the cluster can bear, and often a bad port on one more."""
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

    def round(self, plan, go):
        """Strike before the roll, which `go` starts, or during it."""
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
