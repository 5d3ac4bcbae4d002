"""What the core keeps to itself, and what the simulator must know of it."""
import re

from lab import ROOT


def text_of(folder):
    return {path: path.read_text() for path in (ROOT / folder).rglob("*.[ch]")}


def test_only_the_loop_that_drives_a_run_sees_more_than_its_events():
    insides = re.compile(r'#include "core/(state|machine|machines/\w+|policy|budget|turn)\.h"|'
                         r"\bseq(->|\.)(?!action\b|outcome\b)\w+")
    assert not [f"{path.name}: {match[0]}" for path, text in text_of("src").items()
                if "core" not in path.relative_to(ROOT).parts for match in insides.finditer(text)]


def test_only_the_sequence_asks_the_policy_what_follows_a_failure():
    assert {path.name for path, text in text_of("src").items()
            if "policy_decide(" in text} == {"policy.c", "policy.h", "sequence.c"}


def test_the_simulator_lists_every_rule_of_the_core():
    code = "".join([*text_of("src/core").values(), *text_of("tests/sim").values()])
    listed = re.findall(r'^    \{"([A-Z_]+)", "', (ROOT / "tests/sim/main.c").read_text(), re.M)
    listed += re.findall(r'is_missed\("([A-Z_]+)"', (ROOT / "tests/sim/group.c").read_text())
    assert set(re.findall(r"\bRULE\(([A-Z_]+)\)", code)) - {"NAME"} == set(listed)
