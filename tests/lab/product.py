"""Running the binary under test."""
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from .programs import ROOT, clean_env, is_running, spawn
from .waiting import wait_for

BOWOUT = str(Path(os.environ.get("BOWOUT_BIN") or ROOT / "build/src/bowout").resolve())
SANITIZER_EXIT = 97
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|:\d+:\d+: runtime error: ")

_unfinished = []


def product_env(extra=None):
    """The environment for bowout: nothing inherited configures it, and sanitizers are fatal."""
    env = clean_env()
    env["ASAN_OPTIONS"] = f"exitcode={SANITIZER_EXIT}:detect_stack_use_after_return=1"
    env["UBSAN_OPTIONS"] = f"exitcode={SANITIZER_EXIT}:halt_on_error=1:print_stacktrace=1"
    env.update({name: str(value) for name, value in (extra or {}).items()})
    return env


def _read(file):
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="backslashreplace")


@dataclass(repr=False)
class Result:
    argv: list
    code: int
    out: str
    err: str
    seconds: float

    @classmethod
    def of(cls, command, shown, **options):
        """Run another program to its end. Messages call it by the words in `shown`."""
        began = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        return cls([*map(str, shown)], done.returncode, done.stdout, done.stderr,
                   time.monotonic() - began)

    @property
    def json(self):
        """Standard output, which must be exactly one JSON object."""
        try:
            value = json.loads(self.out)
        except ValueError as error:
            raise AssertionError(f"standard output is not JSON ({error}): {self}") from None
        assert isinstance(value, dict), self
        return value

    def expect(self, code, *phrases):
        """Assert the exit status, and that the output holds each phrase, in any case."""
        assert self.code == code, f"expected exit status {code}: {self}"
        for phrase in phrases:
            assert phrase.lower() in (self.out + self.err).lower(), f"no {phrase!r} in: {self}"
        return self

    def __repr__(self):
        return (f"$ {shlex.join(self.argv)}\n{self.err[-8000:]}{self.out[-4000:]}"
                f"[exit {self.code} after {self.seconds:.2f} s]")


class Running:
    """bowout in the background. `wrap` goes before it on the command line, and other options are
    those of Host.spawn(). `pid` is its host's number for it, and `process.pid` is ours."""

    def __init__(self, args, env=None, wrap=(), host=None, program=None, **options):
        program, self.host = str(program or BOWOUT), host
        if not os.access(program, os.X_OK):
            raise FileNotFoundError(f"there is no {program}: build it, or set BOWOUT_BIN")
        if options.get("user"):
            program = host.install(program)
        self.argv = [*map(str, wrap), program, *map(str, args)]
        self._out, self._err = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")
        self._result, self._started = None, time.monotonic()
        options = {"stdout": self._out, "stderr": self._err, **options}
        self.process = (host.spawn if host else spawn)(self.argv, env=product_env(env), **options)
        self.pid = self.process.own_pid
        _unfinished.append(self)

    @property
    def out(self):
        return self._result.out if self._result else _read(self._out)

    @property
    def err(self):
        return self._result.err if self._result else _read(self._err)

    def alive(self):
        return is_running(self.process)

    def signal(self, number):
        self.process.send_signal(number)

    def wait_log(self, pattern, timeout=60):
        """Wait until standard error matches the regular expression, and return the match."""
        def seen():
            alive, match = self.alive(), re.search(pattern, self.err)
            assert alive or match, f"ended without logging {pattern!r}: {self.wait()}"
            return match
        return wait_for(seen, f"{pattern!r} in the log", timeout, every=0.01)

    def wait(self, timeout=120):
        """Return the Result. A sanitizer's report, or running past `timeout`, fails the test."""
        if self._result is None:
            try:
                self.process.wait(timeout)
            except subprocess.TimeoutExpired:
                raise AssertionError(f"still running after {timeout} s: {self.kill()}") from None
            self._result = Result(self.argv, self.process.returncode, self.out, self.err,
                                  time.monotonic() - self._started)
            self._out.close()
            self._err.close()
            _unfinished.remove(self)
            print(self._result)
            assert self._result.code != SANITIZER_EXIT, self._result
            assert not SANITIZER_REPORT.search(self._result.err), self._result
        return self._result

    def kill(self):
        """SIGKILL it, with its process group."""
        if self.alive():
            try:
                os.killpg(self.process.pid, signal.SIGKILL)
            except ProcessLookupError:
                self.process.kill()
        return self.wait()


def bowout(*args, timeout=120, **options):
    """Run on this machine itself: for what looks for no server, such as --help."""
    return Running(args, **options).wait(timeout)


def unfinished():
    """Every Running that nobody has waited for."""
    return list(_unfinished)
