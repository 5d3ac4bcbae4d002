"""Hosts, each with its own network, processes, mounts, name, /etc, /run and /var/lib."""
import itertools
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

from . import namespaces
from .product import Result, Running
from .programs import Missing, clean_env, in_spawner, need_program, process_state, reap, spawn

CONFIG_FILE, STATE_DIR = "/etc/bowout.conf", "/var/lib/bowout"
FIRST_UID = 61000
FIRST_CALLER_PORT = 32768  # in a new network namespace; the servers listen below it

# What is written to /etc and /var/lib goes to memory that only this host has, hidden under /run.
# The first process stays, and reaps orphans by ignoring SIGCHLD.
BOOT = f"""
mount -n -t tmpfs layers /run
for folder in /etc /var/lib; do
    upper=/run/upper$folder work=/run/work$folder
    mkdir -p $upper $work
    mount -n -t overlay -o lowerdir=$folder,upperdir=$upper,workdir=$work host $folder
done
mount -n -t tmpfs -o mode=755 run /run
rm -rf {CONFIG_FILE} {STATE_DIR} /etc/hosts
printf '127.0.0.1 localhost\\n::1 localhost\\n%s %s\\n' "$2" "$1" >/etc/hosts
printf %s "$1" >/proc/sys/kernel/hostname
echo ready
exec env --ignore-signal=CHLD sleep infinity
"""


class Network:
    """For the length of a `with` block, this thread and all that it starts are in a network
    namespace of their own, on a bridge that each new Host joins. Cuts never affect us."""
    current = None
    address = "10.77.0.1"

    def __enter__(self):
        if os.geteuid() != 0:
            raise Missing("the lab's hosts need root")
        self._numbers = itertools.count(2)
        self._outside, self._previous = open("/proc/thread-self/ns/net"), Network.current
        namespaces.unshare(namespaces.CLONE_NEWNET)
        with open("/proc/thread-self/ns/net") as inside:
            in_spawner(namespaces.enter, inside)
        # Left to itself, a bridge changes its hardware address as hosts come and go.
        self.ip("link set lo up", "link add lab address 02:00:00:00:00:01 type bridge",
                f"address add {self.address}/16 dev lab", "link set lab up")
        Network.current = self
        return self

    def __exit__(self, *_):
        Network.current = self._previous
        with self._outside:
            namespaces.enter(self._outside)
            in_spawner(namespaces.enter, self._outside)

    @staticmethod
    def ip(*lines):
        subprocess.run([need_program("ip"), "-batch", "-"], input="\n".join(lines), text=True,
                       check=True)

    def new_address(self):
        """Return (a number, its address)."""
        number = next(self._numbers)
        return number, f"10.77.{number // 250}.{number % 250 + 1}"


