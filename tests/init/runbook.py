"""The commands of a page of the manual, to be run as they are printed there."""
import re

from lab import ROOT

RUNBOOKS = "docs/runbooks.md"


class Step:
    """One block of shell. Calling it runs it on a member's machine, where it must succeed."""

    def __init__(self, text):
        self.text = text

    def attempt(self, member, **variables):
        variables = {"unit": member.unit.removesuffix(".service"), **variables}
        return member.machine.run("env", "DEBIAN_FRONTEND=noninteractive",
                                  *(f"{name}={value}" for name, value in variables.items()),
                                  "bash", "-euc", f"cd; {self.text}", timeout=200)

    def __call__(self, member, **variables):
        return self.attempt(member, **variables).expect(0)


def steps(heading, page=RUNBOOKS):
    """The blocks between that heading and the next. A test unpacks them, and so misses none."""
    [section] = re.findall(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#+ |\Z)",
                           (ROOT / page).read_text(), re.S | re.M)
    return [Step(text) for text in re.findall(r"^```sh\n(.*?)^```", section, re.S | re.M)]
