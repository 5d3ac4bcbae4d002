"""Talking to bowout's API, and a small program to supervise in a server's place."""
import http.client
import json
import os
import re
import signal
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from . import product
from .programs import children_of
from .waiting import ServerError, wait_for

TOKEN = "s3cret-token"
SAMPLE = re.compile(r"^(bowout_\S+?(?:\{.*\})?) (\S+)$", re.M)
ORDINARY_SIGNALS = "SIGTERM SIGINT SIGHUP SIGUSR1 SIGUSR2 SIGWINCH"

# It reports each signal on standard error, and on those named in argv[2] exits with argv[1].
STAND_IN = f"""import os, signal, sys
numbers = [getattr(signal, name) for name in {ORDINARY_SIGNALS!r}.split()]
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
os.write(2, b"child is ready\\n")
while True:
    name = signal.Signals(signal.sigwait(numbers)).name
    os.write(2, f"child got {{name}}\\n".encode())
    if name in sys.argv[2]:
        sys.exit(int(sys.argv[1]))"""


@pytest.fixture
def ended_in_order():
    """Ends each daemon after the test without killing it, so that a sanitizer can report its leaks
    and no server outlives its `run` into the next test."""
    yield
    for running in product.unfinished():
        if not running.alive():
            continue
        if "run" in running.argv:
            for pid in children_of(running.process.pid):
                os.kill(pid, signal.SIGKILL)
        else:
            running.signal(signal.SIGTERM)
        running.wait(30)


def stand_in(status=0, exits_on="SIGTERM SIGINT"):
    return [sys.executable, "-ISc", STAND_IN, str(status), exits_on]


def child_pid(running):
    return int(running.wait_log(r"started .* \(pid (\d+)\)")[1])


def samples(text):
    """{'bowout_role{role="leader"}': 1.0, ...}"""
    return {name: float(value) for name, value in SAMPLE.findall(text)}


def usage(pid):
    """What a process holds now: private memory in kB, descriptors, threads, and its CPU seconds."""
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    return {"private_kb": int(re.search(r"^Anonymous: +(\d+)", rollup, re.M)[1]),
            "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())), "threads": len(tasks),
            "cpu": sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.text)

    def expect(self, status, *phrases):
        assert self.status == status, self
        for phrase in phrases:
            assert phrase in self.text, self
        return self


class Api:
    """A client of the API of `running`, which was given `--listen HOST:0` or a unix socket."""

    def __init__(self, running):
        self.running = running
        where, port = running.wait_log(r"the API listens on (\S+?)(?:, as port (\d+))?\n").groups()
        if where.startswith("unix:"):
            self.address = where[len("unix:"):]
        else:
            host, _, given = where.rpartition(":")
            self.address = (host.strip("[]"), int(port or given))

    @property
    def url(self):
        return "http://%s:%d" % self.address

    def connect(self, timeout=60):
        if not isinstance(self.address, tuple):
            connection = socket.socket(socket.AF_UNIX)
        elif self.address[0] == "127.0.0.1":
            connection = self.running.host.call(socket.socket)
        else:
            return socket.create_connection(self.address, timeout)
        try:
            connection.settimeout(timeout)
            connection.connect(self.address)
        except OSError:
            connection.close()
            raise
        return connection

    def request(self, method, path, body=None, headers=None):
        """A body that is not bytes goes as JSON."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        client = http.client.HTTPConnection("bowout")
        try:
            client.sock = self.connect()
            client.request(method, path, body, headers or {})
            reply = client.getresponse()
            return Answer(reply.status, reply.headers, reply.read().decode())
        except (OSError, http.client.HTTPException) as error:
            raise ServerError(f"{method} {path}: {error!r}") from None
        finally:
            client.close()

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, body=None, token=TOKEN):
        return self.request("POST", path, body, token and {"Authorization": f"Bearer {token}"})

    def fleetlock(self, path, client="node-1"):
        return self.request("POST", path, {"client_params": {"id": client, "group": "default"}},
                            {"fleet-lock-protocol": "true"})

    def raw(self, data):
        """Send bytes, and return what comes back until the connection closes."""
        reply = b""
        with self.connect() as connection:
            try:
                connection.sendall(data)
                while chunk := connection.recv(65536):
                    reply += chunk
            except ConnectionError:
                pass
        return reply

    def metrics(self):
        return samples(self.get("/metrics").expect(200).text)

    def activity(self):
        return self.get("/v1/status").json["activity"]

    def wait_activity(self, activity):
        wait_for(lambda: self.activity() == activity, f"bowout to be {activity}")
        return self


def start_daemon(member, *options, listen=None, **keywords):
    """`bowout daemon` beside a member, once its automatic resume is done. Returns its Api."""
    token = member.cluster.secret_file("api-token", TOKEN)
    running = member.start_bowout("daemon", "--listen", listen or f"{member.address}:0",
                                  "--api-token-file", token, *options, **keywords)
    return Api(running).wait_activity("idle")


def restart_under_run(member, *options, **keywords):
    """Start the member again under `run`, and return once its automatic resume is done."""
    member.kill()
    running = member.start_under_bowout("--listen", f"{member.address}:0", *options, **keywords)
    member.cluster.wait_healthy()
    Api(running).wait_activity("idle")
    return running
