"""A container with real systemd, and cluster members that are its units.

It shares the loopback network of the tests, so a cluster can have members both inside and outside,
and those outside see what a reboot or a power-off does. fleet.py has machines with a network of
their own.
"""
import functools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from lab import BOWOUT, Missing, Result, need_program, wait_for
from lab.programs import spawn
from lab.vault import OFFLINE

HERE = Path(__file__).resolve().parent
SERVER_UID = 4242
MODES = ("hook", "sidecar", "wrapper")
GATE, RESTART_GATE = "bowout-gate.service", "bowout-restart-gate.service"
WAITER = "bowout-wait.service"
UNITS = "/etc/systemd/system"
CLEAN = ("inactive", "success")  # the state of a unit after an intended stop

# Counts each failure of a unit. A restart hides one from Result=, but not from OnFailure=.
FAILURE_COUNTER = """[Service]
Type=oneshot
ExecStart=sh -c 'echo >>/run/failures-%i'
"""

# The settings of the units that the servers' makers and Debian ship, as far as they bear on a stop.
STOCK_UNITS = {
    "consul": ["Type=notify", "KillMode=process", "KillSignal=SIGTERM", "Restart=on-failure"],
    "etcd": ["Type=notify", "Restart=on-abnormal"],
    "nomad": ["KillMode=process", "KillSignal=SIGINT", "Restart=on-failure"],
    "vault": ["Type=notify", "KillMode=process", "KillSignal=SIGINT", "Restart=on-failure",
              "TimeoutStopSec=30", "ProtectSystem=full", "NoNewPrivileges=yes",
              *(f"Environment={name}={value}" for name, value in OFFLINE.items())],
}


def config_text(**options):
    options = {"timeout": "20s", "kill_after": "15s", "settle": "0", **options}
    return "".join(f"{key.replace('_', '-')} = {value}\n" for key, value in options.items())


@functools.cache
def debian_root(*packages):
    if os.geteuid() != 0:
        raise Missing("a container with systemd needs root")
    need_program("systemd-nspawn")
    need_program("mmdebstrap")
    return subprocess.run([HERE / "make-root", *packages], check=True, text=True,
                          stdout=subprocess.PIPE).stdout.strip()


def own_cgroup():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    folders = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    if not folders or not os.access(folders[0], os.W_OK):
        raise Missing("a container with systemd needs a writable version 2 control group")
    return Path(folders[0] + Path("/proc/self/cgroup").read_text().partition("0::")[2].strip())


