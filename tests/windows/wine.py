"""A throw-away Windows: one Wine prefix with bowout.exe unpacked in it, and its services."""
import os
import shutil
import socket
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

from lab import ROOT, Missing, Result, need_program, wait_for
from lab.programs import clean_env, spawn

HERE = Path(__file__).resolve().parent
STOPPED, START_PENDING, STOP_PENDING, RUNNING = 1, 2, 3, 4
STOP = 1
REHEARSE_PRESHUTDOWN = 128
ACCEPTS_STOP, ACCEPTS_PRESHUTDOWN = 0x1, 0x100
LONGEST_PRESHUTDOWN_MS = 2**31 - 1
ERROR_ACCESS_DENIED = 5
ERROR_SERVICE_DOES_NOT_EXIST, ERROR_SERVICE_SPECIFIC_ERROR = 1060, 1066


def build(script, *args):
    """Run a build script and return the last line that it printed."""
    done = subprocess.run([script, *args], stdout=subprocess.PIPE, text=True, check=True)
    return Path(done.stdout.splitlines()[-1])


def wine_command():
    """Debian's Wine has no preloader to reserve the page that Windows shares with each process. A
    heap at a random address covers it in one start of some 8,000, which then exits 1 in silence."""
    fixed_addresses = [need_program("setarch"), "--addr-no-randomize"]
    if subprocess.run([*fixed_addresses, "true"], check=False).returncode:
        raise Missing("Wine needs address randomisation turned off, which is not allowed here")
    return [*fixed_addresses, need_program("wine")]


class Wine:
    """A context manager. Whatever runs in the prefix ends with it. It builds its own zip unless it
    is given one."""

    def __init__(self, zip_file=None):
        self.command = wine_command()
        self.compiler = need_program("x86_64-w64-mingw32-gcc")
        self.dir = Path(tempfile.mkdtemp(prefix="bowout-wine."))
        self.drive = self.dir / "prefix/drive_c"
        self.exe = self.drive / "Program Files/bowout/bowout.exe"
        self.probe_exe, self.stand_in = self.dir / "probe.exe", self.dir / "stand_in.exe"
        self.env = {**clean_env(), "WINEPREFIX": str(self.dir / "prefix"), "WINEARCH": "win64",
                    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
                    "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
        self.env.pop("DISPLAY", None)
        self.zip, self._keeper = zip_file, None

    def __enter__(self):
        try:
            self._compile()
            self._boot()
            with zipfile.ZipFile(self.zip) as archive:
                archive.extractall(self.exe.parent.parent)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self._keeper:
            self._power_off()
        shutil.rmtree(self.dir, ignore_errors=True)

    def _compile(self):
        self.zip = Path(self.zip or os.environ.get("BOWOUT_TEST_WINDOWS_ZIP")
                        or build(ROOT / "contrib/windows/build", self.dir / "out",
                                 "--enable-werror"))
        for exe in (self.probe_exe, self.stand_in):
            subprocess.run([self.compiler, "-std=c11", "-Wall", "-Wextra", "-Werror", "-municode",
                            HERE / f"{exe.stem}.c", "-o", exe, "-lws2_32"], check=True)

    def _boot(self):
        # Wine ends its services with the last ordinary program, so one stays. The services
        # inherit its standard error, and there Wine prints what they send to the Event Log.
        with open(self.dir / "events", "wb") as events:
            self._keeper = spawn([*self.command, "cmd", "/k", "echo booted"], stdin=subprocess.PIPE,
                                 stdout=events, stderr=events,
                                 env={**self.env, "WINEDEBUG": "-all,+eventlog"})
        wait_for(lambda: "booted" in self.events(), "Wine to boot", timeout=300)

    def _power_off(self):
        subprocess.run(["wineserver", "-k"], env=self.env, check=False)
        subprocess.run(["wineserver", "-w"], env=self.env, check=False)
        self._keeper.stdin.close()

    def reboot(self):
        """End every program without warning, and boot again, which starts the services."""
        self._power_off()
        self._boot()

    def events(self):
        return (self.dir / "events").read_text(errors="replace")

    def path(self, path):
        """The Windows name of a file."""
        path = Path(path)
        if path.is_relative_to(self.drive):
            return "C:\\" + "\\".join(path.relative_to(self.drive).parts)
        return "Z:" + str(path).replace("/", "\\")

    def argv(self, *words):
        return [self.path(word) if isinstance(word, Path) else str(word) for word in words]

    def run(self, *words, env=None, timeout=120, **options):
        """Run a Windows program; a Path among its arguments goes as its Windows name."""
        argv, started = self.argv(*words), time.monotonic()
        done = subprocess.run([*self.command, *argv], env={**self.env, **(env or {})},
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout,
                              check=False, **options)
        return Result(argv, done.returncode, done.stdout.decode(), done.stderr.decode(),
                      time.monotonic() - started)

    def start(self, *words, **popen):
        """Like run(), but return the Popen at once."""
        return spawn([*self.command, *self.argv(*words)], env=self.env, **popen)

    def bowout(self, *args, **options):
        result = self.run(self.exe, *args, **options)
        print(result)
        return result

    def bowout_line(self, *args):
        return subprocess.list2cmdline(self.argv(self.exe, *args))

    def probe(self, *args):
        return self.run(self.probe_exe, *args).json

    def registry(self, key):
        """What reg.exe prints of a key under CurrentControlSet, or None if there is none."""
        result = self.run("reg", "query", rf"HKLM\SYSTEM\CurrentControlSet\{key}")
        return result.out if result.code == 0 else None


class Service:
    """The Windows service `name`, which need not exist yet."""

    def __init__(self, wine, name):
        self.wine, self.name = wine, name
        self.dir = wine.drive / "ProgramData/bowout/logs" / name
        self.log_file = self.dir / "output.log"

    def install(self, *args, **options):
        return self.wine.bowout("install", self.name, *args, **options)

    def uninstall(self):
        return self.wine.bowout("uninstall", self.name)

    def query(self):
        return self.wine.probe("query", self.name)

    def exists(self):
        return self.query().get("error") != ERROR_SERVICE_DOES_NOT_EXIST

    def wait_state(self, state):
        def reached():
            status = self.query()
            return status if status["state"] == state else None
        return wait_for(reached, f"{self.name} to reach state {state}")

    def start(self):
        assert self.wine.probe("start", self.name) == {}
        return self.wait_state(RUNNING)

    def control(self, code):
        assert self.wine.probe("control", self.name, code) == {}

    def stop(self, code=STOP):
        """Return the exit codes: Windows' own, and the service's."""
        self.control(code)
        return self.wait_stopped()

    def wait_stopped(self):
        status = self.wait_state(STOPPED)
        return status["exit_code"], status["own_exit_code"]

    def log(self):
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def wait_log(self, phrase):
        wait_for(lambda: phrase in self.log(), f"{phrase!r} in {self.log_file}")

    def discard(self):
        pid = self.query().get("pid")
        if pid:
            self.wine.probe("kill", pid)
        self.wine.run("sc", "delete", self.name)


class StandIn:
    """The address of a stand_in.exe."""

    def __init__(self, host, port):
        self.host, self.port = host, port

    def listening(self):
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0

    def wait_listening(self):
        wait_for(self.listening, f"a listener on {self.host}:{self.port}")

    def send(self, text):
        """Return the connection, which it closes once it has obeyed."""
        self.wait_listening()
        connection = socket.create_connection((self.host, self.port), 120)
        connection.sendall(text.encode())
        return connection

    def order(self, text):
        with self.send(text) as connection:
            try:
                connection.recv(1)
            except ConnectionResetError:
                pass  # it was told to die
