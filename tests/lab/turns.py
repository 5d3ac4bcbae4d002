"""A limit on how many test processes work at once, whichever suites they belong to."""
import contextlib
import fcntl
import time
from pathlib import Path


def _try_lock(path):
    file = open(path)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return file.close()
    return file


@contextlib.contextmanager
def turn(folder):
    """Wait for one of the files `turn-*` in the folder, and hold it for the block."""
    turns = sorted(Path(folder).glob("turn-*"))
    assert turns, f"{folder} has no turns"
    # Only the head of the queue looks, so one who has just had a turn cannot snatch the next.
    with open(Path(folder) / "queue") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        while not (held := next(filter(None, map(_try_lock, turns)), None)):
            time.sleep(0.1)
    with held:
        yield
