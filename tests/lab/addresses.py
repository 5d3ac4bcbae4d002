"""For suites that bring their own machines: members on loopback addresses of this one."""
import random
import socket

from .programs import spawn


class Subnet:
    """Exclusive use of 127.X.Y.0/24 until close(), or until this process ends."""

    def __init__(self):
        # An abstract socket is a lock with the scope of the addresses: the network namespace.
        self._lock = socket.socket(socket.AF_UNIX)
        pick = random.SystemRandom()
        for _ in range(1000):
            self.prefix = f"127.{pick.randrange(16, 250)}.{pick.randrange(256)}"
            try:
                self._lock.bind(f"\0bowout-lab-{self.prefix}")
                return
            except OSError:
                continue
        raise RuntimeError("no free loopback subnet")

    def host(self, number):
        return f"{self.prefix}.{number}"

    def close(self):
        self._lock.close()


class Loopback:
    """Stands for a member's Host where all members share this machine."""
    spawn = staticmethod(spawn)

    def __init__(self, address):
        self.address = address

    def __str__(self):
        return self.address

    def address_for(self, _):
        return self.address

    @staticmethod
    def listen(address, port, **options):
        return socket.create_server((address, port), **options)
