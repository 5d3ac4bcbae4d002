"""docs/ lists the outcome codes and the metrics that the sources have."""
import re

from lab import ROOT


def test_every_code_of_an_outcome_is_documented():
    source = "".join(path.read_text() for pattern in ("*/*.c", "core/machines/*.c")
                     for path in (ROOT / "src").glob(pattern))
    places = (r"(?:machine_finish|conclude|\brefuse)\(\s*\w+,|machine_refuse\([^\"]*,|verdict_no\(|"
              r"set_result\(\w+, \w+,|\bcode =|report\(invocation, &shown, changed,")
    expressions = re.findall(rf"(?:{places})([^,;]*)", source)
    codes = set(re.findall(r'"([a-z-]+)"', "".join(expressions)))
    codes |= set(re.findall(r'\] = \{"([a-z-]+)"', (ROOT / "src/util/error.c").read_text()))
    never_printed = {"ok", "superseded", "stepped-down", "not-leader"}
    text = (ROOT / "docs/output.md").read_text()
    table = re.search(r"^\| Outcome \| Codes \|\n((?:\|.*\n)+)", text, re.M)[1]
    listed = set(re.findall(r"`([a-z-]+)`", table)) - {"done", "refused", "failed"}
    assert codes - never_printed == listed


def test_every_metric_is_documented_and_the_rules_use_only_those():
    source = (ROOT / "src/daemon/metrics.c").read_text()
    served = {f"bowout_{name}" for name in re.findall(r'(?:gauge|family)\(&?page, "(\w+)"', source)}
    assert served == set(re.findall(r"`(bowout_\w+)", (ROOT / "docs/monitoring.md").read_text()))
    rules = (ROOT / "contrib/prometheus/bowout.rules.yml").read_text()
    assert set(re.findall(r"bowout_\w+", rules)) <= served
