"""A round in which every member gets a new program, which catches up and then crashes."""
import random
import shutil
import time
from pathlib import Path

from lab import wait_for

LATE_CRASH = "late-crash"
CRASHES = 2
LIFETIME = 5, 12  # in seconds from when it serves: more than a turn takes, less than settling


class BadUpgrade:
    def __init__(self, storm):
        self.cluster, self.ledger, self.operators = storm.cluster, storm.ledger, storm.operators
        self.random = random.Random(f"{storm.seed} upgrade")
        self.good, self.reached = self.cluster.program, []
        self.before = {operator: operator.restarts for operator in self.operators}
        self.cluster.program = shutil.copy(self.good, self.cluster.dir / Path(self.good).name)
        self.ledger.note("a bad upgrade is installed on every member")

    def upgraded(self):
        return [o for o in self.operators if o.restarts > self.before[o]]

    def crash(self, operator):
        member = operator.member
        wait_for(member.joined, f"{member} to serve")
        time.sleep(self.random.uniform(*LIFETIME))
        fault = self.ledger.fault_coming(member.name, "kill")
        member.kill()
        self.ledger.fault_began(fault)
        return fault

    def play(self):
        """Its supervisor starts it again after each crash. After the last, it is rolled back."""
        try:
            first = wait_for(self.upgraded, "the first member to be upgraded", timeout=120)[0]
            for crashes in range(1, CRASHES + 1):
                fault = self.crash(first)
                self.reached = [operator.member.name for operator in self.upgraded()]
                if crashes == CRASHES:
                    self.cluster.program = self.good
                self.ledger.fault_ending(fault)
                with first.power:
                    first.member.start()
                self.ledger.fault_gone(fault)
        finally:
            self.cluster.program = self.good
        if len(self.reached) > 1:
            self.ledger.violation(f"an upgrade that crashes late reached {', '.join(self.reached)}")
