"""What contrib/release delivers. Those marked `packages` need all of its targets, or are long."""
import hashlib
import os
import re
import shlex
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from lab import DownMonitor, Missing, Network, Result, Writers, in_parallel, need_program, wait_for
from machine import UNITS, debian_root
from portable import FILES, HOSTS_OWN, output, package, release

pytestmark = [pytest.mark.portable, pytest.mark.slow]
ARCHITECTURES = ["amd64", pytest.param("arm64", marks=pytest.mark.packages)]
NEWEST = {"GLIBC": (2, 34), "OPENSSL": (3, 0, 0), "LIBSYSTEMD": (241,)}
DEBIAN_NAMES = {"GLIBC": "libc6", "OPENSSL": "libssl3", "LIBSYSTEMD": "libsystemd0"}


def unpack(form, architecture, folder):
    """Return the prefix."""
    file, folder = package(form, architecture), folder / form
    folder.mkdir()
    output(*{"tar": ["tar", "-xf", file], "deb": ["dpkg-deb", "--extract", file, "."],
             "rpm": ["sh", "-c", 'rpm2archive - <"$0" | tar -xz', file]}[form], cwd=folder)
    return folder / ("bowout" if form == "tar" else "usr")


def test_each_file_has_its_checksum():
    sums = dict(line.split()[::-1] for line in (release() / "SHA256SUMS").read_text().splitlines())
    assert sums == {file.name: hashlib.sha256(file.read_bytes()).hexdigest()
                    for file in release().glob("bowout*")}


@pytest.mark.packages
def test_a_release_has_every_target_at_one_version(tmp_path):
    version = output(unpack("tar", "amd64", tmp_path) / "bin/bowout", "--version").split()[1]
    assert [key for key in FILES if version not in package(*key).name] == []
    with zipfile.ZipFile(release() / f"bowout-{version}-windows-x64.zip") as archive:
        assert archive.read("bowout/bowout.exe").startswith(b"MZ")
    with tarfile.open(release() / f"bowout-{version}-licences.tar.gz") as archive:
        assert {f"licences/{target}/curl.txt" for target in ("amd64", "arm64", "windows")} <= {
            *archive.getnames()}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_program_needs_only_what_every_host_has(architecture, tmp_path):
    programs = unpack("tar", architecture, tmp_path) / "bin"
    listing = output("readelf", "--wide", "--dynamic", "--version-info", programs / "bowout")
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", listing)
    assert {name for name in needed if not name.startswith("ld-linux")} == {*HOSTS_OWN}
    assert not re.search(r"\((RPATH|RUNPATH)\)", listing) and "BIND_NOW" in listing
    newest = {}
    for library, version in re.findall(r"Name: ([A-Z]+)_(\S+)", listing):
        newest[library] = max(newest.get(library, ()), tuple(map(int, version.split("."))))
    assert newest == NEWEST

    depends = output("dpkg-deb", "--field", package("deb", architecture), "Depends")
    for library, version in newest.items():
        assert f"{DEBIAN_NAMES[library]} (>= {'.'.join(map(str, version))})" in depends
    assert "NEEDED" not in output("readelf", "--dynamic", programs / "bowout-launch")


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_form_holds_the_programs_the_manual_and_the_licences(architecture, tmp_path):
    prefixes = [unpack(form, architecture, tmp_path) for form in ("tar", "deb", "rpm")]
    for program in ("bowout", "bowout-launch"):
        assert len({(prefix / "bin" / program).read_bytes() for prefix in prefixes}) == 1
    for prefix in prefixes:
        assert "drain" in output("zcat", prefix / "share/man/man8/bowout.8.gz")
        assert r"kill\-after" in output("zcat", prefix / "share/man/man5/bowout.conf.5.gz")
        licences = prefix / "share/doc/bowout/licences"
        held = [line.split()[0] for line in (licences / "VERSIONS.txt").read_text().splitlines()]
        assert {"curl", "glibc", "libmicrohttpd", "nghttp2"} <= {*held}
        for name in [*held, "bowout"]:
            assert (licences / f"{name}.txt").stat().st_size > 500, name
    assert output("dpkg-deb", "-f", package("deb", architecture), "Architecture").split() == [
        architecture]
    rpm = package("rpm", architecture)
    assert output("rpm", "-qp", "--queryformat=.%{ARCH}", rpm) == rpm.suffixes[-2]


@pytest.mark.parametrize("suite, form, kind", [
    ("bookworm", "deb", "etcd"),
    *(pytest.param(*each, marks=pytest.mark.packages) for each in [
        ("trixie", "deb", "nomad"), ("bookworm", "rpm", "consul"), ("bookworm", "tar", "nomad"),
        ("trixie", "tar", "etcd")])])
