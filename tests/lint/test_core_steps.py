"""Each part of `struct sequence` belongs to one file of src/core."""
import re
from pathlib import Path

CORE = Path(__file__).resolve().parents[2] / "src/core"


def test_no_step_reaches_into_the_state_of_another():
    parts = re.findall(r"struct \w+_step (\w+);", (CORE / "sequence.h").read_text())
    assert {f"step_{part}.c" for part in parts} == {path.name for path in CORE.glob("step_*.c")}
    owners = {**{rf"seq->{part}\b": f"step_{part}.c" for part in parts},
              r"seq->slot\b(?!\.seen)|seq->slot\.seen[\w.]* =[^=]": "turn.c"}
    assert not [f"{path.name}: {match[0]}" for path in CORE.glob("*.c")
                for pattern, owner in owners.items() if path.name != owner
                for match in re.finditer(pattern, path.read_text())]
