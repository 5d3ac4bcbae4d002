"""Moving a thread into Linux namespaces."""
import contextlib
import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

CLONE_FS, CLONE_NEWNET = 0x200, 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _call(function, *args):
    if function(*args) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def unshare(flags):
    _call(_libc.unshare, flags)


def enter(file):
    """Move this thread to the namespace of an open file of /proc/PID/ns."""
    _call(_libc.setns, file.fileno(), 0)


def call_beside(pid, function):
    """Return function(), called in a thread that has the network, name and mounts of `pid`, and
    whose children are numbered as `pid` is. Such a thread cannot start another."""
    def inside():
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(open(f"/proc/{pid}/ns/{kind}"))
                     for kind in ("net", "uts", "pid", "mnt")]
            unshare(CLONE_FS)  # threads that share their root cannot have different mounts
            for file in files:
                enter(file)
        return function()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(inside).result()