class Host:
    """A context manager. It sees the rest of this machine's files, /tmp among them, as we do.
    In a string it is its address. Set `program` to have it run another build of bowout."""
    program = None

    def __init__(self):
        self.network = Network.current
        if not self.network:
            raise RuntimeError("a Host needs `with Network():` around it")
        number, self.address = self.network.new_address()
        self.name = f"host{number}"
        self._sections, self._ports, self._uids = {}, set(), itertools.count(FIRST_UID)
        self._keeper = spawn([need_program("unshare"), "--net", "--uts", "--pid", "--kill-child",
                              "--mount-proc", "sh", "-ec", BOOT, "sh", self.name, self.address],
                             stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        with self._keeper.stdout as said:
            if (line := said.readline()) != "ready\n":
                self._keeper.kill()
                raise RuntimeError(f"{self.name} did not start: {line}")
        keeper = self._keeper.pid
        self._first = int(Path(f"/proc/{keeper}/task/{keeper}/children").read_text())
        self.state_dir = self.path(STATE_DIR)
        self.network.ip(f"link add {self.name} type veth peer name eth0 netns {self._first}",
                        f"link set {self.name} master lab up")
        self.call(self.network.ip, "link set lo up", f"address add {self.address}/16 dev eth0",
                  "link set eth0 up")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def __str__(self):
        return self.address

    def __repr__(self):
        return f"<{self.name}>"

    def close(self):
        """End every process on the host. Its files and its link go with them."""
        if self._keeper.returncode is None:
            os.kill(self._first, signal.SIGKILL)
            self._keeper.wait()

    # Files

    def path(self, path):
        """Where we can reach a file of the host's."""
        return Path(f"/proc/{self._first}/root{path}")

    def read(self, path):
        return self.path(path).read_text()

    def write(self, path, text, mode=0o644):
        """Make the file and its folders, and return `path`."""
        file = self.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        file.chmod(mode)
        return path

    def configure(self, section, settings):
        """Write bowout.conf anew, with these settings and the sections of earlier calls."""
        self._sections[section] = settings
        text = "".join(f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
                       for name, keys in self._sections.items() if keys)
        self.path(CONFIG_FILE).unlink(missing_ok=True)
        if text:
            self.write(CONFIG_FILE, text)

    def forget(self):
        """Remove all that bowout has stored."""
        shutil.rmtree(self.state_dir, ignore_errors=True)

    def install(self, program):
        """Return a path to the program that every account can use, and only root can change."""
        path = f"/run/bin/{Path(program).name}"
        if not (self.path(path).exists() and self.path(path).samefile(program)):
            self.path("/run/bin").mkdir(exist_ok=True)
            self.path(path).touch()
            self.run("mount", "-n", "--bind", program, path).expect(0)
        return path

    def account(self, name):
        """Return (uid, gid) of the account, which is made if the host does not have it."""
        for line in self.read("/etc/passwd").splitlines():
            if line.startswith(f"{name}:"):
                return tuple(map(int, line.split(":")[2:4]))
        uid = next(self._uids)
        for path, line in (("/etc/passwd", f"{name}:x:{uid}:{uid}::/nonexistent:/bin/false\n"),
                           ("/etc/group", f"{name}:x:{uid}:\n")):
            self.write(path, self.read(path) + line)
        return uid, uid

    # Processes

    def call(self, function, *args, **keywords):
        """Return what the function does when a thread of ours calls it on the host."""
        return namespaces.call_beside(self._first, lambda: function(*args, **keywords))

    def spawn(self, argv, user=None, **options):
        """Popen on the host, in a new session. `pid` is our number for it, `own_pid` the host's."""
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True, "env": clean_env(),
                   **options}
        if user:
            uid, gid = self.account(user)
            options.update(user=uid, group=gid, extra_groups=[])
        return reap(self.call(subprocess.Popen, [*map(str, argv)], **options))

    def run(self, *argv, env=None, timeout=120, **options):
        """Run any command to its end and return its Result. `env` adds variables."""
        env = {**clean_env(), **{name: str(value) for name, value in (env or {}).items()}}
        began = time.monotonic()
        process = self.spawn(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                             errors="backslashreplace", **options)
        out, err = process.communicate(timeout=timeout)
        return Result([*map(str, argv)], process.returncode, out, err, time.monotonic() - began)

    def sh(self, script, **options):
        """Run shell commands that must succeed, and return their output."""
        return self.run("sh", "-ec", script, **options).expect(0).out

    def start_bowout(self, *args, program=None, **options):
        """Start bowout with exactly these arguments, and return its Running."""
        return Running(args, host=self, program=program or self.program, **options)

    def bowout(self, *args, timeout=120, **options):
        """Like start_bowout(), but wait and return the Result."""
        return self.start_bowout(*args, **options).wait(timeout)

    def process_state(self, pid):
        """The state letter of ps(1) for the host's `pid`, or None if there is no such process."""
        return process_state(pid, self.path("/proc"))

    def children(self, pid):
        return [int(child) for task in self.path(f"/proc/{pid}/task").iterdir()
                for child in (task / "children").read_text().split()]

    def signal(self, pid, number):
        """Signal the process that the host calls `pid`."""
        try:
            process = os.open(self.path(f"/proc/{pid}"), os.O_RDONLY)
        except FileNotFoundError:
            raise ProcessLookupError(f"{self.name} has no process {pid}") from None
        try:
            signal.pidfd_send_signal(process, number)
        finally:
            os.close(process)

    # The network

    def add_address(self):
        _, address = self.network.new_address()
        self.call(self.network.ip, f"address add {address}/16 dev eth0")
        return address

    def address_for(self, port):
        """For a new server: the host's address, or a further one if another has that port."""
        taken = port in self._ports
        self._ports.add(port)
        return self.add_address() if taken else self.address

    def listen(self, address, port, **options):
        """A listening socket of ours in the host's network."""
        return self.call(socket.create_server, (address, port), **options)

    # Faults of the network. They add up, last until mend(), and never affect us.

    def cut(self, *others):
        """Drop, without a word, every packet between this host and these addresses or hosts."""
        self._filter(incoming=f"ip saddr {_set(others)} drop",
                     outgoing=f"ip daddr {_set(others)} drop")

    def cut_one_way(self, *others):
        """This host can no longer call these, nor use a connection that it opened to them. They
        can still call it, and get their answers. What they send on its own connections is dropped
        too, or those would go on working until their windows were full."""
        self._filter(incoming=f"ip saddr {_set(others)} meta l4proto tcp "
                              f"th sport < {FIRST_CALLER_PORT} drop",
                     outgoing=f"ip daddr {_set(others)} meta l4proto {{ tcp, udp }} "
                              f"th dport < {FIRST_CALLER_PORT} drop")

    def close_port(self, port, to=()):
        """Refuse connections to a port, and reset those that are open, as a firewall's `reject`
        does: for the hosts in `to`, or else for all, this one too."""
        self._filter(incoming=f"{self._callers(to)} tcp dport {port} reject with tcp reset")

    def stall_port(self, port, to=()):
        """Like close_port(), but connections are accepted, and what is sent gets no answer."""
        self._filter(incoming=f"{self._callers(to)} tcp dport {port} tcp flags psh drop")

    def mend(self):
        self.run(need_program("nft"), "add table ip faults; delete table ip faults").expect(0)

    def _callers(self, hosts):
        return f"ip saddr {_set(hosts)}" if hosts else f"ip saddr != {self.network.address}"

    def _filter(self, incoming="", outgoing=""):
        self.run(need_program("nft"), f"""
            table ip faults {{
                chain in {{ type filter hook input priority 0; {incoming}; }}
                chain out {{ type filter hook output priority 0; {outgoing}; }}
            }}\n""").expect(0)


def _set(hosts):
    return "{ " + ", ".join(map(str, hosts)) + " }"
