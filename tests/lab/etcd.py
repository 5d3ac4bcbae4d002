"""etcd, driven through its JSON gateway: a path that bowout does not use."""
import base64
import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor

from .cluster import Cluster, Member, Peer, as_bytes
from .programs import clean_env, server_program, server_version
from .relay import Relay
from .slow_disk import holding_open
from .waiting import ServerError, wait_for

ROOT_PASSWORD = "root-password"
CLIENT_SECURITY = ("cert-file", "key-file", "trusted-ca-file", "client-cert-auth", "auto-tls")
YOU_ARE_REMOVED = (b"HTTP/1.1 403", b"HTTP/1.1 410")  # how its peers answer a removed member
REMOVED_PANIC = "failed to find local ID"  # what that logs as it dies of a call for its status


def _encode(value):
    return base64.b64encode(as_bytes(value)).decode()


def _decode(text):
    return base64.b64decode(text).decode(errors="surrogateescape")


class EtcdMember(Member):
    """`config` maps flag names to values; None takes a flag away. With `yaml`, they go to
    `config_file` instead of the command line."""
    port, peer_port, relayed_port, http_port = 12379, 12380, 12382, 12383

    def __init__(self, cluster, name, host):
        super().__init__(cluster, name, host)
        self.peer_url = f"http://{self.address}:{self.peer_port}"
        self.learner, self._token = False, None
        self.yaml, self.config_file = cluster.yaml, self.dir / "etcd.yml"
        if cluster.linger:
            self.config["listen-peer-urls"] = f"http://{self.address}:{self.relayed_port}"
            cluster.relays.append(Relay(host.listen(self.address, self.peer_port, backlog=128),
                                        (self.address, self.relayed_port), YOU_ARE_REMOVED))

    def settings(self):
        founders = self.cluster.nodes[:self.cluster.size]
        settings = {
            "name": self.name, "data-dir": str(self.data_dir), "logger": "zap",
            "listen-client-urls": self.url, "advertise-client-urls": self.url,
            "listen-peer-urls": self.peer_url, "initial-advertise-peer-urls": self.peer_url,
            "initial-cluster": ",".join(f"{m.name}={m.peer_url}" for m in founders),
            "initial-cluster-state": "new", "initial-cluster-token": self.cluster.dir.name,
        }
        if self.identity:
            settings.update({"cert-file": self.identity.cert, "key-file": self.identity.key,
                             "trusted-ca-file": self.cluster.ca.cert, "client-cert-auth": "true"})
        if self.cluster.auth:
            settings["bcrypt-cost"] = 4
        settings.update({**self.cluster.config, **self.config})
        return {name: value for name, value in settings.items() if value is not None}

    def write_config(self):
        def lines(settings, indent=""):
            return "".join(f"{indent}{key}: {value}\n" for key, value in settings.items())
        # From a file, 3.4 has no gateway unless it is asked for.
        settings = {"enable-grpc-gateway": "true", **self.settings()}
        security = {key: settings.pop(key) for key in CLIENT_SECURITY if key in settings}
        section = "client-transport-security:\n" + lines(security, "  ") if security else ""
        self.config_file.write_text(lines(settings) + section)
        return str(self.config_file)

    def command(self):
        flags = (["--config-file", self.write_config()] if self.yaml else
                 [f"--{name}={value}" for name, value in self.settings().items()])
        return [self.cluster.program, *flags, *self.cluster.args, *self.args]

    def serve_http_apart(self):
        """As under k3s and RKE2, the client port then speaks gRPC alone."""
        scheme = self.url.split(":")[0]
        self.config["listen-client-http-urls"] = f"{scheme}://{self.address}:{self.http_port}"

    @property
    def api_port(self):
        return self.http_port if "listen-client-http-urls" in self.config else self.port

    def auth_headers(self):
        if self.cluster.auth_enabled and not self._token and not self.learner:
            login = {"name": "root", "password": ROOT_PASSWORD}
            self._token = self.api("POST", "/v3/auth/authenticate", login, headers={})["token"]
        return {"Authorization": self._token} if self._token else {}

    def call(self, path, body=None, timeout=5):
        """POST /v3/PATH."""
        try:
            return self.api("POST", f"/v3/{path}", body or {}, timeout=timeout)
        except ServerError:
            self._token = None  # a restart or a change of users makes it stale
            raise

    def etcdctl_command(self, *args, endpoints=None):
        cluster = self.cluster
        command = [server_program(cluster.kind, "etcdctl"), "--endpoints", endpoints or self.url]
        if cluster.ca:
            command += ["--cacert", cluster.ca.cert, "--cert", cluster.client.cert,
                        "--key", cluster.client.key]
        if cluster.auth_enabled:
            command += ["--user", f"root:{ROOT_PASSWORD}"]
        return [*command, *args]

    def etcdctl(self, *args):
        """Return etcdctl's output."""
        done = subprocess.run(self.etcdctl_command(*args), env=clean_env(), text=True,
                              capture_output=True, timeout=60, check=False)
        if done.returncode:
            raise ServerError(f"{self}: etcdctl {args}: {done.stderr}")
        return done.stdout

    def status(self, timeout=5):
        status = self.call("maintenance/status", timeout=timeout)
        self.cluster.names[int(status["header"]["member_id"])] = self.name
        return status

    @property
    def id(self):
        """In hexadecimal, as etcdctl and bowout print it."""
        if self in self.cluster.up():
            wait_for(self.status, f"{self} to answer")
        return [f"{n:x}" for n, name in self.cluster.names.items() if name == self.name][-1]

    def term(self):
        return int(self.status()["raftTerm"])

    def leader_name(self):
        return self.cluster.names.get(int(self.status().get("leader", 0)))

    def joined(self, timeout=5):
        # etcd serves clients only once it has committed an entry since its start.
        return bool(self.status(timeout))

    def members(self):
        self.get("lab/ready")  # 3.4 lists from local state, which a linearizable read updates
        listed = self.call("cluster/member/list")["members"]
        self.cluster.names.update({int(m["ID"]): m["name"] for m in listed if "name" in m})
        return [Peer(f"{int(m['ID']):x}", m.get("name", ""), not m.get("isLearner"))
                for m in listed]

    def transfer_to(self, member):
        self.call("maintenance/transfer-leadership", {"targetID": str(int(member.id, 16))})

    @contextlib.contextmanager
    def busy(self):
        """A real defragmentation, which has all its locks and lasts until the end of the block."""
        calls = []

        def defragment():
            if not self.alive():
                raise ProcessLookupError(f"{self} does not run")
            if not calls or calls[-1].done():
                calls.append(caller.submit(self.call, "maintenance/defragment", timeout=600))

        with (ThreadPoolExecutor(1) as caller,
              holding_open(self.data_dir / "member/snap", "db.tmp", defragment)):
            yield

    def put(self, key, value, timeout=5):
        self.call("kv/put", {"key": _encode(key), "value": _encode(value)}, timeout)

    def get(self, key, **options):
        found = self.call("kv/range", {"key": _encode(key), **options}).get("kvs")
        return _decode(found[0].get("value", "")) if found else None

    def get_local(self, key):
        return self.get(key, serializable=True)

    def delete(self, key):
        self.call("kv/deleterange", {"key": _encode(key)})

    def keys(self, prefix):
        query = {"key": _encode(prefix), "range_end": _encode(as_bytes(prefix) + b"\xff"),
                 "keys_only": True}
        return {_decode(kv["key"]) for kv in self.call("kv/range", query, 30).get("kvs", [])}