class Machine:
    """A context manager. It sees the folders and programs of `clusters`, and has /usr/bin/bowout
    unless `bowout` is false."""
    packages = ()  # Debian's, beyond those of make-root

    def __init__(self, *clusters, bowout=True):
        self.root, parent = debian_root(*self.packages), own_cgroup()
        self.dir = Path(tempfile.mkdtemp(prefix="bowout-machine.", dir="/dev/shm"))
        self.cgroup = parent / self.dir.name
        self.process, self.options = None, []
        for name in ("upper", "work", "root"):
            (self.dir / name).mkdir(0o755)
        for cluster in clusters:
            cluster.dir.chmod(0o755)
            self.options += [f"--bind={cluster.dir}",
                             f"--bind-ro={Path(cluster.program).parents[1]}:/opt/{cluster.backend}"]
        self.cgroup.mkdir()
        self.logins = "".join(
            f"[{each.backend}]\n" + "".join(f"{k} = {v}\n" for k, v in each.login.items())
            for each in clusters if each.needs_login)
        self._prepare(bowout)

    def _prepare(self, bowout):
        upper = self.dir / "upper"
        for folder in ("etc/systemd/system", "etc/systemd/system-generators", "usr/bin"):
            (upper / folder).mkdir(parents=True)
        (upper / "etc/systemd/system/failure@.service").write_text(FAILURE_COUNTER)
        (upper / "etc/systemd/system/console-getty.service").symlink_to("/dev/null")
        for generator in Path(self.root, "lib/systemd/system-generators").iterdir():
            (upper / "etc/systemd/system-generators" / generator.name).touch()  # slow reloads
        for name, line in (("passwd", f"server:x:{SERVER_UID}:{SERVER_UID}::/:/bin/false\n"),
                           ("group", f"server:x:{SERVER_UID}:\n")):
            (upper / "etc" / name).write_text(Path(self.root, "etc", name).read_text() + line)
        if bowout:
            shutil.copy(BOWOUT, upper / "usr/bin/bowout")
            for launcher in Path(BOWOUT).parent.glob("bowout-launch"):  # 0.1.0 has none
                shutil.copy(launcher, upper / "usr/bin")
            (upper / "etc/bowout.conf").write_text(config_text() + self.logins)

    def __enter__(self):
        try:
            return self.boot()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
        wait_for(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text(),
                 "the machine's processes to end")
        for folder, _, _ in os.walk(self.cgroup, topdown=False):
            os.rmdir(folder)
        shutil.rmtree(self.dir)

    def boot(self):
        with open(self.dir / "console", "ab") as console:
            self.process = spawn(self.boot_command(), stdout=console, stderr=console)
        return self.wait_up()

    def boot_command(self):
        return [HERE / "boot", self.cgroup, self.root, self.dir, *self.options]

    def wait_up(self, other_than=None):
        def up():
            assert self.is_on(), (self.dir / "console").read_text(errors="replace")[-3000:]
            return (self.boot_id() not in ("", other_than) and
                    self.run("systemctl", "is-active", "basic.target", quiet=True).code == 0)
        wait_for(up, "the machine to boot")
        return self

    def is_on(self):
        return self.process.returncode is None

    def boot_id(self):
        return self.run("cat", "/proc/sys/kernel/random/boot_id", quiet=True).out

    def reboot(self):
        before = self.boot_id()
        self.run("systemctl", "reboot")
        return self.wait_up(other_than=before)

    def power_off(self):
        self.run("systemctl", "poweroff")
        self.process.wait(120)

    def command(self, *argv):
        return [str(word) for word in (HERE / "enter", self.cgroup, *argv)]

    def run(self, *argv, text="", timeout=120, quiet=False):
        result = Result.of(self.command(*argv), argv, input=text, errors="replace", timeout=timeout)
        if not quiet:
            print(result)
        return result

    def bowout(self, *args):
        return self.run("bowout", *args)

    def finding(self, name):
        """What `bowout check` says under this name, or None."""
        checks = self.bowout("check", "--json").json["checks"]
        return next((check for check in checks if check["name"] == name), None)

    def systemctl(self, *args):
        return self.run("systemctl", *args).expect(0).out

    def write(self, path, text, mode=0o644):
        self.run("install", "-D", f"--mode={mode:o}", "/dev/stdin", path, text=text,
                 quiet=True).expect(0)

    def configure(self, **options):
        """Write bowout.conf: short timers, `options`, and any login that a cluster always needs."""
        self.write("/etc/bowout.conf", config_text(**options) + self.logins)

    def read(self, path):
        """None if there is no such file."""
        result = self.run("cat", path, quiet=True)
        return result.out if result.code == 0 else None

    def show(self, unit, *names):
        """The values of a unit's properties, or the value if one is named."""
        lines = self.run("systemctl", "show", f"--property={','.join(names)}", unit,
                         quiet=True).expect(0).out.splitlines()
        values = dict(line.split("=", 1) for line in lines)
        found = tuple(values.get(name, "") for name in names)  # an empty list is left out
        return found[0] if len(names) == 1 else found

    def journal(self, *options):
        self.run("journalctl", "--sync", quiet=True)
        return self.run("journalctl", "--no-pager", *options, quiet=True).out

    def settle(self):
        wait_for(lambda: not self.run("systemctl", "list-jobs", "--no-legend", quiet=True).out,
                 "systemd to finish its jobs")

    def are_active(self, *units):
        states = self.run("systemctl", "is-active", *units, quiet=True).out.split()
        return states == ["active"] * len(units)

    def add_unit(self, name, *lines):
        self.write(f"{UNITS}/{name}", "\n".join([*lines, ""]))

    def add_app(self, name, *order):
        """Start a service that is revived if it crashes, with these lines in its [Unit]."""
        self.add_unit(f"{name}.service", "[Unit]", *order, "[Service]", "ExecStart=sleep 1d",
                      "Restart=always")
        self.systemctl("start", name)

    def start_times(self):
        """When each active unit became so, but for bowout's own and those of logins."""
        text = self.run("systemctl", "show", "*", "--state=active",
                        "--property=Id,ActiveEnterTimestampMonotonic", quiet=True).expect(0).out
        units = [dict(line.split("=", 1) for line in block.splitlines())
                 for block in text.strip().split("\n\n")]
        return {unit["Id"]: unit["ActiveEnterTimestampMonotonic"] for unit in units
                if not re.match(r"(system-)?bowout|user|session-|run-user", unit["Id"])}

    def assert_runs_on(self, start_times):
        """It is an ordinary running machine, on which none of those units has stopped since."""
        assert self.run("systemctl", "is-system-running").out == "running\n"
        assert self.start_times().items() >= start_times.items()

    def waiting(self, *options):
        """What `bowout status` says of a wait, or {}."""
        status = self.run("bowout", "status", "--json", *options, quiet=True).json
        return status["waiting"] or {}

    def wait_put_off(self, *options):
        """Until a wait is put off, its jobs are gone and the gates are ready for the next."""
        wait_for(lambda: self.waiting(*options).get("put_off") and
                 self.are_active(GATE, RESTART_GATE), "the wait to be put off", every=0.5)
        self.settle()
        return self.waiting(*options)

    def adopt(self, member, name=None, handling=None):
        """Make `member`, which must not be running, a unit of this machine. Start nothing."""
        member.__class__ = type(type(member).__name__, (handling or UnitMember, type(member)), {})
        member.machine, member.unit = self, f"{name or member.cluster.backend}.service"
        member.write_unit()
        self.systemctl("enable", "--no-reload", member.unit)
        return member


