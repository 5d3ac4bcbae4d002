"""What clusters of every backend share: their members' processes, and their life cycle."""
import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from collections import namedtuple
from pathlib import Path

from .addresses import Loopback, Subnet
from .host import Host, Network
from .pki import CA
from .product import Running
from .programs import children_of, clean_env, is_running, process_state, server_program
from .waiting import ServerError, in_parallel, wait_for

# A member as the cluster lists it.
Peer = namedtuple("Peer", "id name voter")

ASK_FOR_RESTART = """import socket, sys
s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); s.sendall(sys.argv[2].encode() + b"\\n")
sys.exit(s.recv(2) != b"ok")"""


class Member:
    """One server, on `host`. Change `args`, `config`, `env` or `user`, the account that it runs as,
    at any time: the next start uses them. `dir` is a folder that both we and the host see.

    A backend adds: port, id, command(), leader_name(), joined(), members(), transfer_to(),
    put(), get(), get_local(), delete() and keys().
    """
    port = None
    is_server = True

    def __init__(self, cluster, name, host):
        self.cluster, self.name, self.host = cluster, name, host
        self.address = host.address_for(self.port)
        self.url = f"{'https' if cluster.ca else 'http'}://{self.address}:{self.port}"
        self.dir = cluster.dir / name
        self.dir.mkdir()
        self.data_dir = self.dir / "data"
        self.state_dir = host.state_dir if cluster.network else self.dir / "state"
        self.pidfile, self.log_file = self.dir / "pid", self.dir / "log"
        self.args, self.config, self.env, self.user = [], {}, {}, None
        self.process, self.starts = None, 0
        self.identity = cluster.ca and cluster.ca.issue(name, self.certificate_names(), cn=name)

    def __repr__(self):
        return f"<{self.cluster.kind} {self.name}>"

    def certificate_names(self):
        return [self.address]

    # The process

    @property
    def pid(self):
        """As its host numbers it. Our number for it is `process.pid`."""
        return self.process.own_pid

    def start(self, command=None):
        """Start the server, or `command` in its place, and return without waiting for it."""
        assert not self.alive(), f"{self} is running already"
        command = self.for_user(command or self.command())
        with open(self.log_file, "ab") as log:
            self.process = self.host.spawn(command, user=self.user, stdout=log, stderr=log,
                                           cwd=self.dir, env={**clean_env(), **self.env})
        self.starts += 1
        self.pidfile.write_text(f"{self.pid}\n")
        return self

    def for_user(self, command):
        """Give `user`, if there is one, the member's files. Return the command that it can run."""
        if not self.user:
            return command
        self.cluster.dir.chmod(0o755)
        for path in [self.dir, *self.dir.rglob("*"), *(self.identity or [])]:
            os.chown(path, *self.host.account(self.user), follow_symlinks=False)
        return [self.host.install(word) if word == self.cluster.program else word
                for word in command]

    def start_under_bowout(self, *options, **popen):
        """Start `bowout run OPTIONS -- SERVER`; return its Running. `pid` is then bowout's."""
        assert not self.alive(), f"{self} is running already"
        running = self.start_bowout("run", *options, "--", *self.for_user(self.command()),
                                    user=self.user, **popen)
        self.process = running.process
        self.starts += 1
        return running

    def alive(self):
        return is_running(self.process)

    def frozen(self):
        return self.alive() and process_state(self.process.pid) == "T"

    def listening(self):
        try:
            socket.create_connection((self.address, self.port), 5).close()
        except OSError:
            return False
        return True

    def signal(self, number):
        self.process.send_signal(number)

    def wait_exit(self, timeout=60):
        """Return the exit status, negative for a signal."""
        return self.process.wait(timeout)

    def exit_status(self):
        """Of a server that must have ended already, though it may not be reaped yet."""
        assert not self.alive(), f"{self} still runs"
        return self.wait_exit()

    def kill(self):
        if self.alive():
            for pid in [self.process.pid, *children_of(self.process.pid)]:
                try:
                    os.kill(pid, signal.SIGKILL)
                except ProcessLookupError:
                    pass
        if self.process:
            self.process.wait()

    def terminate(self, patience=15):
        """Stop as an init system does: SIGTERM, then SIGKILL."""
        self.signal(signal.SIGTERM)
        try:
            self.wait_exit(patience)
        except subprocess.TimeoutExpired:
            self.kill()

    def restart(self):
        self.terminate()
        return self.start()

    def restart_command(self):
        """A command line that does restart() from another process: the CMD for `guard`."""
        return [sys.executable, "-ISc", ASK_FOR_RESTART, self.cluster.control_socket(), self.name]

    def freeze(self):
        self.signal(signal.SIGSTOP)
        tasks = Path(f"/proc/{self.process.pid}/task")
        wait_for(lambda: all(process_state(task.name) in ("T", None) for task in tasks.iterdir()),
                 f"{self} to freeze", every=0.001)

    def thaw(self):
        self.signal(signal.SIGCONT)

    def cut(self, *others):
        """Cut its host off from these members, or else from all, until mend()."""
        self.host.cut(*self._addresses(others))

    def cut_one_way(self, *others):
        """Until mend(), its host cannot call these members, or else any. They can call it."""
        self.host.cut_one_way(*self._addresses(others))

    def close_port(self, *to):
        """Until mend(), its client port refuses these members' hosts, or else all hosts and its
        own. Raft goes on."""
        self.host.close_port(self.port, [m.host for m in to])

    def stall_port(self, *to):
        """Like close_port(), but the port accepts and never answers."""
        self.host.stall_port(self.port, [m.host for m in to])

    @contextlib.contextmanager
    def busy(self):
        """For the block, it takes part in raft and keeps its clients waiting. The end of the block
        also mends the host's other faults."""
        self.stall_port()
        try:
            yield
        finally:
            self.mend()

    def _addresses(self, members):
        return [m.address for m in members or self.cluster.nodes if m.host is not self.host]

    def mend(self):
        self.host.mend()

    def wipe(self):
        self.kill()
        shutil.rmtree(self.data_dir, ignore_errors=True)

    def log(self):
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def log_tail(self, lines):
        return [line[:240] for line in self.log().splitlines()[-lines:]]

    # Its API

    def auth_headers(self):
        return {}

    @property
    def api_port(self):
        return self.port

    def request(self, method, path, body=None, timeout=5, headers=None):
        """Return (status, bytes), as the administrator. A body that is not bytes goes as JSON."""
        if self.cluster.ca:
            connection = http.client.HTTPSConnection(self.address, self.api_port, timeout=timeout,
                                                     context=self.cluster.tls_context)
        else:
            connection = http.client.HTTPConnection(self.address, self.api_port, timeout=timeout)
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        try:
            connection.request(method, path, body,
                               self.auth_headers() if headers is None else headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
        except (OSError, http.client.HTTPException) as error:
            raise ServerError(f"{self}: {method} {path}: {error!r}") from None
        finally:
            connection.close()

    def api(self, method, path, body=None, accept=(200, 204), **options):
        """Return the reply's JSON, or None for an accepted 404. Raise ServerError otherwise."""
        status, reply = self.request(method, path, body, **options)
        if status not in accept:
            raise ServerError(f"{self}: {method} {path}: {status} {reply[:300]!r}")
        return json.loads(reply) if reply and status != 404 else None

    # bowout, on its host

    def configure(self, login=True, **settings):
        """Make the product's section of bowout.conf hold these, and the cluster's login."""
        keys = {key.replace("_", "-"): value for key, value in settings.items()}
        self.host.configure(self.cluster.product, {**(self.cluster.login if login else {}), **keys})

    def bowout_options(self, pid=True):
        """All that names this member where it has no host of its own."""
        options = ["--backend", self.cluster.backend, "--endpoint", self.url,
                   "--state-dir", str(self.state_dir), *self.cluster.credentials]
        return options + (["--pid", str(self.pid)] if pid and self.process else [])

    def start_bowout(self, command, *args, endpoint=None, **popen):
        """Start `bowout COMMAND ARGS` on the member's host, and return its Running. `endpoint`,
        such as a proxy's, adds --backend and --endpoint."""
        words = command.split()
        if not self.cluster.settles:
            popen["env"] = {"BOWOUT_SETTLE": 0, **(popen.get("env") or {})}
        if endpoint:
            words += ["--backend", self.cluster.backend, "--endpoint", endpoint]
        if self.cluster.network:
            return self.host.start_bowout(*words, *args, **popen)
        return Running([*words, *self.bowout_options(pid=command != "run"), *args], **popen)

    def bowout(self, command, *args, timeout=120, **options):
        """Like start_bowout(), but wait and return the Result."""
        return self.start_bowout(command, *args, **options).wait(timeout)


class Cluster:
    """`size` servers, n1 and up, each on a Host of its own. A context manager.

    `args` and `config` go to every member. `tls` demands client certificates, `auth` turns on
    passwords or ACLs. `fast=False` keeps the server's default timers and autopilot settings.
    The first members go on `hosts`, if given. Outside a Network, all share this machine instead.
    """
    backend = None
    settles = False  # True leaves a changed member its default 30 s, which few tests can afford
    needs_login = False  # even without `auth`
    member_class = Member
    slot_key = "bowout/slot"

    def __init__(self, kind=None, size=3, *, args=(), config=None, tls=False, auth=False,
                 fast=True, hosts=()):
        self.kind, self.size = kind or self.backend, size
        self.program = os.path.realpath(server_program(self.kind))  # `vault` may lead to `bao`
        self.product = "openbao" if self.program.endswith("/bao") else self.backend
        self.args, self.config, self.auth, self.fast = list(args), config or {}, auth, fast
        self.network, self._given_hosts, self._own_hosts = Network.current, list(hosts), []
        self.subnet = None if self.network else Subnet()
        self.unused_address = self.network.address if self.network else self.subnet.host(254)
        self.dir = Path(tempfile.mkdtemp(prefix="bowout-lab.", dir=_scratch_folder()))
        self.ca, self.login = None, {}
        self._control, self._control_lock = None, threading.Lock()
        if tls:
            self.ca = CA(self.dir / "pki")
            self.client = self.ca.issue("client", usage="clientAuth")
            self.tls_context = self.ca.client_context(self.client)
        self.nodes = []
        for _ in range(size):
            self.new_member()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def __iter__(self):
        return iter(self.servers)

    def __getitem__(self, key):
        """A member by position or by name."""
        return {m.name: m for m in self.nodes}[key] if isinstance(key, str) else self.nodes[key]

    @property
    def servers(self):
        return [m for m in self.nodes if m.is_server]

    @property
    def hosts(self):
        return [m.host for m in self.nodes]

    @property
    def credentials(self):
        """As options: a client certificate and the administrator's login."""
        files = {"cacert": self.ca.cert, **self.client._asdict()} if self.ca else {}
        return [word for key, value in {**files, **self.login}.items()
                for word in (f"--{key}", value)]

    def set_login(self, login):
        """What bowout cannot discover, and so finds in bowout.conf on every host."""
        self.login = login
        for member in self.nodes if self.network else []:
            member.configure()

    def _new_host(self):
        if not self.network:
            return Loopback(self.subnet.host(len(self.nodes) + 1))
        if self._given_hosts:
            return self._given_hosts.pop(0)
        self._own_hosts.append(Host())
        return self._own_hosts[-1]

    def new_member(self, name=None, host=None):
        """A member with a host and a folder, neither started nor known to the others."""
        member = self.member_class(self, name or f"n{len(self.nodes) + 1}",
                                   host or self._new_host())
        self.nodes.append(member)
        if self.login and self.network:
            member.configure()
        return member

    def dead_url(self):
        """An address of ours where nothing listens."""
        return f"http://{self.unused_address}:{self.member_class.port}"

    def secret_file(self, name, text):
        path = self.dir / name
        path.touch(0o600)
        path.write_text(text + "\n")
        return str(path)

    def start(self):
        """Start whatever is not running, and wait until all are caught-up voters."""
        for member in self.nodes:
            if not member.alive():
                member.start()
        if self.auth:
            self.enable_auth()
        return self.wait_healthy()

    def enable_auth(self):
        """Whatever the backend must do through its API to turn `auth` on."""

    def close(self):
        for member in self.nodes:
            member.kill()
        if self._control:
            self._control.shutdown()
            self._control.server_close()
            self._control = None
        shutil.rmtree(self.dir, ignore_errors=True)
        for each in self._own_hosts if self.network else [self.subnet]:
            each.close()

    def control_socket(self):
        cluster, path = self, str(self.dir / "control")

        class Restart(socketserver.StreamRequestHandler):
            def handle(self):
                cluster[self.rfile.readline().decode().strip()].restart()
                try:
                    self.wfile.write(b"ok")
                except BrokenPipeError:
                    pass  # the test has killed the command that asked

        with self._control_lock:
            if not self._control:
                self._control = socketserver.ThreadingUnixStreamServer(path, Restart)
                threading.Thread(target=self._control.serve_forever, args=(0.05,),
                                 daemon=True).start()
        return path

    # Asking the cluster. Each of these waits out an election.

    def up(self):
        """The servers that run and are not frozen."""
        return [m for m in self.servers if m.alive() and not m.frozen()]

    def ask(self, question, timeout=60):
        """Return question(member) from the first running server that can answer."""
        def attempt():
            failure = ServerError("no server is running")
            for member in self.up():
                try:
                    return [question(member)]
                except ServerError as error:
                    failure = error
            raise failure
        return wait_for(attempt, f"an answer from {self.kind}", timeout)[0]

    def leader(self, among=None, timeout=60):
        """The member that all of `among` (by default, all that are up) name as their leader."""
        def agreed():
            names = {m.name: m.leader_name() for m in among or self.up()}
            leaders = [m for m in self.up() if set(names.values()) == {m.name}]
            if not leaders:
                raise ServerError(f"they name {names}")
            return leaders[0]
        return wait_for(agreed, "an agreed leader", timeout)

    def followers(self):
        leader = self.leader()
        return [m for m in self.up() if m is not leader]

    def others(self, *members):
        return [m for m in self.servers if m not in members]

    def can_transfer(self):
        """Can its leader be told to hand over?"""
        return True

    def hands_over(self):
        """Does a careful stop of its leader cost no election?"""
        return self.can_transfer()

    def make_leader(self, member):
        """Only where can_transfer()."""
        def led():
            leader = self.leader()
            if leader is not member:
                leader.transfer_to(member)
            return leader is member
        wait_for(led, f"{member} to lead")

    def members(self):
        """The membership, as a list of (id, name, voter)."""
        return sorted(self.ask(lambda m: m.members()), key=lambda peer: peer.name)

    def voters(self):
        return [peer.name for peer in self.members() if peer.voter]

    def put(self, key, value):
        self.ask(lambda m: m.put(key, value))

    def get(self, key):
        return self.ask(lambda m: m.get(key))

    def keys(self, prefix):
        return self.ask(lambda m: m.keys(prefix))

    def slot_text(self):
        return self.get(self.slot_key)

    def slot(self):
        """The slot's record, or None if it is free."""
        text = self.slot_text()
        return None if text is None else json.loads(text)

    def write_slot(self, value):
        self.put(self.slot_key, value if isinstance(value, (str, bytes)) else json.dumps(value))

    def clear_slot(self):
        self.ask(lambda m: m.delete(self.slot_key))

    def clear_records(self):
        """The slot, the history, and who is protected."""
        for key in self.keys(self.slot_key):
            self.ask(lambda m: m.delete(key))

    def wait_healthy(self, members=None, timeout=90):
        """Wait until `members` (by default, all that are up) vote and serve a new write."""
        members = members or self.up()

        def healthy():
            for member in members:
                assert member.alive(), f"{member} has exited:\n{member.log()[-2000:]}"
            if not all(m.joined() for m in members):
                return False
            leader = self.leader(members, timeout)
            voters = {peer.name for peer in leader.members() if peer.voter}
            if not voters >= {m.name for m in members}:
                raise ServerError(f"the voters are {voters}")
            in_parallel(lambda m: m.put("lab/ready", os.urandom(4).hex()), members)
            return True
        wait_for(healthy, f"{members} to be healthy", timeout)
        return self.wait_applied(members, timeout)

    def wait_applied(self, members=None, timeout=90):
        """Wait until `members` (by default, all that are up) have applied every write so far.

        A follower checks credentials against its own copy, which trails the leader's reply. One
        that is just back may forward writes for ten seconds before the leader sends it anything."""
        members, mark = members or self.up(), os.urandom(4).hex()
        wait_for(lambda: members[0].put("lab/applied", mark) or True, "a write", timeout)
        wait_for(lambda: all(m.get_local("lab/applied") == mark for m in members),
                 f"{members} to apply a write", timeout, every=0.02)
        return self

    def heal(self):
        """For the next test: bring every member back, put bowout.conf back, and remove bowout's
        records and state."""
        for member in self.nodes:
            if member.frozen():
                member.thaw()
            elif not member.alive():
                member.start()
            shutil.rmtree(member.state_dir, ignore_errors=True)
            if self.network:
                member.configure()
        self.wait_healthy()
        self.clear_records()
        return self


def _scratch_folder():
    return "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def as_bytes(value):
    return value if isinstance(value, bytes) else value.encode()
