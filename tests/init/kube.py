"""Control-plane nodes of Kubernetes: machines with containerd, a kubelet and etcd's static pod.

The kubelets stand alone, and the one API server is on a host of its own, as a client of etcd.
"""
import contextlib
import functools
import hashlib
import io
import json
import platform
import re
import ssl
import subprocess
import tarfile
import types
from pathlib import Path

from fleet import DOWN, ELECTION, SLOW_ELECTIONS, Fleet, FleetMachine, FleetMember
from lab import Writers, in_parallel, server_program, server_version, wait_for
from lab.apiserver import KUBERNETES, ApiServer

CONTAINERD = "containerd-1.6"
PAUSE_IMAGE = "example.invalid/pause:1"
MANIFEST, PKI = "/etc/kubernetes/manifests/etcd.yaml", "/etc/kubernetes/pki"
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
PATCHES = "/etc/kubernetes/patches"
RKE2 = "/var/lib/rancher/rke2"

# The kubelet insists on these. It is shown files that hold them, and writes none of the kernel's.
SYSCTLS = {"vm/overcommit_memory": 1, "vm/panic_on_oom": 0, "kernel/panic": 10,
           "kernel/panic_on_oops": 1, "kernel/keys/root_maxkeys": 1000000,
           "kernel/keys/root_maxbytes": 25000000}

# The machine's control group may have no controllers, so runc is asked for no limits.
RUNC = r"""#!/bin/sh
for word; do
    [ "$last" != --bundle ] ||
        sed -i -E 's/,?"(memory|cpu|unified)":\{[^{}]*\}//g' "$word/config.json"
    last=$word
done
exec /opt/containerd-1.6/runc "$@"
"""

