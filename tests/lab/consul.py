"""Consul servers and client agents."""
import uuid
from urllib.parse import quote

from .cluster import as_bytes
from .hashicorp import AgentCluster, AgentMember, merged
from .programs import server_version
from .waiting import ServerError, wait_for

SERF_STATUS = {0: "none", 1: "alive", 2: "leaving", 3: "left", 4: "failed"}
TRANSFER_PATH, TRANSFER_SINCE = "/v1/operator/raft/transfer-leader", (1, 15)

FAST = {"performance": {"raft_multiplier": 1, "leave_drain_time": "200ms"}}
FAST_SERVER = {"autopilot": {"cleanup_dead_servers": False, "server_stabilization_time": "1s",
                             "last_contact_threshold": "1s"}}


class ConsulMember(AgentMember):
    port, rpc_port, serf_port = 18500, 18300, 18301
    token_header = "X-Consul-Token"

    def __init__(self, cluster, name, host):
        super().__init__(cluster, name, host)
        self.id = str(uuid.uuid4())

    def certificate_names(self):
        return [self.address, "server.dc1.consul"]

    def settings(self):
        cluster = self.cluster
        settings = {
            "node_name": self.name, "node_id": self.id, "data_dir": str(self.data_dir),
            "server": self.is_server, "bind_addr": self.address, "client_addr": self.address,
            "ports": {"http": self.port, "server": self.rpc_port, "serf_lan": self.serf_port,
                      "serf_wan": -1, "dns": -1, "grpc": -1},
            "retry_join": self.join_addresses(), "retry_interval": "200ms",
            "disable_update_check": True, "disable_coordinates": True,
            "limits": {"http_max_conns_per_client": 10000},
        }
        if self in cluster.nodes[:cluster.size]:
            settings["bootstrap_expect"] = cluster.size
        if cluster.fast:
            settings = merged(settings, FAST, FAST_SERVER if self.is_server else {})
        if cluster.ca:
            settings = merged(settings, {
                "ports": {"http": -1, "https": self.port}, "ca_file": cluster.ca.cert,
                "cert_file": self.identity.cert, "key_file": self.identity.key,
                "verify_incoming": True, "verify_outgoing": True})
        if cluster.auth:
            settings["acl"] = {"enabled": True, "default_policy": "deny",
                               "tokens": {"master": cluster.token, "agent": cluster.token}}
        return settings

    def command(self):
        return [self.cluster.program, "agent", f"-config-file={self.write_config()}",
                *self.cluster.args, *self.args]

    def raft_stats(self, timeout=5):
        return self.api("GET", "/v1/agent/self", timeout=timeout)["Stats"]["raft"]

    def gossip(self):
        """{name: "alive", "left" or "failed"}, as this agent sees it."""
        return {m["Name"]: SERF_STATUS[m["Status"]] for m in self.api("GET", "/v1/agent/members")}

    def transfer_to(self, member):
        self.api("POST", f"{TRANSFER_PATH}?id={member.id}")

    def put(self, key, value, timeout=5):
        if not self.api("PUT", f"/v1/kv/{quote(key)}", as_bytes(value), timeout=timeout):
            raise ServerError(f"{self} did not write {key}")

    def get(self, key, mode="consistent"):
        status, value = self.request("GET", f"/v1/kv/{quote(key)}?{mode}&raw")
        if status not in (200, 404):
            raise ServerError(f"{self}: reading {key}: {status} {value!r}")
        return value.decode(errors="surrogateescape") if status == 200 else None

    def get_local(self, key):
        return self.get(key, "stale")

    def delete(self, key):
        self.api("DELETE", f"/v1/kv/{quote(key)}")

    def keys(self, prefix):
        path = f"/v1/kv/{quote(prefix)}?consistent&keys"
        return set(self.api("GET", path, accept=(200, 404), timeout=30) or [])


class ConsulCluster(AgentCluster):
    backend = "consul"
    member_class = ConsulMember

    def can_transfer(self):
        return server_version(self.kind) >= TRANSFER_SINCE

    def wait_healthy(self, members=None, timeout=90):
        """Before 1.11 a server starts in a legacy mode, in which it refuses calls on ACLs."""
        super().wait_healthy(members, timeout)
        for member in (members or self.up()) if self.auth else []:
            wait_for(lambda: member.api("GET", "/v1/acl/policies"),
                     f"{member} to leave the legacy mode of its ACLs", timeout)
        return self

    def add_client(self, config=None, start=True):
        """A client agent; if started, the servers see it as alive."""
        client = self.new_member(f"c{len(self.nodes) - len(self.servers) + 1}")
        client.is_server, client.config = False, config or {}
        if start:
            client.start()
            wait_for(lambda: client.leader_name() and
                     all(m.gossip().get(client.name) == "alive" for m in self.up()),
                     f"{client} to join")
            # A first sync that came after a leave would put the node back in the catalog.
            wait_for(lambda: "Synced node info" in client.log(), f"{client} to register")
        return client

    def add_token(self, name, rules):
        """Return the path of a file with a new token that has just these rules."""
        leader = self.leader()
        leader.api("PUT", "/v1/acl/policy", {"Name": name, "Rules": rules})
        token = leader.api("PUT", "/v1/acl/token", {"Policies": [{"Name": name}]})
        self.wait_applied()
        return self.secret_file(f"{name}.token", token["SecretID"])
