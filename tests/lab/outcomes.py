"""Assertions about what a command did to a cluster, or did not do."""
import contextlib


def holder(cluster):
    """(name, kind) of the slot, or None if it is free."""
    slot = cluster.slot()
    return slot and (slot["holder"]["name"].removesuffix(".global"), slot["kind"])


def _picture(cluster):
    return {"processes": {m.name: m.process.pid for m in cluster.nodes if m.alive()},
            "leader": cluster.leader().name, "members": cluster.members(),
            "slot": cluster.slot_text()}


@contextlib.contextmanager
def unchanged(cluster):
    """Fail if the block changes the processes, the leader, the membership or the slot."""
    before = _picture(cluster)
    yield
    assert _picture(cluster) == before


def findings(result, name=None, level=None):
    """Those of `check --json` with this name and level."""
    return [finding for finding in result.json["checks"]
            if name in (None, finding["name"]) and level in (None, finding["level"])]


def findings_by_name(result):
    """The checks of `check --json`, by name."""
    return {check["name"]: check for check in result.json["checks"]}
