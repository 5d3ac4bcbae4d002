"""Exit codes, JSON, routes, metrics and slot records still have all that a release's had."""
import functools
import json

import pytest

from . import tours
from .recordings import TOURS, breaches, load, outline, releases_with

pytestmark = pytest.mark.slow

# Today's binary takes each tour once, for all releases.
take = functools.cache(tours.take)


@pytest.mark.parametrize("name, release", [(name, release) for name in TOURS
                                           for release in releases_with(name)])
def test_outputs_and_slot_records_keep_every_field(name, release):
    then, now = load(release, name), take(name)
    found = {stop: breaches(output, now["outputs"][stop])
             for stop, output in then["outputs"].items()}
    for kind, text in then.get("slots", {}).items():
        if kind != "leave" or name == "etcd":  # only etcd keeps one for us to read afterwards
            found[f"slot of a {kind}"] = breaches(outline(json.loads(text)),
                                                  outline(json.loads(now["slots"][kind])))
    lines = [f"{stop}: {breach}" for stop, listed in found.items() for breach in listed]
    assert not lines, "\n".join(lines)


@pytest.mark.no_product
@pytest.mark.parametrize("then, now, expected", [
    ({"a": 0}, {"a": 0, "b": ""}, []),
    ({"a": None}, {"a": ""}, []),
    ({"a": [""]}, {"a": []}, []),
    ({"a": ["x"]}, {"a": ["y", "x"]}, []),
    ({"a": [{"b": ""}, {"b": None}]}, {"a": [{"b": None}]}, []),
    ({"a": None}, {}, [".a is gone"]),
    ({"a": [{"b": ""}]}, {"a": [{}]}, [".a[].b is gone"]),
    ({"a": [{"b": ""}]}, {"a": [{"b": ""}, {"b": 0}]},
     [".a[].b was ['str'] and is ['int', 'str']"]),
    ({"a": ""}, {"a": None}, [".a was ['str'] and is ['NoneType']"]),
    ({"a": False}, {"a": 0}, [".a was ['bool'] and is ['int']"]),
    ({"a": False}, {"a": True}, [".a is no longer False"]),
    ({"exit": 0}, {"exit": 3}, [".exit is no longer 0"]),
    (["x", "y"], ["x"], ["[] is no longer 'y'"]),
])
def test_what_counts_as_a_breach(then, now, expected):
    assert breaches(then, now) == expected