def test_from_install_to_removal_on_bare_machines(bare_fleet, suite, form, kind):
    fleet = bare_fleet(suite, form, kind)
    cluster = fleet.cluster
    stock = cluster[0].systemctl("cat")
    for machine in fleet:
        machine.install_package(form)
        machine.give_login(cluster)
    fleet.install()
    assert f"{fleet[0].program}-launch hook stop" in cluster[0].systemctl("cat")

    pids = [member.pid for member in cluster]
    in_parallel(lambda machine: machine.install_package(form, again=True), fleet)  # as an upgrade
    assert [member.pid for member in cluster] == pids
    fleet.assert_all_reboot_in_turn()

    member, machine, pid = cluster[0], fleet[0], cluster[0].pid
    cluster[1].systemctl("stop")
    machine.bowout("stop", "--wait=0").expect(3, "n2")
    cluster[1].start().wait_back()

    machine.remove_package(form)
    assert (member.pid, member.systemctl("cat")) == (pid, stock)
    assert machine.run("sh", "-c", f"find {UNITS} /run/systemd/system -name '*bowout*'; "
                       "systemctl list-units --state=active --no-legend 'bowout*'").out == ""
    member.systemctl("restart")
    member.wait_back()


# OpenSSL looks under the folder that it was built with: Debian's is /usr/lib/ssl, and Red Hat's
# /etc/pki/tls. There cert.pem leads to one bundle, and none of Debian's files exists.
TRUST = {
    "Debian": 'cp "$0" /usr/local/share/ca-certificates/ours.crt; update-ca-certificates',
    "Red Hat": 'rm -r /etc/ssl/certs; install -D "$0" /etc/pki/tls-ca-bundle.pem; '
               'ln -sf /etc/pki/tls-ca-bundle.pem /usr/lib/ssl/cert.pem',
}


def test_the_hosts_cas_are_trusted_unless_one_is_named(bare_fleet):
    fleet = bare_fleet("bookworm", "deb", "etcd", machines=1)
    machine, cluster = fleet[0], fleet.cluster
    machine.install_package("deb")
    cluster[0].systemctl("stop")  # or its CA would be discovered
    machine.give_login(cluster, **cluster.client._asdict())
    ask = ["status", "--backend=etcd", f"--endpoint={cluster[1].url}"]
    machine.bowout(*ask).expect(4, "not signed")
    for script in TRUST.values():
        machine.run("sh", "-ec", script, cluster.ca.cert).expect(0)
        assert "n3" in machine.bowout(*ask).out
        machine.bowout(*ask, "--cacert", cluster.client.cert).expect(4, "not signed")


@pytest.fixture(scope="module")
def arm64_root():
    release()
    return debian_root("--foreign", "bookworm", "arm64", "libc6", "libssl3", "libsystemd0",
                       "zlib1g")


@pytest.fixture
def arm64_program(arm64_root, tmp_path):
    script = tmp_path / "emulated"
    command = [need_program("qemu-aarch64-static"), "-L", arm64_root,
               str(unpack("deb", "arm64", tmp_path) / "bin/bowout")]
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
    with Network():
        yield script


@pytest.mark.packages
@pytest.mark.parametrize("kind", ["etcd", "consul", "nomad"])
def test_arm64_restarts_all_in_turn_and_refuses_beside_a_dead_peer(arm64_program, make_cluster,
                                                                   kind):
    cluster = make_cluster(kind, tls=True, auth=True)

    def restart(member):
        member.bowout("hook stop", "--hold=forever", program=arm64_program).expect(0)
        assert not member.alive()
        member.start().bowout("hook started", program=arm64_program).expect(0)

    with Writers(cluster) as writers, DownMonitor(cluster) as monitor:
        in_parallel(restart, cluster)
        writers.wait_progress()
    assert sorted(monitor.order) == ["n1", "n2", "n3"]
    assert not writers.lost()
    wait_for(lambda: cluster.slot() is None, "the slot to be freed")
    member, dead = cluster.wait_healthy().followers()
    dead.kill()
    member.bowout("stop", program=arm64_program).expect(3, dead.name)


@pytest.mark.packages
def test_arm64s_launcher_starts_its_bowout(arm64_root, tmp_path):
    """It runs another arm64 program, for which the kernel must know the emulator. A user namespace
    has a list of those to itself."""
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 7):
        raise Missing("a private binfmt_misc needs Linux 6.7")
    root = Path(shutil.copytree(arm64_root, tmp_path / "root", symlinks=True,
                                ignore=shutil.ignore_patterns("dev", "share", "gconv", "var")))
    output("tar", "-xf", package("tar", "arm64"), "-C", root)
    script = ("mount -t binfmt_misc none /proc/sys/fs/binfmt_misc; "
              "grep '^:' /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register; "
              "mkdir -p proc; mount --rbind /proc proc; "
              "chroot . /bowout/bin/bowout-launch --version")
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script]
    version = output("dpkg-deb", "--field", package("deb", "arm64"), "Version").strip()
    Result.of(command, command, cwd=root).expect(0, f"bowout {version}")
