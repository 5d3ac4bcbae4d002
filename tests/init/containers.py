"""Machines with Debian's Podman, Docker and containerd, and members that run in their containers.

Each image is put together inside the machine, from the server's program and its libraries.
"""
import os
import shlex
from collections import namedtuple

from fleet import FleetMachine, FleetMember
from lab import wait_for

IMAGE = "localhost/server:1"
UIDS = {"etcd": 1001, "consul": 100}  # as in Bitnami's image and HashiCorp's

# Like the entry point of Consul's image, it starts as root under a small init.
ENTRY_POINT = """#!/bin/sh
exec /bin/setpriv --reuid={uid} --regid={uid} --clear-groups "$@"
"""
ASSEMBLE = """mkdir -p /srv/image/bin; cd /srv/image
cp {program} /usr/bin/busybox /usr/bin/setpriv /usr/bin/tini-static /srv/entry-point bin
ln -s busybox bin/sh
cp -L --parents $(ldd {program} /usr/bin/setpriv | grep -o '/[^ ]* (' | tr -d '(' | sort -u) .
"""

# The machine's control group may have no controllers, and it cannot raise its limits.
PODMAN_CONFIG = """[containers]
pids_limit = 0
default_ulimits = ["nofile=16384:16384", "nproc=4096:4096"]
[engine]
events_logger = "none"
runtime = "runc"
[network]
network_backend = "netavark"
"""
DOCKER_CONFIG = """{"default-ulimits":
{"nofile": {"Name": "nofile", "Soft": 16384, "Hard": 16384}}}"""
NO_LIMITS = "[Service]\nLimitNOFILE=16384\nOOMScoreAdjust=0\n"

# Of the kernel's settings, only those of the machine's own network become writable.
OWN_NETWORK = """[Unit]
DefaultDependencies=no
Before=sysinit.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -ec 'mount --bind /proc/sys/net /proc/sys/net; mount -o remount,bind,rw /proc/sys/net'
"""

# A way to run a container under a unit. `start` is followed by the container's options. It is the
# unit's ExecStart=, or with `script` in a script that is, or with `then` the command before that.
Shape = namedtuple("Shape", "runtime start lines script published then",
                   defaults=[False, False, None])

# What Quadlet generates, which Debian 12's Podman is too old to have.
QUADLET = Shape("podman", "podman run --name systemd-%N --replace --rm --cgroups=split "
                "--sdnotify=conmon -d",
                ["Type=notify", "NotifyAccess=all", "Delegate=yes", "KillMode=mixed",
                 "Environment=PODMAN_SYSTEMD_UNIT=%n", "ExecStop=podman rm -v -f -i systemd-%N",
                 "ExecStopPost=-podman rm -v -f -i systemd-%N"])
PODMAN = Shape("podman", "podman run --name member --replace --rm", ["ExecStop=podman stop member"])
DOCKER = Shape("docker", "docker run --name member",
               ["ExecStartPre=-docker rm -f member", "ExecStop=docker stop member",
                "[Unit]", "Wants=docker.service", "After=docker.service", "[Service]"])
DOCKER_START = DOCKER._replace(start="docker create --name member", then="docker start -a member")
KUBESPRAY = DOCKER._replace(start="docker run --restart=on-failure:5 --name=member", script=True)
CTR = Shape("ctr", "ctr run --rm --cpu-shares 0 --env PATH=/bin",
            ["ExecStartPre=-ctr container delete member",
             "[Unit]", "Wants=containerd.service", "After=containerd.service", "[Service]"])


