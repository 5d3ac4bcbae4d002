"""What Consul and Nomad share: a JSON configuration file, tokens, raft and autopilot."""
import json
import uuid

from .cluster import Cluster, Member, Peer
from .waiting import ServerError, wait_for


def merged(base, *layers):
    """Merge nested dictionaries; a value of None takes the key away."""
    result = dict(base)
    for layer in layers:
        for key, value in layer.items():
            if value is None:
                result.pop(key, None)
            elif isinstance(value, dict):
                result[key] = merged(result.get(key, {}), value)
            else:
                result[key] = value
    return result


class AgentMember(Member):
    """`config` is merged into the agent's JSON configuration."""
    token_header = None
    rpc_port, serf_port = None, None

    def __init__(self, cluster, name, host):
        super().__init__(cluster, name, host)
        self.config_file = self.dir / "config.json"

    def write_config(self):
        settings = merged(self.settings(), self.cluster.config, self.config)
        self.config_file.write_text(json.dumps(settings, indent=2))
        return str(self.config_file)

    def join_addresses(self):
        founders = self.cluster.nodes[:self.cluster.size]
        return [f"{m.address}:{m.serf_port}" for m in founders if m is not self]

    def auth_headers(self):
        return {self.token_header: self.cluster.token} if self.cluster.auth else {}

    def term(self):
        return int(self.raft_stats()["term"])

    def leader_name(self):
        address = self.api("GET", "/v1/status/leader")
        return {f"{m.address}:{m.rpc_port}": m.name for m in self.cluster.servers}.get(address)

    def joined(self, timeout=5):
        return self.raft_stats(timeout)["last_contact"] != "never"

    def members(self):
        servers = self.api("GET", "/v1/operator/raft/configuration")["Servers"]
        names = {f"{m.address}:{m.rpc_port}": m.name for m in self.cluster.servers}
        return [Peer(s["ID"], names.get(s["Address"], s["Node"]), s["Voter"]) for s in servers]

    def autopilot(self):
        return self.api("GET", "/v1/operator/autopilot/health", accept=(200, 429))


class AgentCluster(Cluster):
    """With `auth`, ACLs deny by default and `token` is a management token."""

    def __init__(self, *args, **options):
        self.token = str(uuid.uuid4())
        super().__init__(*args, **options)
        if self.auth:
            self.set_login({"token-file": self.secret_file("token", self.token)})

    def add_member(self, config=None):
        """Start one more server and return it at once: autopilot promotes it in its own time."""
        member = self.new_member()
        member.config = config or {}
        return member.start()

    def wait_autopilot(self, timeout=90):
        """Wait until autopilot, which lags, also calls every running server a healthy voter."""
        def agrees():
            servers = self.leader().autopilot()["Servers"] or []
            good = {s["Address"] for s in servers if s["Healthy"] and s["Voter"]}
            if not good >= {f"{m.address}:{m.rpc_port}" for m in self.up()}:
                raise ServerError(f"autopilot says {servers}")
            return True
        wait_for(agrees, "autopilot to report health", timeout)
        return self

    def term(self):
        return self.leader().term()
