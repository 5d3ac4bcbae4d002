"""Fleets with machines that do not vote: Consul and Nomad client agents, and what runs on them."""
import collections
import contextlib
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fleet import Fleet, FleetMember
from lab import ServerError, wait_for
from lab.consul import ConsulMember
from lab.hashicorp import merged
from lab.nomad import NomadMember

DNS_PORT, WEB_PORT = 18600, 18080
WEB = ["[Unit]", "After=network.target", "[Install]", "WantedBy=multi-user.target", "[Service]",
       "ExecStartPre=sleep 3",  # so that the agent is up well before its service is
       f"ExecStart=python3 -ISc \"import socket; s = socket.create_server(('', {WEB_PORT})); "
       "[s.accept()[0].close() for _ in iter(int, 1)]\""]
TASK = ["/bin/sleep", "4242d"]
LOCAL_FINGERPRINTS = "arch,cpu,host,memory,network,nomad,signal,storage"


class ConsulClient(ConsulMember):
    is_server = False

    def joined(self, timeout=5):
        return bool(self.api("GET", "/v1/status/leader", timeout=timeout))

    def add_web_service(self):
        """A unit, and its registration with a check."""
        self.machine.add_unit("web.service", *WEB)
        self.machine.systemctl("enable", "--now", "--no-block", "web.service")
        self.api("PUT", "/v1/agent/service/register", {
            "Name": "web", "Port": WEB_PORT,
            "Check": {"TCP": f"{self.address}:{WEB_PORT}", "Interval": "1s"}})


class NomadClient(NomadMember):
    is_server = False

    def settings(self):
        """By default a client also calls the clouds' metadata addresses, and Docker's socket."""
        return merged(super().settings(), {"server": None, "client": {
            "enabled": True, "network_interface": "eth0", "cpu_total_compute": 1000,
            "servers": [f"{member.address}:{member.rpc_port}" for member in self.cluster],
            "options": {"fingerprint.allowlist": LOCAL_FINGERPRINTS,
                        "driver.allowlist": "raw_exec"}},
            "plugin": [{"raw_exec": [{"config": [{"enabled": True}]}]}]})

    def node(self, timeout=5):
        """As the servers list it, or {}."""
        nodes = self.api("GET", "/v1/nodes", timeout=timeout)
        return next((node for node in nodes if node["Name"] == self.name), {})

    def joined(self, timeout=5):
        return self.node(timeout).get("Status") == "ready"

    def tasks(self):
        """How many processes of the job its machine has, by the kernel's word."""
        def read(path):
            try:
                return Path(path).read_text()
            except OSError:  # the unit or the process has ended
                return ""
        pids = read(self.machine.cgroup / "payload/system.slice/nomad.service/cgroup.procs").split()
        return sum(read(f"/proc/{pid}/cmdline").split("\0")[:-1] == TASK for pid in pids)


class AgentUnit(FleetMember):
    def write_unit(self, *lines):
        super().write_unit(*["User=root"] * isinstance(self, NomadClient), *lines)


class Site(Fleet):
    """The servers of Consul or Nomad, and `clients` client agents, each on a machine."""

    def __init__(self, make_cluster, boot, kind, clients, **options):
        def with_clients(*args, **options):
            cluster = make_cluster(*args, **options)
            cluster.member_class = {"consul": ConsulClient, "nomad": NomadClient}[kind]
            self.clients = [cluster.new_member(f"c{number + 1}") for number in range(clients)]
            return cluster
        super().__init__(with_clients, boot, [kind], handling=AgentUnit, **options)
        self.server_machines, self.client_machines = self[:-clients], self[-clients:]

    def wait_back(self):
        super().wait_back()
        wait_for(lambda: all(client.joined() for client in self.clients), "the clients to join")

    def run_job(self, count):
        task = {"Name": "task", "Driver": "raw_exec", "Resources": {"CPU": 20, "MemoryMB": 20},
                "Config": {"command": TASK[0], "args": TASK[1:]}, "LogConfig": {"Disabled": True}}
        healthy = {"MaxParallel": 1, "HealthCheck": "task_states", "MinHealthyTime": 10**9}
        self.cluster.leader().api("PUT", "/v1/jobs", {"Job": {"ID": "job", "TaskGroups": [
            {"Name": "group", "Count": count, "Tasks": [task], "Update": healthy,
             "Migrate": healthy}]}})
        wait_for(lambda: self.cluster.leader().api("GET", "/v1/job/job")["Stable"], "a stable job")

    def tasks(self):
        return sum(client.tasks() for client in self.clients)


class Resolver:
    """Keeps to one of Consul's servers until that fails to answer. So it never asks one that has
    just started, which by default answers from a catalog that it has yet to load."""

    def __init__(self, servers):
        self.servers = collections.deque(servers)

    def count(self, name):
        """Of the name's addresses."""
        labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
        question = struct.pack("!6H", 1, 0, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, 1, 1)
        for _ in range(len(self.servers)):
            with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as udp:
                udp.settimeout(2)
                udp.connect((self.servers[0].address, DNS_PORT))
                udp.send(question)
                _, flags, _, answers = struct.unpack_from("!4H", udp.recv(4096))
                if flags & 0xf in (0, 3):  # an answer, or that there is no such name
                    return answers
            self.servers.rotate()
        raise ServerError(f"no server resolves {name}")


@contextlib.contextmanager
def sampling(measure, every=0.1):
    """Gives a list that gets each value of measure(), or its ServerError, during the block."""
    samples, done = [], threading.Event()

    def keep_sampling():
        while not done.wait(every):
            try:
                samples.append(measure())
            except ServerError as error:
                samples.append(error)

    with ThreadPoolExecutor(1) as pool:
        sampler = pool.submit(keep_sampling)
        try:
            yield samples
        finally:
            done.set()
        sampler.result()