class ContainerMachine(FleetMachine):
    """Its daemons start only when a unit wants them."""
    packages = ("podman", "netavark", "iptables", "containerd", "runc", "docker.io",
                "busybox-static")

    def __init__(self, *clusters, shape, **options):
        super().__init__(*clusters, **options)
        self.shape, self.published = shape, shape.published
        self.options += ["--capability=all", "--system-call-filter=add_key keyctl bpf"]
        for store in ("containers", "docker", "containerd"):  # one overlay cannot hold another
            (self.dir / store).mkdir()
            self.options.append(f"--bind={self.dir / store}:/var/lib/{store}")
        units = "etc/systemd/system"
        for path, text in {"etc/containers/containers.conf": PODMAN_CONFIG,
                           "etc/docker/daemon.json": DOCKER_CONFIG,
                           f"{units}/docker.service.d/lab.conf": NO_LIMITS,
                           f"{units}/containerd.service.d/lab.conf": NO_LIMITS,
                           f"{units}/own-network.service": OWN_NETWORK,
                           f"{units}/sysinit.target.d/lab.conf":
                               "[Unit]\nWants=own-network.service\n"}.items():
            (self.dir / "upper" / path).parent.mkdir(parents=True, exist_ok=True)
            (self.dir / "upper" / path).write_text(text)
        for target, unit in (("multi-user", "docker"), ("multi-user", "containerd"),
                             ("default", "podman"), ("default", "podman-restart"),
                             ("default", "podman-auto-update")):
            wants = self.dir / "upper" / units / f"{target}.target.wants"
            wants.mkdir(exist_ok=True)
            os.mknod(wants / f"{unit}.service", 0o20000, 0)  # to an overlay, a deleted file

    def adopt(self, member, name=None, handling=None):
        backend = member.cluster.backend
        member.cluster.dir.chmod(0o700)  # as a runtime's folder of volumes is
        self.write("/srv/entry-point", ENTRY_POINT.format(uid=UIDS[backend]), 0o755)
        self.run("sh", "-ec", ASSEMBLE.format(program=f"/opt/{backend}/bin/{backend}"),
                 quiet=True).expect(0)
        if self.shape.runtime != "ctr":
            self.run("sh", "-ec", f"tar -C /srv/image -c . | {self.shape.runtime} import - {IMAGE}",
                     quiet=True).expect(0)
        return super().adopt(member, name, handling)


class ContainerMember(FleetMember):
    """Its folder is /member in the container, and the cluster's certificates are in /pki."""

    def volumes(self):
        ca = self.cluster.ca
        return {str(self.dir): "/member", **({str(ca.folder): "/pki"} if ca else {})}

    def ports(self):
        """From each of the host's to the container's."""
        return {self.port: 2379, self.peer_port: 2380}

    def inside_command(self):
        """etcd is its container's first process. Consul is started by an init and a script."""
        backend, uid = self.cluster.backend, UIDS[self.cluster.backend]
        if backend == "consul":
            self.config["data_dir"] = "/member/data"
        else:
            for name, url in (("client", self.url), ("peer", self.peer_url)):
                scheme, _, port = url.split(":")
                own = f"{scheme}://0.0.0.0:{self.ports()[int(port)]}"
                self.config[f"listen-{name}-urls"] = own if self.machine.published else url
        command = shlex.join([f"/bin/{backend}", *self.command()[1:]])
        for path in (self.dir, *self.dir.rglob("*"), *(self.identity or [])):
            os.chown(path, uid, uid)
        for outside, inside in self.volumes().items():
            command = command.replace(outside, inside)
        return command if backend == "etcd" else f"/bin/tini-static -- /bin/entry-point {command}"

    def container(self):
        """What follows a shape's `start`."""
        if self.machine.shape.runtime == "ctr":
            mounts = [f"--mount type=bind,src={outside},dst={inside},options=rbind:rw"
                      for outside, inside in self.volumes().items()]
            return " ".join(["--net-host", *mounts, "--rootfs /srv/image member /bin/entry-point",
                             self.inside_command()])
        words = [f"-v {outside}:{inside}" for outside, inside in self.volumes().items()]
        words += ([f"-p {outside}:{inside}" for outside, inside in self.ports().items()]
                  if self.machine.published else ["--network host"])
        if self.cluster.backend == "etcd":
            words.append(f"--user {UIDS['etcd']}")
        return " ".join([*words, IMAGE, self.inside_command()])

    def write_unit(self, *lines):
        machine, shape = self.machine, self.machine.shape
        start = f"{shape.start} {self.container()}"
        if shape.script:
            machine.write("/usr/local/bin/etcd", f'#!/bin/bash\n{start} "$@"\n', 0o755)
            start = "/usr/local/bin/etcd"
        machine.write(f"/lib/systemd/system/{self.unit}", "\n".join([
            "[Unit]", "OnFailure=failure@%N.service", "StartLimitIntervalSec=0",
            "After=network.target", "[Install]", "WantedBy=multi-user.target",
            "[Service]", "Restart=always", "RestartSec=1", *shape.lines,
            *([f"ExecStartPre={start}"] if shape.then else []), f"ExecStart={shape.then or start}",
            *lines, ""]))
        machine.systemctl("daemon-reload")

    def listening(self):
        """A runtime may accept a connection to a published port with no server behind it."""
        return super().listening() and (not self.machine.published or bool(self.server_pid()))

    def server_pid(self):
        """0 if no container has such a process."""
        found = self.machine.run("pgrep", "--uid", UIDS[self.cluster.backend], "--exact",
                                 self.cluster.backend, quiet=True).out.split()
        return int(found[0]) if found else 0

    def wait_journal(self, *phrases):
        for phrase in phrases:
            wait_for(lambda: phrase in self.journal(), f"{phrase!r} in the journal of {self}")