CONTAINERD_CONFIG = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
containerd.snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{SystemdCgroup = true}}
"""

PREPARE = """#!/bin/sh -e
ln -sf /dev/null /dev/kmsg
cd /etc/kubelet-sysctls
for file in $(find . -type f); do mount --bind "$file" "/proc/sys/$file"; done
[ ! -e /var/lib/containerd/imported ] || exit 0
for image in /srv/*.image; do ctr -n k8s.io images import --snapshotter native "$image"; done
touch /var/lib/containerd/imported
"""

KUBELET_SETTINGS = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "systemd", "enableServer": False, "readOnlyPort": 0,
    "authentication": {"webhook": {"enabled": False}}, "authorization": {"mode": "AlwaysAllow"},
    "failSwapOn": False, "protectKernelDefaults": True, "makeIPTablesUtilChains": False,
    "enforceNodeAllocatable": [], "localStorageCapacityIsolation": False, "resolvConf": "",
    "evictionHard": {"memory.available": "0%"}, "imageGCHighThresholdPercent": 100,
}

# The units of the makers, as far as they bear on a start or a stop.
CONTAINERD_UNIT = """[Unit]
After=network.target local-fs.target
[Service]
Type=notify
ExecStart=containerd
ExecStartPost=/usr/local/bin/prepare-node
Delegate=yes
KillMode=process
Restart=always
[Install]
WantedBy=multi-user.target
"""
KUBELET_UNIT = """[Unit]
Wants=network-online.target
After=network-online.target containerd.service
[Service]
ExecStart={kubelet}
Restart=always
[Install]
WantedBy=multi-user.target
"""
RKE2_UNIT = """[Unit]
Wants=network-online.target
After=network-online.target
[Service]
ExecStart=/usr/local/bin/rke2 server
ExecStopPost=-pkill --exact --cgroup /system.slice/%n containerd|kubelet
KillMode=process
Delegate=yes
Restart=always
[Install]
WantedBy=multi-user.target
"""

# A stand-in. Like RKE2, it has containerd and the kubelet as its children.
RKE2_PROGRAM = """#!/bin/sh -e
containerd &
until ctr version >/dev/null 2>&1; do sleep 0.2; done
prepare-node
{kubelet} &
wait
"""


def _tar(files):
    """`files` maps each name to its bytes."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name.lstrip("/"))
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def image(name, program, *arguments):
    """An archive as `docker save` writes it, with one program and its libraries."""
    said = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    inside = f"/bin/{Path(program).name}"
    paths = {inside: program, **{path: path for path in re.findall(r"(/\S+) \(", said)}}
    layer = _tar({name: Path(path).read_bytes() for name, path in paths.items()})
    config = {"architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
              "os": "linux", "config": {"Env": ["PATH=/bin"], "Cmd": [inside, *arguments]},
              "rootfs": {"type": "layers",
                         "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}}
    listing = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    return _tar({"layer.tar": layer, "config.json": json.dumps(config).encode(),
                 "manifest.json": json.dumps(listing).encode()})


def etcd_tag():
    return ".".join(map(str, server_version("etcd"))) + "-0"


class Node(FleetMachine):
    """A node of kubeadm's kind, whose kubelet runs whatever is put among its manifests. Without a
    controller for the processor a kubelet starts only once in a boot: reboot, do not restart it."""
    unit, manifest = "kubelet.service", MANIFEST

    def __init__(self, *clusters, settings=None, **options):
        folders = {kind: Path(server_program(kind)).parent for kind in (KUBERNETES, CONTAINERD)}
        super().__init__(*clusters, **options)
        self.options += ["--capability=all", "--system-call-filter=add_key keyctl bpf"]
        for kind, folder in folders.items():
            self.options.append(f"--bind-ro={folder}:/opt/{kind}")
            for program in folder.iterdir():
                if program.name != "runc":
                    self.place(f"/usr/local/bin/{program.name}").symlink_to(
                        f"/opt/{kind}/{program.name}")
        for path, text in {"/usr/local/bin/runc": RUNC, "/usr/local/bin/prepare-node": PREPARE,
                           "/etc/containerd/config.toml": CONTAINERD_CONFIG}.items():
            self.place(path, text)
        for name, value in SYSCTLS.items():
            self.place(f"/etc/kubelet-sysctls/{name}", f"{value}\n")
        self.place("/srv/pause.image").write_bytes(
            image(PAUSE_IMAGE, server_program(CONTAINERD, "catatonit"), "-P"))
        self.place("/srv/etcd.image").write_bytes(
            image(f"example.invalid/etcd:{etcd_tag()}", server_program("etcd")))
        self.place(self.manifest)
        self.place(KUBELET_CONFIG, json.dumps({
            **KUBELET_SETTINGS, "staticPodPath": str(Path(self.manifest).parent),
            **(settings or {})}))
        self.place_units(f"kubelet --config={KUBELET_CONFIG} --node-ip={self.host}")

    def place(self, path, text=None):
        """Before the first boot: make the folder of a file, and the file if there is a text."""
        file = self.dir / f"upper{path}"
        file.parent.mkdir(parents=True, exist_ok=True)
        if text:
            file.write_text(text)
            file.chmod(0o755 if text.startswith("#!") else 0o644)
        return file

    def place_unit(self, name, text):
        self.place(f"/usr/local/lib/systemd/system/{name}", text)
        self.place(f"/etc/systemd/system/multi-user.target.wants/{name}").symlink_to(
            f"/usr/local/lib/systemd/system/{name}")

    def place_units(self, kubelet):
        self.place_unit("containerd.service", CONTAINERD_UNIT)
        self.place_unit(self.unit, KUBELET_UNIT.format(kubelet=kubelet))

    def kubeadm(self, *phase):
        self.run("kubeadm", "init", "phase", *phase, "--config=/root/kubeadm.yaml").expect(0)

    def findings(self):
        """What `bowout check` finds, by name."""
        return {each["name"]: each for each in self.bowout("check", "--json").json["checks"]}

    def wait_graceful(self):
        wait_for(lambda: "kubelet" in self.run("systemd-inhibit", "--list", quiet=True).out,
                 "the kubelet to take its lock on shutdowns", every=0.5)

    def wait_held(self):
        wait_for(lambda: "bowout proceed" in self.journal("--priority=warning"),
                 f"the reboot of {self} to be held", every=0.5)

    def assert_stopped_in_order(self, *scopes):
        """In its last shutdown: the gate, then each of these, and then the network."""
        lines = self.journal("--output=cat", "--identifier=systemd").splitlines()

        def last(start):
            return max((n for n, line in enumerate(lines) if line.startswith(start)), default=-1)
        for scope in scopes:
            assert (0 < last("Stopped bowout-gate.service") < last(f"Stopping {scope}") <
                    last(f"Stopped {scope}") < last("Stopping networking.service")), scope


class Rke2Node(Node):
    unit, manifest = "rke2-server.service", f"{RKE2}/agent/pod-manifests/etcd.yaml"

    def place_units(self, kubelet):
        self.place("/usr/local/bin/rke2", RKE2_PROGRAM.format(kubelet=kubelet))
        self.place_unit(self.unit, RKE2_UNIT)


class Pod(FleetMember):
    """etcd as the static pod of a Node. `unit` is the one that `bowout install` is given."""
    starts = None  # the unit's say nothing of the pod

    def start(self):
        return self.wait_listening()

    def install(self, *options):
        name = self.unit.removesuffix(".service")
        return self.machine.bowout("install", name, *options).expect(0)

    def wait_listening(self):
        wait_for(self.listening, f"{self} to listen", timeout=120, every=0.2)
        return self

    @property
    def pid(self):
        return int(self.machine.run("pgrep", "--exact", "etcd", quiet=True).out or 0)

    def scope(self):
        return self.machine.read(f"/proc/{self.pid}/cgroup").strip().rpartition("/")[2]

    def log(self):
        return self.machine.journal("--output=cat", f"--unit={self.unit}")


class KubeadmPod(Pod):
    port, peer_port = 2379, 2380

    def write_unit(self):
        self.url = f"https://{self.address}:{self.port}"
        peers = ",".join(f"{m.name}=https://{m.address}:{self.peer_port}" for m in self.cluster)
        flags = {"initial-cluster": peers, "election-timeout": str(ELECTION * 1000)}
        version = self.machine.run("kubeadm", "version", "-o", "short", quiet=True).out
        documents = [
            {"kind": "InitConfiguration", "localAPIEndpoint": {"advertiseAddress": self.address},
             "patches": {"directory": PATCHES},
             "nodeRegistration": {"criSocket": KUBELET_SETTINGS["containerRuntimeEndpoint"]}},
            {"kind": "ClusterConfiguration", "kubernetesVersion": re.match(r"v[\d.]+", version)[0],
             "encryptionAlgorithm": "ECDSA-P256", "imageRepository": "example.invalid",
             "etcd": {"local": {"imageTag": etcd_tag(), "extraArgs": [
                 {"name": name, "value": value} for name, value in flags.items()]}}}]
        self.machine.run("mkdir", PATCHES, quiet=True).expect(0)
        self.machine.write("/root/kubeadm.yaml", "\n---\n".join(
            json.dumps({"apiVersion": "kubeadm.k8s.io/v1beta4", **each}) for each in documents))


class Rke2Pod(Pod):
    """The files and the pod as RKE2 writes them. The pod sees only the files that etcd needs."""

    def write_unit(self):
        tls, data = f"{RKE2}/server/tls/etcd", f"{RKE2}/server/db/etcd"
        files = {"cert-file": f"{tls}/server-client.crt", "key-file": f"{tls}/server-client.key",
                 "trusted-ca-file": f"{tls}/server-ca.crt"}
        for key, path in files.items():
            self.machine.write(path, Path(self.settings()[key]).read_text(), 0o600)
        self.config.update({**files, "data-dir": data})
        self.serve_http_apart()
        self.machine.write(f"{data}/config", Path(self.write_config()).read_text(), 0o600)
        mounts = {f"file{n}": path for n, path in enumerate([data, *files.values()])}
        self.machine.write("/root/etcd.yaml", json.dumps({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "etcd", "namespace": "kube-system"},
            "spec": {"hostNetwork": True, "priorityClassName": "system-cluster-critical",
                     "containers": [{
                         "name": "etcd", "image": f"example.invalid/etcd:{etcd_tag()}",
                         "command": ["etcd"], "args": [f"--config-file={data}/config"],
                         "volumeMounts": [{"name": name, "mountPath": path}
                                          for name, path in mounts.items()]}],
                     "volumes": [{"name": name, "hostPath": {"path": path}}
                                 for name, path in mounts.items()]}}))
        self.machine.run("mv", "/root/etcd.yaml", self.machine.manifest).expect(0)


class NodeFleet(Fleet):
    """Three members of etcd, of which the first are pods on the nodes that `nodes` make."""

    def __init__(self, cluster, boot, nodes, pod):
        self.cluster, self.clusters = cluster, [cluster]
        cluster.config = SLOW_ELECTIONS["etcd"]

        def set_up(member):
            machine = boot(make=nodes[cluster.nodes.index(member)],
                           host=member.host, name=member.name, down=DOWN)
            machine.members.append(
                machine.adopt(member, machine.unit.removesuffix(".service"), handling=pod))
            return machine
        self.machines = in_parallel(set_up, cluster.nodes[:len(nodes)])


def rke2_fleet(make_cluster, boot):
    fleet = NodeFleet(make_cluster("etcd", start=False, tls=True), boot, [Rke2Node], Rke2Pod)
    fleet.cluster.start()
    return fleet


def kubeadm_fleet(make_cluster, boot, **first_kubelet):
    """All certificates and manifests are kubeadm's. The nodes share a CA, as after its `join`.
    `first_kubelet` are further settings for that of the first node."""
    nodes = [functools.partial(Node, settings=first_kubelet), Node, Node]
    fleet = NodeFleet(make_cluster("etcd", start=False), boot, nodes, KubeadmPod)
    cluster, first = fleet.cluster, fleet[0]
    first.kubeadm("certs", "all")

    def join(node):
        for path in (f"{PKI}/etcd/ca.crt", f"{PKI}/etcd/ca.key"):
            node.write(path, first.read(path), 0o600)
        node.kubeadm("certs", "all")
    in_parallel(join, fleet[1:])
    in_parallel(lambda node: node.kubeadm("etcd", "local"), fleet)
    pki = first.dir / f"upper{PKI}"
    cluster.ca = types.SimpleNamespace(cert=pki / "etcd/ca.crt", folder=pki)
    cluster.tls_context = ssl.create_default_context(cafile=cluster.ca.cert)
    cluster.tls_context.load_cert_chain(pki / "apiserver-etcd-client.crt",
                                        pki / "apiserver-etcd-client.key")
    for member in cluster:
        member.wait_listening()
    cluster.wait_healthy()
    return fleet


class KubeadmApiServer(ApiServer):
    """On the etcd of a kubeadm_fleet(), with kubeadm's certificates."""

    def __init__(self, host, etcd):
        pki = etcd.ca.folder
        files = {"etcd-cafile": "etcd/ca.crt", "etcd-certfile": "apiserver-etcd-client.crt",
                 "etcd-keyfile": "apiserver-etcd-client.key", "client-ca-file": "ca.crt",
                 "tls-cert-file": "apiserver.crt", "tls-private-key-file": "apiserver.key",
                 "service-account-key-file": "sa.pub", "service-account-signing-key-file": "sa.key"}
        super().__init__(host, etcd, {flag: pki / name for flag, name in files.items()},
                         [pki / f"apiserver-kubelet-client.{part}" for part in ("crt", "key")])

    @contextlib.contextmanager
    def in_use(self):
        """It must take writes for the length of the block, and lose none. Without a quorum it
        would take none for as long as a node stays down, and then boots."""
        with Writers([self], timeout=DOWN / 2, pause=0.2) as writers:
            yield
            writers.wait_progress()
        print(f"longest pause of the API server: {writers.longest_gap():.2f} s, in "
              f"{len(writers.acknowledged)} writes, of which {len(writers.failures)} more failed")
        assert writers.longest_gap() < DOWN and not writers.lost()
