"""Nomad servers. Never clients: those probe the host and cloud metadata services."""
import json
from urllib.parse import quote

from .hashicorp import AgentCluster, AgentMember, merged
from .programs import server_version
from .waiting import wait_for

FAST = {"autopilot": {"cleanup_dead_servers": False, "server_stabilization_time": "1s",
                      "last_contact_threshold": "1s"}}

# All that a stop needs but the hand-over, which takes a management token.
CLIENT_RULES = """
agent { policy = "read" }
node { policy = "read" }
operator { policy = "read" }
namespace "default" {
  variables {
    path "bowout/slot*" { capabilities = ["read", "write", "destroy"] }
  }
}
"""


class NomadMember(AgentMember):
    """Nomad itself calls this member NAME.global. A value is the variable's only item."""
    port, rpc_port, serf_port = 14646, 14647, 14648
    token_header = "X-Nomad-Token"
    item = "value"

    def certificate_names(self):
        return [self.address, "server.global.nomad"]

    def settings(self):
        cluster = self.cluster
        settings = {
            "name": self.name, "data_dir": str(self.data_dir), "bind_addr": self.address,
            "advertise": {"http": self.address, "rpc": self.address, "serf": self.address},
            "ports": {"http": self.port, "rpc": self.rpc_port, "serf": self.serf_port},
            "server": {"enabled": True, "num_schedulers": 1},
            "consul": {"address": f"{cluster.unused_address}:18500", "auto_advertise": False,
                       "server_auto_join": False, "client_auto_join": False},
            "disable_update_check": True,
            "limits": {"http_max_conns_per_client": 0, "rpc_max_conns_per_client": 0},
        }
        if self.join_addresses():
            settings["server"]["server_join"] = {"retry_join": self.join_addresses(),
                                                 "retry_interval": "200ms"}
        if self in cluster.nodes[:cluster.size]:
            settings["server"]["bootstrap_expect"] = cluster.size
        if cluster.fast:
            settings = merged(settings, FAST)
        if cluster.ca:
            settings["tls"] = {"http": True, "rpc": True, "verify_https_client": True,
                               "ca_file": cluster.ca.cert, "cert_file": self.identity.cert,
                               "key_file": self.identity.key}
        if cluster.auth:
            settings["acl"] = {"enabled": True}
        return settings

    def command(self):
        return [self.cluster.program, "agent", f"-config={self.write_config()}",
                *self.cluster.args, *self.args]

    @property
    def id(self):
        return (self.data_dir / "server/node-id").read_text().strip()

    def raft_stats(self, timeout=5):
        return self.api("GET", "/v1/agent/self", timeout=timeout)["stats"]["raft"]

    def gossip(self):
        """{name: "alive", "left" or "failed"}, as this agent sees it."""
        return {m["Name"].removesuffix(".global"): m["Status"]
                for m in self.api("GET", "/v1/agent/members")["Members"]}

    def transfer_to(self, member):
        self.api("PUT", f"/v1/operator/raft/transfer-leadership?id={member.id}")

    def put(self, key, value, timeout=5):
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        item = "slot" if key.startswith(self.cluster.slot_key) else self.item
        self.api("PUT", f"/v1/var/{quote(key)}", {"Items": {item: text}}, timeout=timeout)

    def get(self, key, query=""):
        variable = self.api("GET", f"/v1/var/{quote(key)}{query}", accept=(200, 404))
        if variable is None:
            return None
        items = variable["Items"]
        return next(iter(items.values())) if len(items) == 1 else json.dumps(items)

    def get_local(self, key):
        return self.get(key, "?stale")

    def delete(self, key):
        self.api("DELETE", f"/v1/var/{quote(key)}")

    def keys(self, prefix):
        return {v["Path"] for v in self.api("GET", f"/v1/vars?prefix={quote(prefix)}", timeout=30)}


class NomadCluster(AgentCluster):
    backend = "nomad"
    member_class = NomadMember

    def can_transfer(self):
        return server_version(self.kind) >= (1, 7)

    def enable_auth(self):
        def bootstrapped():
            status, reply = self[0].request("POST", "/v1/acl/bootstrap",
                                            {"BootstrapSecret": self.token}, headers={})
            return status == 200 or b"already done" in reply
        wait_for(bootstrapped, "the ACL bootstrap")

    def add_token(self, name, rules):
        """Return the path of a file with a new client token that has just these rules."""
        leader = self.leader()
        leader.api("POST", f"/v1/acl/policy/{name}", {"Name": name, "Rules": rules})
        token = leader.api("POST", "/v1/acl/token", {"Type": "client", "Policies": [name]})
        self.wait_applied()
        return self.secret_file(f"{name}.token", token["SecretID"])
