"""Waiting for conditions, and doing things at the same moment."""
import time
from concurrent.futures import ThreadPoolExecutor


class ServerError(Exception):
    """A server could not be reached, or said no. To wait_for() this means "not yet"."""


def _rest(since, every):
    """A look that starts a process is costly, and must leave the processor to what it waits for."""
    time.sleep(max(every, min(5 * (time.monotonic() - since), 0.5)))


def wait_for(condition, what=None, timeout=60, every=0.05):
    """Return the first true value of condition(); fail, naming `what`, after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while True:
        since = time.monotonic()
        try:
            last = condition()
            if last:
                return last
        except ServerError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or condition}; last saw {last!r}")
        _rest(since, every)


def holds_for(condition, seconds, what=None, every=0.05):
    """Fail unless condition() stays true: for showing that something does not happen."""
    deadline = time.monotonic() + seconds
    while (since := time.monotonic()) < deadline:
        assert condition(), f"no longer true: {what or condition}"
        _rest(since, every)


def in_parallel(function, items):
    """[function(item) for item in items], all started at once."""
    items = list(items)
    with ThreadPoolExecutor(max(len(items), 1)) as pool:
        return list(pool.map(function, items))
