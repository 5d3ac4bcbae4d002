"""Finding the programs that the tests need, and starting them so that none outlives the tests."""
import functools
import os
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("BOWOUT_CACHE") or Path.home() / ".cache/bowout")
DEFAULT_KINDS = {"etcd": "etcd-3.5", "consul": "consul-1.8", "nomad": "nomad-1.11",
                 "vault": "vault-2.0"}
TOO_OLD_KINDS = ("etcd-3.3", "nomad-1.3")  # no other build can take their place
FOREIGN_PREFIXES = ("BOWOUT_", "ETCD_", "ETCDCTL_", "CONSUL_", "NOMAD_", "VAULT_", "BAO_")
FOREIGN_NAMES = ("MAINPID", "NOTIFY_SOCKET", "INVOCATION_ID", "NO_COLOR")

# The kernel sends the parent-death signal when the *thread* that forked ends, so every child is
# forked by this one, which lasts as long as the process.
_spawner = ThreadPoolExecutor(1, "spawner")


class Missing(Exception):
    """A program is not on this machine. That skips a test, or fails it under CI=true."""


def need_program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    if not path:
        raise Missing(f"{name} is not installed: run tests/setup")
    return path


def server_program(kind, program=None):
    """The path of `program` (by default the server) of a kind such as "etcd" or "etcd-3.4"."""
    backend = kind.split("-")[0]
    variable = f"BOWOUT_TEST_{backend.upper()}"
    own = kind not in TOO_OLD_KINDS and os.environ.get(variable)
    folder = own or CACHE / "servers" / DEFAULT_KINDS.get(kind, kind) / "bin"
    path = Path(folder).resolve() / (program or backend)
    if not os.access(path, os.X_OK):
        raise Missing(f"there is no {path}: run tests/setup, or name a folder in {variable}")
    return str(path)


@functools.cache
def server_version(kind):
    """Such as (3, 5, 16)."""
    said = subprocess.check_output([server_program(kind), "--version"], env=clean_env(), text=True)
    return tuple(map(int, re.search(r"(\d+)\.(\d+)\.(\d+)", said).groups()))


def clean_env():
    """Our environment without anything that configures a server, its clients or bowout."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith(FOREIGN_PREFIXES) and name not in FOREIGN_NAMES
            and not name.lower().endswith("_proxy")}


def spawn(argv, **options):
    """Popen in a new session. The child is reaped as soon as it ends, and killed if we die."""
    options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("start_new_session", True)
    argv = [need_program("setpriv"), "--pdeathsig", "KILL", "--", *map(str, argv)]
    return reap(in_spawner(subprocess.Popen, argv, **options))


def in_spawner(function, *args, **keywords):
    return _spawner.submit(function, *args, **keywords).result()


def reap(process):
    """Have a new child reaped as soon as it ends. Its `own_pid` is the number that it knows."""
    status = Path(f"/proc/{process.pid}/status").read_text(errors="replace")
    process.own_pid = int(re.search(r"^NSpid:.*\t(\d+)$", status, re.M)[1])
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def process_state(pid, proc="/proc"):
    """The state letter of ps(1), or None if there is no such process."""
    try:
        return Path(f"{proc}/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None


def is_running(process):
    return (process is not None and process.returncode is None
            and process_state(process.pid) not in (None, "Z", "X"))


def children_of(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
        except OSError:
            continue
    return found
