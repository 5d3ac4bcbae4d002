"""Several machines with real systemd on a private bridge, and clusters that run on them."""
import contextlib
import functools
import re
import shlex
import subprocess

from lab import (DownMonitor, Result, ServerError, Writers, in_parallel, need_program, new_cluster,
                 wait_for)
from lab.hashicorp import merged
from machine import Machine, UnitMember

WAIT = 3  # bowout's --wait
DOWN = 6  # from a machine's end to its next boot

# Elections are made slow, so that no stall of a busy test machine can pass for one. A follower
# stands for election once it has heard nothing for ELECTION seconds, or up to twice that.
ELECTION = 4
SLOW_ELECTIONS = {"etcd": {"election-timeout": ELECTION * 1000},
                  "nomad": {"server": {"raft_multiplier": ELECTION}},
                  "consul": {"performance": {"raft_multiplier": ELECTION}},
                  "vault": {"storage": {"raft": {"performance_multiplier": 5}}}}  # its default
LONGEST_PAUSE = ELECTION - 0.5  # the silence counts from the last heartbeat

# A transfer of leadership takes one raft term. etcd's successor logs that it is told to stand. The
# others log only that they stand, and beforehand if that is because a timer has run out.
STANDS = re.compile("received MsgTimeoutNow|raft: entering candidate state")
TIMED_OUT = re.compile("raft: (heartbeat|Election) timeout reached, (re)?starting election")

DEBIAN_ETCD = "debian-etcd"  # a kind: the package, with its own unit

# As with ifupdown, the link is up only while this unit is active. 0x8914 is SIOCSIFFLAGS.
SET_LINK = ("python3 -ISc \"import fcntl, socket, struct; "
            "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'eth0', {}))\"")
NETWORKING = f"""[Unit]
DefaultDependencies=no
Wants=network.target
Before=network.target shutdown.target
Conflicts=shutdown.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={SET_LINK.format(1)}
ExecStop={SET_LINK.format(0)}
"""


class FleetMachine(Machine):
    """A machine in the network of one of the lab's hosts. It runs sshd, and answers no packet from
    late in a shutdown until its next boot, which in a reboot comes `down` seconds after its end."""

    def __init__(self, *clusters, host, name, down):
        super().__init__(*clusters)
        self.host, self.name, self.down, self.members = host, name, down, []
        self.options.append("--capability=CAP_NET_ADMIN")
        etc = self.dir / "upper/etc"
        (etc / "hostname").write_text(f"{name}\n")
        (etc / "hosts").write_text(f"127.0.0.1 localhost\n{host} {name}\n")
        (etc / "systemd/system/networking.service").write_text(NETWORKING)
        wants = etc / "systemd/system/multi-user.target.wants"
        wants.mkdir()
        (wants / "networking.service").symlink_to("../networking.service")
        (wants / "ssh.service").symlink_to("/lib/systemd/system/ssh.service")

    def __repr__(self):
        return f"<machine {self.name}>"

    def boot_command(self):
        return ["env", f"DOWN={self.down}", need_program("nsenter"),
                f"--net={self.host.path('/proc/1/ns/net')}", *super().boot_command()]

    def break_boot(self):
        """After its next reboot it stays down, until mend_boot()."""
        (self.dir / "broken").touch()

    def mend_boot(self):
        (self.dir / "broken").unlink()

    def has_link(self):
        return "eth0" in self.host.read("/proc/1/net/route")

    def journal(self, *options):
        """Read from outside, so also while the machine is down."""
        self.run("journalctl", "--sync", quiet=True)
        command = ["journalctl", f"--root={self.dir / 'upper'}", "--merge", "--no-pager", *options]
        return Result.of(command, command, errors="replace").out

    def warnings(self):
        """bowout's, of all boots."""
        lines = self.journal("--priority=warning", "--output=cat").splitlines()
        return "\n".join(line for line in lines if line.startswith("bowout: "))

    def start_sshd_for_each_connection(self):
        """As on Flatcar. Such a socket turns clients away while a shutdown is queued."""
        self.systemctl("disable", "--now", "ssh.service")
        self.add_unit("login.socket", "[Socket]", "ListenStream=22", "Accept=yes", "[Install]",
                      "WantedBy=sockets.target")
        self.add_unit("login@.service", "[Service]", "ExecStart=-/usr/sbin/sshd -i",
                      "StandardInput=socket", "RuntimeDirectory=sshd",
                      "RuntimeDirectoryPreserve=yes")
        self.systemctl("enable", "--now", "login.socket")

    def add_operator(self):
        """Make the account that ssh() uses: no password, a key, and sudo. Root gets the key."""
        subprocess.run([need_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f",
                        self.dir / "key"], check=True)
        self.run("useradd", "--create-home", "--no-user-group", "--password=*", "ops").expect(0)
        for home in ("/home/ops", "/root"):
            self.write(f"{home}/.ssh/authorized_keys", (self.dir / "key.pub").read_text())
        self.write("/etc/sudoers.d/ops", "ops ALL=(ALL) NOPASSWD: ALL\n", 0o440)
        host_key = self.read("/etc/ssh/ssh_host_ed25519_key.pub")
        (self.dir / "known_hosts").write_text(f"{self.host} {host_key}")
        wait_for(lambda: self.ssh("true").code == 0, "sshd to let the operator in", every=0.5)

    def ssh_command(self, user, *options):
        return [need_program("ssh"), *options, "-F", "none", "-i", str(self.dir / "key"),
                "-oBatchMode=yes", "-oIdentityAgent=none", "-oServerAliveInterval=5",
                f"-oUserKnownHostsFile={self.dir / 'known_hosts'}", f"{user}@{self.host}"]

    def ssh(self, line, user="ops"):
        """Log in over the network, with a terminal, and run a line of shell."""
        result = Result.of(self.ssh_command(user, "-tt") + [line], ["ssh", self.name, line],
                           stdin=subprocess.DEVNULL, errors="replace", timeout=120)
        print(result)
        return result

    @property
    def starts(self):
        """For DownMonitor, which sees a machine as down while any of its members is."""
        return [member.starts for member in self.members]

    def alive(self):
        return self.has_link()

    def listening(self):
        return all(member.listening() for member in self.members)

    def joined(self, timeout):
        return all(member.joined(timeout) for member in self.members)


