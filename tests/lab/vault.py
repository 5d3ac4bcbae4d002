"""Vault servers with raft storage, and the server that holds the key of their transit seal."""
import contextlib
import json
import os
import socket
import time
import uuid
from pathlib import Path
from urllib.parse import quote

from .cluster import Cluster, Member, Peer
from .hashicorp import merged
from .programs import clean_env, spawn
from .waiting import ServerError, wait_for

MOUNT = "bowout"  # the keys of the tests themselves are in "lab"
FAST = {"storage": {"raft": {"performance_multiplier": 1, "autopilot_update_interval": "500ms",
                             "autopilot_reconcile_interval": "500ms"}}}
# Its cloud libraries would otherwise look for a metadata service.
OFFLINE = {"CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true",
           "OPTOUT_LICENSE_REPORTING": "true"}

RULES = {
    f"{MOUNT}/data/*": ["create", "read", "update"],
    "sys/storage/raft/configuration": ["read"],
    "sys/ha-status": ["read"],
    "sys/storage/raft/autopilot/state": ["read"],
    "sys/storage/raft/remove-peer": ["update"],
    "sys/step-down": ["update", "sudo"],
    "sys/storage/raft/snapshot": ["read"],
}


def as_hcl(settings, labelled=("listener", "storage", "seal")):
    def item(key, value):
        if isinstance(value, list):
            return "".join(item(key, each) for each in value)
        if not isinstance(value, dict):
            return f"{key} = {json.dumps(value)}\n"
        if key in labelled:
            return "".join(item(f'{key} "{label}"', body) for label, body in value.items())
        return f"{key} {{\n{as_hcl(value, ())}}}\n"
    return "".join(item(*pair) for pair in settings.items())


def paste(member, finding):
    """The fix that `check` gave, into root's shell on the member's host."""
    folder = Path(member.cluster.program).parent
    tokens = dict.fromkeys(["VAULT_TOKEN", "BAO_TOKEN"], member.cluster.token)
    member.host.sh(finding["fix"], env={**tokens, "HOME": member.dir,
                                        "PATH": f"{folder}:/usr/bin:/bin"})


def _path(kind, key):
    mount, _, rest = key.partition("/")
    return (f"/v1/{MOUNT}/{kind}/{quote(rest)}" if mount == MOUNT
            else f"/v1/lab/{kind}/{quote(key)}")


class Transit:
    """A Vault in development mode, on our own side of the network."""
    token = "transit-token"
    request, api = Member.request, Member.api

    def __init__(self, program, folder, address):
        with socket.create_server((address, 0)) as free:
            self.address, self.api_port = free.getsockname()
        self.url, self.cluster, self.ca = f"http://{address}:{self.api_port}", self, None
        with open(folder / "transit.log", "ab") as log:
            self.process = spawn([program, "server", "-dev", "-dev-no-store-token",
                                  f"-dev-root-token-id={self.token}",
                                  f"-dev-listen-address={address}:{self.api_port}"],
                                 stdout=log, stderr=log, env={**clean_env(), **OFFLINE})

    def auth_headers(self):
        return {"X-Vault-Token": self.token}

    def set_up(self):
        wait_for(lambda: self.api("POST", "/v1/sys/mounts/transit", {"type": "transit"}) or True,
                 "the transit server to serve")
        self.api("POST", "/v1/transit/keys/unseal", {})

    def close(self):
        self.process.kill()
        self.process.wait()


