"""The packages of contrib/release, and machines that have nothing but what those may need."""
import os
import re
import subprocess
from pathlib import Path

from fleet import FleetMachine
from lab import Missing, need_program
from machine import config_text

FILES = {("deb", "amd64"): "bowout_*_amd64.deb", ("deb", "arm64"): "bowout_*_arm64.deb",
         ("rpm", "amd64"): "bowout-*.x86_64.rpm", ("rpm", "arm64"): "bowout-*.aarch64.rpm",
         ("tar", "amd64"): "bowout-*-linux-amd64.tar.gz",
         ("tar", "arm64"): "bowout-*-linux-arm64.tar.gz"}
HOSTS_OWN = ("libc.so.6", "libcrypto.so.3", "libssl.so.3", "libsystemd.so.0", "libz.so.1")
SECRET_FILE = "/etc/bowout/secret"
HELD = re.compile(r"lib(curl|inih|jansson|microhttpd|nghttp2|protobuf-c|yaml)\b")

READ_ONLY_USR = ["[Unit]", "DefaultDependencies=no", "Before=sysinit.target", "[Service]",
                 "Type=oneshot", "RemainAfterExit=yes", "ExecStart=mount --bind -o ro /usr /usr",
                 "[Install]", "WantedBy=sysinit.target"]


def release():
    folder = os.environ.get("BOWOUT_TEST_PACKAGES")
    if not folder:
        raise Missing("run `tests/run packages`, or name the folder of contrib/release in "
                      "BOWOUT_TEST_PACKAGES")
    return Path(folder).resolve()


def package(form, architecture="amd64"):
    [found] = release().glob(FILES[form, architecture])
    return found


def output(*argv, **options):
    return subprocess.run(argv, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def login(cluster, **options):
    """The administrator's secret, and a bowout.conf that expects it in SECRET_FILE."""
    [key] = [key for key in cluster.login if key.endswith("-file")]
    return (Path(cluster.login[key]).read_text().strip(),
            config_text(**{**cluster.login, key: SECRET_FILE}, **options))


class BareMachine(FleetMachine):
    """It has no bowout, no compiler, and none of the libraries that the packages hold."""

    def __init__(self, cluster, **options):
        super().__init__(cluster, **options)
        self.options.append(f"--bind-ro={release()}:/mnt")
        self.program = "/usr/bin/bowout"

    def _prepare(self, bowout):
        super()._prepare(bowout=False)
        assert not list(Path(self.root).glob("usr/bin/*cc"))
        assert not [path for path in Path(self.root, "usr/lib").rglob("lib*.so*")
                    if HELD.match(path.name)]

    def adopt(self, member, **options):
        super().adopt(member, **options)
        self.run("chown", member.show("User"), member.identity.key, quiet=True).expect(0)
        return member

    def bowout(self, *args):
        return self.run(self.program, *args)

    def give_login(self, cluster, **options):
        secret, config = login(cluster, **options)
        self.write(SECRET_FILE, secret, 0o600)
        self.write("/etc/bowout.conf", config)

    def prepare_for(self, form):
        """Be like the hosts that this form of package is for."""
        if form == "rpm":
            self._tell_rpm_of_the_libraries()
        elif form == "tar":
            self.add_unit("read-only-usr.service", *READ_ONLY_USR)
            self.systemctl("enable", "--now", "read-only-usr")
            self.run("touch", "/usr/local/x").expect(1, "read-only")
            self.program = "/opt/bowout/bin/bowout"

    def _tell_rpm_of_the_libraries(self):
        """rpm knows nothing of what dpkg has installed. It gets what these files really provide,
        and so can check what the package requires."""
        paths = [f"{self.root}/usr/lib/x86_64-linux-gnu/{name}\n" for name in HOSTS_OWN]
        provided = output("/usr/lib/rpm/elfdeps", "--provides", input="".join(paths)).split()
        spec = self.dir / "host.spec"
        spec.write_text("Name: host\nVersion: 1\nRelease: 1\nSummary: -\nLicense: -\n"
                        f"Provides: /bin/sh rtld(GNU_HASH) {' '.join(provided)}\n"
                        "%description\n%files\n")
        output(need_program("rpmbuild"), "-bb", f"--define=_topdir {self.dir}/rpm", spec)
        [built] = self.dir.glob("rpm/RPMS/*/*.rpm")
        with open(built, "rb") as file:
            output(*self.command("tee", "/run/host.rpm"), stdin=file, errors="replace")
        self.run("rpm", "-i", "/run/host.rpm").expect(0)

    def install_package(self, form, again=False):
        command = {"deb": ["dpkg", "--install"], "tar": ["tar", "-C", "/opt", "-xzf"],
                   "rpm": ["rpm", "--reinstall" if again else "-i"]}[form]
        self.run(*command, f"/mnt/{package(form).name}").expect(0)

    def remove_package(self, form):
        if form == "tar":
            for member in self.members:
                self.bowout("uninstall", member.unit).expect(0)
        self.run(*{"deb": ["dpkg", "--remove", "bowout"], "rpm": ["rpm", "-e", "bowout"],
                   "tar": ["rm", "-r", "/opt/bowout"]}[form]).expect(0)


def bare_machine(suite, form):
    """The class of machines of this Debian release, with the tool for that form of package."""
    tools = ("rpm",) if form == "rpm" else ()
    return type("BareMachine", (BareMachine,), {"packages": ("--bare", suite, *tools)})