class FleetMember(UnitMember):
    """Nobody calls it while its machine has no link, as behind a load balancer. So a pause in
    writes is the cluster's, and not a client's wait for a machine that is away."""

    @property
    def executable(self):
        return self.inside_command()[0]

    def write_unit(self, *lines):
        super().write_unit("RestartSec=2", "[Unit]", "After=network.target", "[Service]", *lines)

    def listening(self):
        return self.machine.has_link() and super().listening()

    def request(self, *args, **options):
        if not self.machine.has_link():
            raise ServerError(f"{self.machine} is down")
        return super().request(*args, **options)

    def server_log(self):
        """Of all boots, also while the machine is down. A pod's goes to the kubelet's files."""
        files = (self.machine.dir / "upper/var/log/pods").glob("*/etcd/*.log*")
        return "\n".join([self.machine.journal("--output=cat", f"--unit={self.unit}"),
                          *(file.read_text(errors="replace") for file in files)])

    def break_program(self):
        """From its next start, the server exits 1 at once."""
        self.machine.run("mount", "--bind", "/bin/false", self.executable).expect(0)

    def mend_program(self):
        self.machine.run("umount", "--lazy", self.executable).expect(0)


class DebianEtcd(FleetMember):
    """Installed by dpkg, set up in /etc/default/etcd, with the package's unit, account and data."""

    def write_unit(self):
        settings = {key: value for key, value in self.settings().items()
                    if key not in ("name", "data-dir")}
        self.machine.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)  # no start yet
        self.machine.run("sh", "-c", "dpkg --path-exclude='/usr/share/*' --install "
                         "/srv/etcd-server_*.deb", quiet=True).expect(0)
        self.machine.write("/etc/default/etcd", "".join(
            f"ETCD_{key.upper().replace('-', '_')}={shlex.quote(str(value))}\n"
            for key, value in settings.items()))