class VaultMember(Member):
    """`config` is merged into its HCL, where a dictionary is a block and a list is several."""
    port, rpc_port = 18200, 18201

    def __init__(self, cluster, name, host):
        super().__init__(cluster, name, host)
        self.id, self.config_file, self.env = name, self.dir / "vault.hcl", dict(OFFLINE)

    def settings(self):
        cluster = self.cluster
        listener = {"address": f"{self.address}:{self.port}", "tls_disable": True}
        join = {}
        if cluster.ca:
            listener.update(tls_disable=False, tls_cert_file=self.identity.cert,
                            tls_key_file=self.identity.key, tls_client_ca_file=cluster.ca.cert,
                            tls_require_and_verify_client_cert=True)
            join = {"leader_ca_cert_file": cluster.ca.cert,
                    "leader_client_cert_file": self.identity.cert,
                    "leader_client_key_file": self.identity.key}
        raft = {"path": str(self.data_dir), "node_id": self.id,
                "retry_join": [{"leader_api_addr": m.url, **join}
                               for m in cluster.nodes[:cluster.size] if m is not self]}
        settings = {"disable_mlock": True, "api_addr": self.url,
                    "cluster_addr": f"https://{self.address}:{self.rpc_port}",
                    "listener": {"tcp": listener}, "storage": {"raft": raft}}
        if cluster.transit:
            settings["seal"] = {"transit": {
                "address": cluster.transit.url, "token": cluster.transit.token,
                "key_name": "unseal", "mount_path": "transit/", "disable_renewal": "true"}}
        return merged(settings, FAST) if cluster.fast else settings

    def listen_on(self, port, identity=None, authority=None):
        """The `config` that moves its API, and with an identity puts it under TLS."""
        listener = {"address": f"{self.address}:{port}",
                    "cluster_address": f"{self.address}:{self.rpc_port}"}
        if identity:
            listener.update(tls_disable=False, tls_cert_file=identity.cert,
                            tls_key_file=identity.key, tls_client_ca_file=authority.cert)
        return {"api_addr": f"{'https' if identity else 'http'}://{self.address}:{port}",
                "listener": {"tcp": listener}}

    def write_config(self):
        self.config_file.write_text(as_hcl(merged(self.settings(), self.cluster.config,
                                                  self.config)))
        return str(self.config_file)

    def command(self):
        self.data_dir.mkdir(exist_ok=True)
        return [self.cluster.program, "server", f"-config={self.write_config()}",
                *self.cluster.args, *self.args]

    def auth_headers(self):
        return {"X-Vault-Token": self.cluster.token}

    def sealed(self):
        return self.api("GET", "/v1/sys/seal-status")["sealed"]

    def unseal(self):
        """As the person with the key does, once it listens."""
        wait_for(lambda: not self.api("PUT", "/v1/sys/unseal", {"key": self.cluster.key},
                                      timeout=30)["sealed"], f"{self} to be unsealed")
        return self

    def standing(self, timeout=5):
        return self.api("GET", "/v1/sys/leader", timeout=timeout)

    def leader_name(self):
        address = self.standing().get("leader_cluster_address")
        return {f"https://{m.address}:{m.rpc_port}": m.name for m in self.cluster}.get(address)

    def has_no_leader(self):
        """A standby goes on naming the last active node, but can pass no call on to it."""
        return self.request("GET", "/v1/sys/ha-status")[0] in (307, 500, 503)

    def joined(self, timeout=5):
        """Is it unsealed, and does its log reach what its peers had applied when we asked?"""
        applied, deadline = 0, time.monotonic() + min(timeout, 0.5)
        self.standing(timeout)
        for peer in self.cluster.others(self):
            with contextlib.suppress(ServerError):
                applied = max(applied, peer.standing(0.3).get("raft_applied_index", 0))
        while (own := self.standing(timeout)).get("raft_committed_index", 0) < applied:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return bool(own.get("leader_address"))

    def members(self):
        servers = self.api("GET", "/v1/sys/storage/raft/configuration")["data"]["config"]["servers"]
        names = {f"{m.address}:{m.rpc_port}": m.name for m in self.cluster}
        return [Peer(s["node_id"], names.get(s["address"], s["node_id"]), s["voter"])
                for s in servers]

    def put(self, key, value, timeout=5):
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        self.api("POST", _path("data", key), {"data": {"value": text}}, timeout=timeout)

    def get(self, key):
        secret = self.api("GET", _path("data", key), accept=(200, 404))
        return secret and secret["data"]["data"].get("value")

    def delete(self, key):
        self.api("DELETE", _path("metadata", key))

    def keys(self, prefix):
        """Of one folder. bowout deletes a key by leaving it with no value."""
        folder = prefix[:prefix.rfind("/") + 1]
        listed = self.api("LIST", _path("metadata", folder), accept=(200, 404), timeout=30)
        keys = {folder + name for name in listed["data"]["keys"]} if listed else set()
        return {key for key in keys if key.startswith(prefix)
                and (not key.startswith(f"{MOUNT}/") or self.get(key) is not None)}


