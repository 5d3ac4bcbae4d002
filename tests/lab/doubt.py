"""What the tests of a stop event in doubt share."""
import contextlib
import re

from .load import DownMonitor
from .outcomes import holder
from .programs import need_program
from .proxy import CLOSE, Proxy
from .waiting import holds_for, wait_for

WAIT, TIMEOUT = 1, 4
PAST_ITS_LIMITS = WAIT + TIMEOUT + 1
WAITS = "waits for|waiting (up to .* )?for"


class Restart:
    """`hook stop` on a member, with a hold that has no end. `options` override the short times."""

    def __init__(self, member, *options, **keywords):
        self.member = member
        self.hook = member.start_bowout("hook stop", "--json", f"--wait={WAIT}s",
                                        f"--timeout={TIMEOUT}s", "--hold=forever", *options,
                                        **keywords)

    def __repr__(self):
        return f"<restart of {self.member.name}>"

    def waits(self):
        return self.hook.alive() and self.member.alive()

    def wait_cause(self, cause=""):
        """Until a line of the log says that it waits, and matches the regular expression."""
        def said():
            assert self.waits(), f"{self} did not wait:\n{self.hook.err}"
            lines = self.hook.err.splitlines()
            return any(re.search(WAITS, line) and re.search(cause, line, re.I) for line in lines)
        wait_for(said, f"{self} to say that it waits for {cause!r}")
        return self

    def wait_stopped(self, timeout=120):
        """Return the Result, once the server is gone."""
        result = self.hook.wait(timeout).expect(0)
        assert not self.member.alive(), result
        return result

    def assert_goes_in_turn(self):
        """It stops its server with the slot, and skips nothing."""
        result = self.wait_stopped()
        assert result.json["skipped"] == [], result
        assert holder(self.member.cluster) == (self.member.name, "stop")


def is_leaderless(member):
    if member.cluster.backend == "etcd":
        return member.leader_name() is None
    if member.cluster.backend == "vault":
        return member.has_no_leader()
    return member.raft_stats()["state"] == "Candidate"  # asked for its leader, Nomad just fails


def assert_keep_waiting(*restarts, seconds=PAST_ITS_LIMITS):
    """By default, for longer than every time limit that they were given."""
    holds_for(lambda: all(each.waits() for each in restarts), seconds, f"{restarts} to wait")


def take_next(restarts):
    """Wait until one in the list has ended, and take it out."""
    ended = wait_for(lambda: [each for each in restarts if not each.hook.alive()],
                     f"one of {restarts} to go", timeout=120)[0]
    restarts.remove(ended)
    return ended


def bring_back(member):
    member.start()
    member.bowout("resume").expect(0)


def assert_go_one_at_a_time(restarts, may_skip=()):
    """Start each server again once it has stopped, as its init system would. None may skip the
    slot or the proof, unless `may_skip` names it, nor stop while another is down."""
    restarts, resumes = list(restarts), []
    with DownMonitor([each.member for each in restarts]):
        while restarts:
            restart = take_next(restarts)
            result = restart.wait_stopped()
            assert not ({"slot", "proof"} - set(may_skip)) & set(result.json["skipped"]), result
            assert all(each.waits() for each in restarts), f"another went beside {restart}"
            # The next may take the slot over first. Of two voters, this then waits for that one.
            resumes.append(restart.member.start().start_bowout("resume"))
        for resume in resumes:
            resume.wait().expect(0)


def drain_records(*members):
    """The slot as a drain of each member writes it. Writing one over another passes the slot on
    with no moment at which it is free."""
    records = []
    for member in members:
        member.bowout("drain").expect(0)
        records.append(member.cluster.slot_text())
        member.bowout("resume").expect(0)
    return records


@contextlib.contextmanager
def intercepted(member, handler):
    """For the block, a Proxy gets each new connection from the member's host to its client port.

    bowout signals no process but the one that listens on its endpoint, so a stop cannot be given
    a proxy's address. This way it discovers the server as usual."""
    def nft(script):
        member.host.run(need_program("nft"), script).expect(0)

    with Proxy(member, handler) as proxy:
        nft(f"""table ip intercept {{ chain out {{
            type nat hook output priority -100
            ip daddr {member.address} tcp dport {member.port} tcp flags == syn \
                dnat to {proxy.url.removeprefix("http://")}
        }}; }}\n""")
        try:
            yield proxy
        finally:
            nft("delete table ip intercept")
            proxy.handler = lambda request: CLOSE
