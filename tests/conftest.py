"""Fixtures for every pytest suite under tests/."""
import contextlib
import os
import signal

import pytest

pytest.register_assert_rewrite("lab")

from lab import Host, Missing, Network, new_cluster, product  # noqa: E402
from lab.turns import turn  # noqa: E402

_open_clusters = []

# A shell starts background jobs with SIGINT ignored, and bowout would inherit that from us.
signal.signal(signal.SIGINT, signal.default_int_handler)
# On SIGTERM too, tear the fixtures down, so that no cluster's data is left in memory.
signal.signal(signal.SIGTERM, signal.default_int_handler)


def _turn_scope(fixture_name, config):
    """A suite without workers is a long chain, and would only get longer by queueing again."""
    return "module" if hasattr(config, "workerinput") else "session"


@pytest.fixture(scope=_turn_scope, autouse=True)
def _turn():
    """tests/run bounds the load of all its suites together."""
    folder = os.environ.get("BOWOUT_TEST_TURNS")
    with turn(folder) if folder else contextlib.nullcontext():
        yield


@pytest.fixture(scope="module", autouse=True)
def network():
    """A network for each file, in which every member gets a host. A suite whose members must be
    on this machine's own loopback overrides it."""
    with Network() as made:
        yield made


@pytest.fixture
def host():
    """A host with no server."""
    with Host() as made:
        yield made


@contextlib.contextmanager
def _cluster_factory():
    with contextlib.ExitStack() as stack:
        def make(kind, size=3, start=True, **options):
            cluster = stack.enter_context(new_cluster(kind, size, **options))
            _open_clusters.append(cluster)
            stack.callback(_open_clusters.remove, cluster)
            return cluster.start() if start else cluster
        yield make


@pytest.fixture
def make_cluster():
    """make_cluster(kind, size=3, start=True, **options): a new cluster for this test."""
    with _cluster_factory() as make:
        yield make


@pytest.fixture(scope="module")
def shared_cluster(network):
    """Like make_cluster, but kept for the module and healed on each call.

    A test may kill, freeze and drain its members, but not change its membership or settings.
    """
    known = {}
    with _cluster_factory() as make:
        def get(kind, size=3, **options):
            key = repr((kind, size, sorted(options.items())))
            cluster = known.pop(key, None)  # one that fails to heal is not offered again
            known[key] = cluster.heal() if cluster else make(kind, size, **options)
            return known[key]
        yield get


@pytest.fixture(autouse=True)
def _no_bowout_outlives_its_test():
    earlier = product.unfinished()
    yield
    with contextlib.ExitStack() as stack:
        for running in product.unfinished():
            if running not in earlier:
                stack.callback(running.kill)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Missing) and os.environ.get("CI") != "true":
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], str(call.excinfo.value))
    elif report.failed:
        for cluster in _open_clusters:
            for member in cluster.nodes:
                tail = member.log_tail(8)
                report.sections.append((f"end of the log of {member}", "\n".join(tail)))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)