class VaultCluster(Cluster):
    """`seal` is "transit" or "shamir". With the second, a test unseals what it restarts, with
    `key`. `token` is the root token. Vault has no mode without access control, so bowout always
    logs in: by AppRole, with no right beyond RULES. `prepared=False` leaves that role, its policy,
    the mount and the login out."""
    backend = "vault"
    needs_login = True
    member_class = VaultMember

    def __init__(self, *args, seal="transit", prepared=True, **options):
        self.token, self.key, self.transit, self.prepared = "", None, None, prepared
        super().__init__(*args, **options)
        if seal == "transit":
            self.transit = Transit(self.program, self.dir, self.unused_address)
        self._role = str(uuid.uuid4()), str(uuid.uuid4())
        if prepared:
            self.set_login({"role-id": self._role[0],
                            "secret-id-file": self.secret_file("secret-id", self._role[1])})

    # OpenBao's standbys answer from a copy of their own, which may be behind.
    def keys(self, prefix):
        return self.ask(lambda member: self._current(member).keys(prefix))

    def get(self, key):
        return self.ask(lambda member: self._current(member).get(key))

    def _current(self, member):
        if self.product == "openbao" and not member.standing().get("is_self"):
            raise ServerError(f"{member} is not the active node")
        return member

    def close(self):
        if self.transit:
            self.transit.close()
        super().close()

    def can_transfer(self):
        return False

    def hands_over(self):
        return True

    def admin(self, method, path, body=None):
        return self.ask(lambda m: m.api(method, f"/v1/{path}", body))

    def add_policy(self, name, rules):
        text = "".join(f'path "{path}" {{ capabilities = {json.dumps(rights)} }}\n'
                       for path, rights in rules.items())
        self.admin("PUT", f"sys/policies/acl/{name}", {"policy": text})

    def add_role(self, name, role_id, secret_id, **settings):
        self.admin("POST", f"auth/approle/role/{name}", {
            "role_id": role_id, "token_policies": ["bowout"], "token_type": "batch",
            "token_no_default_policy": True, **settings})
        self.admin("POST", f"auth/approle/role/{name}/custom-secret-id", {"secret_id": secret_id})

    def add_token(self, name, rules, **settings):
        """Return the path of a file with a new token that has just these rules."""
        self.add_policy(name, rules)
        token = self.admin("POST", "auth/token/create",
                           {"policies": [name], "no_default_policy": True, **settings})
        return self.secret_file(f"{name}.token", token["auth"]["client_token"])

    def _found(self):
        first, kind = self[0], "recovery" if self.transit else "secret"
        if self.transit:
            self.transit.set_up()
        if not first.alive():
            first.start()
        wait_for(first.listening, f"{first} to listen")
        made = first.api("PUT", "/v1/sys/init", {f"{kind}_shares": 1, f"{kind}_threshold": 1},
                         timeout=90)
        self.token, self.key = made["root_token"], (made["keys"] or [None])[0]
        if self.key:
            first.unseal()
        self.admin("POST", "sys/storage/raft/autopilot/configuration",
                   {"server_stabilization_time": "1s"})
        for mount in ["lab", MOUNT] if self.prepared else ["lab"]:
            self.admin("POST", f"sys/mounts/{mount}", {"type": "kv", "options": {"version": "2"}})
        if self.prepared:
            self.add_policy("bowout", RULES)
            self.admin("POST", "sys/auth/approle", {"type": "approle"})
            self.add_role("bowout", *self._role)

    def start(self):
        if not self.token:
            self._found()
        for member in self.nodes:
            if not member.alive():
                member.start()
        return self.unseal().wait_healthy()

    def unseal(self):
        for member in self.up() if self.key else []:
            member.unseal()
        return self

    def heal(self):
        for member in self.nodes:
            if member.frozen():
                member.thaw()
        self.start()
        return super().heal()

    def remove_member(self, member):
        self.admin("POST", "sys/storage/raft/remove-peer", {"server_id": member.id})

    def add_member(self, config=None):
        """Start one more server and return it at once: autopilot promotes it in its own time."""
        member = self.new_member()
        member.config = config or {}
        return member.start()

    def wait_applied(self, members=None, timeout=90):
        """No standby can be asked for its own copy of a key, so this goes by the raft index."""
        members = members or self.up()
        wait_for(lambda: members[0].put("lab/applied", os.urandom(4).hex()) or True, "a write",
                 timeout)
        index = self.leader(members, timeout).standing()["raft_applied_index"]
        wait_for(lambda: all(m.standing()["raft_applied_index"] >= index for m in members),
                 f"{members} to apply a write", timeout, every=0.02)
        return self
