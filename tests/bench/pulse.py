"""An open-loop writer, for timing gaps in a cluster's service.

A client that waits for each reply would measure its own timeout whenever a write is lost. This one
sends on a fixed beat whatever became of earlier writes, so a gap is the cluster's alone.
"""
import asyncio
import itertools
import re
import threading
import time

from lab import wait_for

BEAT = 0.005
PATIENCE = 1
STALL_MS = 50

WRITES = {
    "etcd": ("POST /v3/kv/put", '{"key":"cHVsc2U=","value":"%08d"}'),
    "consul": ("PUT /v1/kv/pulse", "%08d"),
    "nomad": ("PUT /v1/var/pulse", '{"Items":{"n":"%08d"}}'),
    "vault": ("POST /v1/pulse/key", '{"n":"%08d"}'),  # version 2 would queue writes to one key
}


class Pulse:
    """Writes through `members` in turn for the length of a `with` block."""

    def __init__(self, members):
        self.members, self.acknowledged = list(members), []
        self.began = self.ended = None
        self._idle = {member: [] for member in self.members}
        self._thread = threading.Thread(target=lambda: asyncio.run(self._beat()), daemon=True)

    async def _exchange(self, member, serial):
        line, body = WRITES[member.cluster.backend]
        body %= serial
        login = "".join(f"{name}: {value}\r\n" for name, value in member.auth_headers().items())
        idle = self._idle[member]
        reader, writer = idle.pop() if idle else await asyncio.open_connection(member.address,
                                                                               member.port)
        try:
            writer.write(f"{line} HTTP/1.1\r\nHost: {member.address}\r\n{login}"
                         f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            status = head.split()[1]
            if status in (b"200", b"204"):
                self.acknowledged.append(time.monotonic())
            length = re.search(rb"(?i)content-length: (\d+)", head)
            if length:
                await reader.readexactly(int(length[1]))
            elif status != b"204":
                await reader.readuntil(b"0\r\n\r\n")
        except BaseException:
            writer.close()
            raise
        idle.append((reader, writer))

    async def _write(self, member, serial):
        try:
            await asyncio.wait_for(self._exchange(member, serial), PATIENCE)
        except (OSError, EOFError, asyncio.TimeoutError):
            pass

    async def _beat(self):
        pending = set()
        for serial, member in enumerate(itertools.cycle(self.members)):
            if self.ended:
                break
            task = asyncio.create_task(self._write(member, serial))
            pending.add(task)
            task.add_done_callback(pending.discard)
            await asyncio.sleep(BEAT)
        for _, writer in itertools.chain(*self._idle.values()):
            writer.close()

    def settle(self):
        """Wait for half a second's worth of further acknowledgements."""
        since = time.monotonic()
        goal = len(self.acknowledged) + 0.5 / BEAT
        wait_for(lambda: len(self.acknowledged) >= goal and self.acknowledged[-1] > since + 0.5,
                 "writes to succeed", 90)

    def __enter__(self):
        self._thread.start()
        self.settle()
        self.began = time.monotonic()
        return self

    def __exit__(self, kind, *_):
        try:
            if kind is None:
                self.settle()
        finally:
            self.ended = time.monotonic()
            self._thread.join()

    def gaps_ms(self):
        marks = [t for t in self.acknowledged if self.began < t < self.ended]
        return [1000 * (b - a) for a, b in itertools.pairwise([self.began, *marks, self.ended])]

    def time_without_writes_ms(self):
        return sum(gap for gap in self.gaps_ms() if gap > STALL_MS)
