"""Making a server wait for its disk, with the permission events of fanotify(7)."""
import contextlib
import ctypes
import os
import select
import struct

from .programs import Missing
from .waiting import wait_for

FAN_CLOEXEC, FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_MARK_FLUSH = 0x1, 0x4, 0x1, 0x80
FAN_OPEN_PERM, FAN_EVENT_ON_CHILD, FAN_ALLOW = 0x10000, 0x8000000, 0x1
AT_FDCWD = -100
EVENT, RESPONSE = struct.Struct("=IBBHQii"), struct.Struct("=iI")

_libc = ctypes.CDLL(None, use_errno=True)
_libc.fanotify_mark.argtypes = [ctypes.c_int, ctypes.c_uint, ctypes.c_uint64, ctypes.c_int,
                                ctypes.c_char_p]


def _checked(result):
    if result < 0:
        raise Missing(f"fanotify cannot be used: {os.strerror(ctypes.get_errno())}")
    return result


@contextlib.contextmanager
def holding_open(folder, prefix, provoke):
    """Call provoke() until a process opens a file of `folder` whose name starts with `prefix`.
    That open(2) then returns only at the end of the block."""
    group = _checked(_libc.fanotify_init(FAN_CLOEXEC | FAN_CLASS_CONTENT,
                                         os.O_RDONLY | os.O_CLOEXEC))

    def is_held():
        if not select.select([group], [], [], 0)[0]:
            provoke()
            return False
        file = EVENT.unpack(os.read(group, EVENT.size))[5]
        wanted = os.path.basename(os.readlink(f"/proc/self/fd/{file}")).startswith(prefix)
        if not wanted:
            os.write(group, RESPONSE.pack(file, FAN_ALLOW))
        os.close(file)
        return wanted

    try:
        _checked(_libc.fanotify_mark(group, FAN_MARK_ADD, FAN_OPEN_PERM | FAN_EVENT_ON_CHILD,
                                     AT_FDCWD, os.fsencode(folder)))
        wait_for(is_held, f"{prefix}* to be opened in {folder}")
        _checked(_libc.fanotify_mark(group, FAN_MARK_FLUSH, 0, AT_FDCWD, None))
        yield
    finally:
        os.close(group)  # which allows whatever still waits
