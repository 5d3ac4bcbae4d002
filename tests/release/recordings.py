"""The recorded files, and what it means for today's output to keep one."""
import json
import re
from pathlib import Path

HERE = Path(__file__).resolve().parent
RELEASES = sorted(path.name for path in HERE.glob("[0-9]*"))
BACKENDS = ("etcd", "consul", "nomad")
RECORD_TOURS = tuple(f"{backend}-records" for backend in BACKENDS)
TOURS = (*BACKENDS, "join", "several", *RECORD_TOURS)
FIRST_RELEASE = dict.fromkeys(RECORD_TOURS, "0.2.0")  # for the tours that not all releases can take

# The fields and labels whose values programs act on. Of the others, only the type is kept.
WORDS = {"outcome", "code", "changed", "left", "killed", "skipped[]", "backend", "safe_to_stop",
         "slot.kind", "checks[].name", "server", "drained", "kind", "format", "holder.voter",
         "voters", "allowance_ms", "target.backend"}
WORD_LABELS = {"outcome", "role", "kind", "backend"}


def can_take(release, part):
    def numbers(version):
        return [int(number) for number in version.split(".")]
    return numbers(release) >= numbers(FIRST_RELEASE.get(part, "0"))


def releases_with(part):
    return [release for release in RELEASES if can_take(release, part)]


def load(release, name):
    return json.loads((HERE / release / f"{name}.json").read_text())


def save(release, name, recording):
    """With one line for each entry of each section."""
    sections = [f'"{section}": {{\n' + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}"
                                                  for key, value in entries.items()) + "\n}"
                for section, entries in recording.items() if entries]
    (HERE / release).mkdir(exist_ok=True)
    (HERE / release / f"{name}.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")


def outline(value, words=WORDS, path=""):
    """A JSON value with all but `words` blanked: no sentence, path, id or time is left."""
    if isinstance(value, dict):
        return {key: outline(item, words, f"{path}.{key}".lstrip("."))
                for key, item in value.items()}
    if isinstance(value, list):
        items = [outline(item, words, f"{path}[]") for item in value]
        return [item for place, item in enumerate(items) if item not in items[:place]]
    return value if path.removeprefix("servers[].") in words else type(value)()


def of_command(result, words=WORDS):
    return {"exit": result.code, "json": outline(result.json, words)}


def of_metrics(text):
    """The types and the series, without their values."""
    def label(match):
        return match[0] if match[1] in WORD_LABELS else f'{match[1]}=""'
    return sorted(line if line.startswith("#") else
                  re.sub(r'(\w+)="(?:[^"\\]|\\.)*"', label, line.rpartition(" ")[0])
                  for line in text.splitlines() if not line.startswith("# HELP"))


def _fields(value, path=""):
    """(path, type, value) of all that is in a JSON value."""
    yield path, type(value).__name__, None if isinstance(value, (dict, list)) else value
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from _fields(item, f"{path}.{key}")
    for item in value if isinstance(value, list) else ():
        yield from _fields(item, f"{path}[]")


def breaches(then, now):
    """How one outline fails a reader of an earlier one. More fields and more items are no breach,
    nor is a value where there was only null, nor a list of sentences that has become empty."""
    then, now, found = set(_fields(then)), set(_fields(now)), set()
    for path, kind, value in then:
        was = {each[1] for each in then if each[0] == path}
        kinds = {each[1] for each in now if each[0] == path}
        if not kinds and not (path.endswith("[]") and value == ""):
            found.add(f"{path} is gone")
        elif was != {"NoneType"} and not kinds <= was:
            found.add(f"{path} was {sorted(was)} and is {sorted(kinds)}")
        elif value not in (None, "") and (path, kind, value) not in now:
            found.add(f"{path} is no longer {value!r}")
    return sorted(found)