class UnitMember:
    """Takes the place of the lab's handling of a member's process."""
    machine, unit, since = None, None, 0

    def inside_command(self):
        """The server's command line in the machine, where it runs as the user `server`."""
        command = [f"/opt/{self.cluster.backend}/bin/{self.cluster.backend}", *self.command()[1:]]
        for path in (self.dir, *self.dir.rglob("*")):
            os.chown(path, SERVER_UID, SERVER_UID)
        return command

    def write_unit(self, *lines):
        """The stock unit, and then `lines`."""
        self.machine.write(f"/lib/systemd/system/{self.unit}", "\n".join([
            "[Unit]", "OnFailure=failure@%N.service", "StartLimitIntervalSec=0",
            "[Install]", "WantedBy=multi-user.target",
            "[Service]", "User=server", f"ExecStart={shlex.join(self.inside_command())}",
            "RestartSec=100ms", "LimitNOFILE=16384",
            *STOCK_UNITS[self.cluster.backend], *lines, ""]))
        self.machine.systemctl("daemon-reload")

    def show(self, *names):
        return self.machine.show(self.unit, *names)

    def state(self):
        return self.show("ActiveState", "Result")

    def failures(self):
        self.machine.settle()
        return len(self.machine.read(f"/run/failures-{self.unit.removesuffix('.service')}") or "")

    def journal(self):
        """What the unit and bowout's units beside it have logged."""
        return self.machine.journal("--output=cat", f"--unit=*{self.unit}", f"--unit={WAITER}",
                                    f"--since=@{self.since}")

    def forget(self):
        """Start failures() and journal() afresh."""
        self.machine.settle()
        self.machine.run("sh", "-c", "rm -f /run/failures-*", quiet=True).expect(0)
        self.since = f"{time.time():.6f}"

    def is_wrapped(self):
        return self.machine.read(f"/proc/{self.pid}/comm") == "bowout\n"

    def install(self, *options):
        return self.machine.bowout("install", self.unit, *options).expect(0)

    def set_up(self, mode, *options):
        """Install, and wait until bowout is in place."""
        if mode == "wrapper":
            self.systemctl("stop")
        self.install("--mode", mode, *options)
        self.start().wait_back()
        if mode == "sidecar":
            self.wait_sidecar()
        self.forget()
        return self

    def wait_sidecar(self):
        wait_for(lambda: self.machine.show(f"bowout@{self.unit}", "ActiveState") == "active",
                 "the sidecar to run")

    def override(self, *lines, name="override.conf"):
        """As `systemctl edit`."""
        self.machine.write(f"/etc/systemd/system/{self.unit}.d/{name}",
                           "\n".join(["[Service]", *lines, ""]))
        self.machine.systemctl("daemon-reload")

    def wait_status(self, text):
        """Until `systemctl status` shows this for the unit, its sidecar or the waiter."""
        wait_for(lambda: any(text in self.machine.show(unit, "StatusText")
                             for unit in (self.unit, f"bowout@{self.unit}", WAITER)),
                 f"{text!r} in the status of {self.unit}")

    def systemctl(self, *args):
        return self.machine.systemctl(*args, self.unit)

    @property
    def pid(self):
        """The unit's main process, as the machine numbers it."""
        return int(self.show("MainPID"))

    def start(self):
        self.systemctl("start", "--no-block")
        return self.wait_listening()

    def wait_listening(self):
        wait_for(self.listening, f"{self} to listen")
        return self

    def wait_back(self):
        """Until it is a caught-up voter, its unit is active and the slot is free."""
        self.wait_listening().cluster.wait_healthy()
        wait_for(lambda: self.show("ActiveState") == "active", f"{self.unit} to be active")
        wait_for(lambda: self.cluster.slot() is None, "the slot to be freed")

    @property
    def starts(self):
        """Not a count, but it changes with each start: systemd makes the control group anew."""
        template, at, _ = self.unit.partition("@")
        folder = self.machine.cgroup / "payload/system.slice"
        try:
            return (folder / (f"system-{template}.slice" if at else "") / self.unit).stat().st_ino
        except OSError:
            return None

    def alive(self):
        return self.listening()

    def frozen(self):
        return False

    def signal(self, number):
        """To the server itself, and not by way of systemd or a wrapper."""
        self.machine.run("sh", "-c", f"kill -{int(number)} {self.server_pid()}").expect(0)

    def server_pid(self):
        pid = self.pid
        if self.is_wrapped():
            return int(self.machine.read(f"/proc/{pid}/task/{pid}/children"))
        return pid

    def kill(self):
        """The machine's end is its end."""

    def log(self):
        return self.journal() if self.machine.is_on() else ""
