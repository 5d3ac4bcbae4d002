"""A long way between hosts. With no need of netem: packets pass through a TUN device and us."""
import collections
import contextlib
import fcntl
import os
import select
import socket
import struct
import threading
import time

from .programs import Missing

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454ca, 0x1, 0x1000


def _divert(host, others):
    """On the host. Return where its packets for `others` now come out, and the way on for them."""
    try:
        tunnel = os.open("/dev/net/tun", os.O_RDWR)
    except OSError as error:
        raise Missing(f"there is no TUN device: {error}") from None
    fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH", b"far", IFF_TUN | IFF_NO_PI))
    onward = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
    onward.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
    host.network.ip("link set far up",
                    *(f"route add {other}/32 dev far src {host}" for other in others))
    return tunnel, onward


def _carry(ways, delay, done):
    under_way = collections.deque()
    while not done.is_set():
        patience = max(0, under_way[0][0] - time.monotonic()) if under_way else 0.05
        for tunnel in select.select(ways, [], [], patience)[0]:
            packet = os.read(tunnel, 65536)
            if packet[0] >> 4 == 4:
                under_way.append((time.monotonic() + delay, ways[tunnel], packet))
        while under_way and under_way[0][0] <= time.monotonic():
            _, onward, packet = under_way.popleft()
            with contextlib.suppress(BlockingIOError):
                onward.sendto(packet, (socket.inet_ntoa(packet[16:20]), 0))


def far_apart(hosts, round_trip):
    """For the block, a round trip between any two of the hosts takes so many seconds. Ours to them
    are as quick as ever."""
    return _delayed({host: [h for h in hosts if h is not host] for host in hosts}, round_trip / 2)


def slow_to_answer(hosts, seconds):
    """For the block, what the hosts send to us arrives so many seconds late."""
    return _delayed({host: [host.network.address] for host in hosts}, seconds)


@contextlib.contextmanager
def _delayed(routes, delay):
    ways = dict(host.call(_divert, host, others) for host, others in routes.items())
    done = threading.Event()
    carrier = threading.Thread(target=_carry, args=(ways, delay, done), daemon=True)
    carrier.start()
    try:
        yield
    finally:
        done.set()
        carrier.join()
        for tunnel, onward in ways.items():
            os.close(tunnel)  # and with it go the device and its routes
            onward.close()
