"""What the tests of the history, freezes and the site's own steps share."""
import re
from pathlib import Path

from .programs import ROOT

SCRIPT = """#!/bin/sh
env | grep ^BOWOUT_TURN_ | sed s/^BOWOUT_TURN_// | tr '\\n' '\\t' >>"$0.log"
echo >>"$0.log"
! test -e "$0.fail-$BOWOUT_TURN_STEP"
"""


def turns(member, *options, **keywords):
    return member.bowout("history", "--json", *options, **keywords).expect(0).json["turns"]


def kinds(member):
    return [turn["kind"] for turn in turns(member)]


def reports(member, *options):
    """The members of `status --json`, by the lab's names."""
    members = member.bowout("status", "--json", *options).expect(0).json["members"]
    return {each["name"].removesuffix(".global"): each for each in members}


def protected(member):
    return {name for name, each in reports(member).items() if each["protected"]}


def example(page, phrase):
    """The one block of code in a page of docs/ that holds the phrase."""
    text = (ROOT / "docs" / page).read_text()
    [block] = [each for each in re.findall(r"^```\w+\n(.*?)^```", text, re.S | re.M)
               if phrase in each]
    return block


class Step:
    """A program for both of the site's steps, which notes its variables and fails when told to."""

    def __init__(self, folder):
        self.path = Path(folder) / "step"
        self.path.write_text(SCRIPT)
        self.path.chmod(0o755)
        self.options = [f"--before-stop={self.path}", f"--after-start={self.path}"]

    def fail(self, step):
        Path(f"{self.path}.fail-{step}").touch()

    def mend(self, step):
        Path(f"{self.path}.fail-{step}").unlink()

    def runs(self):
        log = Path(f"{self.path}.log")
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [dict(pair.split("=", 1) for pair in line.split("\t") if pair) for line in lines]

    def steps(self):
        return [run["STEP"] for run in self.runs()]