class Fleet:
    """One cluster of each kind, all on the same `size` hosts. The first `machines` of these, or
    all, are machines whose servers are stock units. The rest are plain hosts of the lab."""

    def __init__(self, make_cluster, boot, kinds, size=3, machines=None, down=DOWN,
                 handling=FleetMember, **options):
        self.clusters = []
        for kind in kinds:
            hosts = self.clusters[0].hosts if self.clusters else ()
            cluster = make_cluster("etcd-3.4" if kind == DEBIAN_ETCD else kind, size, start=False,
                                   hosts=hosts, **options)
            if cluster.hands_over():
                cluster.config = merged(cluster.config, SLOW_ELECTIONS[cluster.backend])
            self.clusters.append(cluster)
        self.cluster = self.clusters[0]

        def set_up(first):
            machine = boot(*self.clusters, host=first.host, name=first.name, down=down)
            for kind, cluster in zip(kinds, self.clusters):
                machine.members.append(machine.adopt(
                    cluster[first.name], handling=DebianEtcd if kind == DEBIAN_ETCD else handling))
            return machine
        self.machines = in_parallel(set_up, self.cluster.nodes[:machines])
        for cluster in self.clusters:
            cluster.start()
        self.wait_back()

    def __iter__(self):
        return iter(self.machines)

    def __getitem__(self, position):
        return self.machines[position]

    def install(self, *options, on=None):
        """`bowout install UNIT` for each server of these machines, or of all."""
        in_parallel(lambda machine: [member.install(f"--wait={WAIT}s", *options)
                                     for member in machine.members], on or self)
        return self

    def wait_back(self):
        for machine in self:
            for member in machine.members:
                member.wait_back()

    def reboot(self, machines=None):
        """These machines, or all."""
        reboot_all(machines or self)

    def assert_all_reboot_in_turn(self, unheld=()):
        """All but the first are put off, except those named, which cannot be."""
        members = [cluster.members() for cluster in self.clusters]
        with self.in_use() as monitor:
            self.reboot()
            self.wait_back()
        assert sorted(monitor.order) == [machine.name for machine in self]
        assert [cluster.members() for cluster in self.clusters] == members
        for machine in self:
            warnings = machine.warnings()
            assert "going on" not in warnings, machine  # without its turn or its proof
            assert "is put off" in warnings or machine.name in (monitor.order[0], *unheld), machine

    @contextlib.contextmanager
    def in_use(self):
        """Clients write to each cluster for the length of the block. It fails if two machines are
        down at once, or if an acknowledged write is lost. On a server that can hand over, it also
        fails if writes pause for as long as an election takes, or if the raft term rises by more
        than the transfers of leadership. Gives the DownMonitor."""
        others = self.cluster.nodes[len(self.machines):]
        terms = {cluster: Terms(cluster) for cluster in self.clusters if cluster.can_transfer()}
        with contextlib.ExitStack() as stack:
            loads = [stack.enter_context(writing(cluster)) for cluster in self.clusters]
            yield stack.enter_context(DownMonitor([*self, *others], every=0.1))
        faults = []
        for cluster, writers in zip(self.clusters, loads):
            if cluster.hands_over() and writers.longest_gap() >= LONGEST_PAUSE:
                faults.append(f"writes to {cluster.kind} paused for {writers.longest_gap():.1f} s")
            if cluster in terms and (elections := terms[cluster].elections()):
                faults.append(f"{cluster.kind} spent {elections} terms on elections")
        assert not faults, "; ".join(faults)


def reboot_all(machines):
    """`systemctl reboot` on each at once. Wait until each has booted."""
    boots = {machine: machine.boot_id() for machine in machines}
    in_parallel(lambda machine: machine.run("systemctl", "reboot"), boots)
    while boots:
        for machine in wait_for(lambda: [m for m in boots if m.boot_id() not in ("", boots[m])],
                                f"one of {list(boots)} to boot again", timeout=120, every=0.5):
            machine.wait_up(other_than=boots.pop(machine))


@contextlib.contextmanager
def standalone_fleet(*kinds, make=FleetMachine, **options):
    """A Fleet for the length of the block, in the current Network, where no fixture gives one."""
    with contextlib.ExitStack() as stack:
        def enter(make, *args, start=False, **options):
            return stack.enter_context(make(*args, **options))
        yield Fleet(functools.partial(enter, new_cluster), functools.partial(enter, make), kinds,
                    **options)


class Terms:
    """Accounts for a cluster's raft terms from now on, by the servers' word and not by bowout's."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.first, self.earlier = cluster.term(), self._lines()

    def _lines(self):
        logs = in_parallel(lambda m: m.server_log() if isinstance(m, FleetMember) else m.log(),
                           self.cluster)
        return {line for log in logs for line in log.splitlines()}

    def elections(self):
        """How many of the terms so far no transfer explains."""
        rise, log = self.cluster.term() - self.first, "\n".join(self._lines() - self.earlier)
        transfers = len(STANDS.findall(log)) - len(TIMED_OUT.findall(log))
        print(f"the term of {self.cluster.kind} rose by {rise}, with {transfers} transfers")
        return max(rise - transfers, 0)


@contextlib.contextmanager
def writing(cluster):
    """Writers that report their longest pause, and must lose nothing."""
    writers = Writers(cluster, pause=0.05)
    try:
        with writers:
            yield writers
            writers.wait_progress()
    finally:
        if writers.ended:
            print(f"longest pause of {cluster.kind}: {writers.longest_gap():.2f} s, "
                  f"in {len(writers.acknowledged)} writes")
    assert not writers.lost()