class EtcdCluster(Cluster):
    """With `linger`, a removed member does not hear so from its peers. It then exits a second after
    applying its removal, rather than some 20 ms after, and never if that entry has missed it."""
    backend = "etcd"
    member_class = EtcdMember
    slot_key = "/bowout/slot"

    def __init__(self, *args, linger=False, yaml=False, **options):
        self.names, self.auth_enabled = {}, False
        self.linger, self.yaml, self.relays = linger, yaml, []
        super().__init__(*args, **options)

    def close(self):
        while self.relays:
            self.relays.pop().close()
        super().close()

    def status_needs_login(self):
        """It does from 3.4.42 and 3.5.28, where a hand-over also needs the role root."""
        # Without an Accept header, the gateway's own certificate passes for a login.
        headers = {"Accept": "*/*"}
        return self.up()[0].request("POST", "/v3/maintenance/status", {}, headers=headers)[0] != 200

    def followers_pass_logins_on(self):
        """Does a follower that forwards a promotion to the leader send the caller's token along?"""
        version = server_version(self.kind)
        return version >= (3, 6, 6) or (3, 5, 28) <= version < (3, 6)

    def enable_auth(self):
        if self.auth_enabled:
            return
        leader = self.wait_healthy().leader()
        leader.call("auth/role/add", {"name": "root"})
        password_file = self.add_user("root", ROOT_PASSWORD, role="root")
        leader.call("auth/enable")
        self.auth_enabled = True
        self.set_login({"user": "root", "password-file": password_file})

    def add_user(self, name, password, role=None):
        """Return the path of a file with the password."""
        leader = self.leader()
        leader.call("auth/user/add", {"name": name, "password": password})
        if role:
            leader.call("auth/user/grant", {"user": name, "role": role})
        self.wait_applied()
        return self.secret_file(f"{name}.password", password)

    def add_member(self, learner=False):
        """Add a member, start it, and wait until it serves. etcd allows it 5 s after a start."""
        member = self.new_member()
        member.learner = learner
        request = {"peerURLs": [member.peer_url], "isLearner": learner}
        listed = self.ask(lambda m: m.call("cluster/member/add", request))["members"]
        member.config["initial-cluster-state"] = "existing"
        member.config["initial-cluster"] = ",".join(
            f"{m.get('name', member.name)}={m['peerURLs'][0]}" for m in listed)
        for peer in self.up():
            if peer is not member and not peer.learner:
                wait_for(peer.members, f"{peer} to learn of {member}")
        wait_for(member.start().joined, f"{member} to join")
        return member

    def fill(self):
        """Write until the quota raises the NOSPACE alarm."""
        leader = self.leader()

        def alarmed():
            try:
                leader.put("filler", "x" * 200_000)
            except ServerError:
                return "NOSPACE" in str(leader.status().get("errors"))
        wait_for(alarmed, "the alarm")

    def add_learner(self):
        return self.add_member(learner=True)

    def remove_member(self, member):
        request = {"ID": str(int(member.id, 16))}
        peer = next(m for m in self.up() if m is not member and not m.learner)
        wait_for(lambda: member.name not in [p.name for p in peer.members()]
                 or peer.call("cluster/member/remove", request), f"the removal of {member}")

    def wait_healthy(self, members=None, timeout=90):
        return super().wait_healthy(members or [m for m in self.up() if not m.learner], timeout)

    def term(self):
        return self.leader().term()
