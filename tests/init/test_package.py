"""The ways to get bowout: a git clone, the release tarball, and the Debian and RPM packages."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import ROOT, Missing, need_program
from lab.programs import CACHE, clean_env

pytestmark = pytest.mark.slow
JOBS = os.cpu_count()
# Both builds compile alike, one folder below the sources, so that the second comes from the cache.
QUICK = {"CC": "ccache gcc", "CCACHE_DIR": str(CACHE / "ccache"), "CCACHE_NOHASHDIR": "1",
         "CFLAGS": "-O0 -g1", "DEB_CFLAGS_SET": "-O0 -g1", "CPPFLAGS": "", "DEB_CPPFLAGS_SET": ""}


def run(folder, *argv, **env):
    done = subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, check=False,
                          env={**clean_env(), **QUICK, **env})
    assert done.returncode == 0, f"{argv}:\n{done.stdout[-6000:]}"
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The build folder of a clone of what is committed, configured as the manual says."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    folder = tmp_path_factory.mktemp("clone")
    run(ROOT, need_program("git"), "clone", "--quiet", ".", folder)
    [line] = [line for line in (folder / "docs/install.md").read_text().splitlines()
              if line.startswith("autoreconf")]
    run(folder, "sh", "-c", line, enable_dependency_tracking="no")
    build = folder / "build"
    run(build, "make", f"-j{JOBS}")
    return build


@pytest.fixture(scope="module")
def tarball(clone):
    run(clone, "make", "dist")
    [made] = clone.glob("bowout-*.tar.gz")
    return made


@pytest.fixture(scope="module")
def package(tarball, tmp_path_factory):
    """Built from the tarball of `make dist`, so that it also shows that to be whole."""
    if not shutil.which("dh"):
        raise Missing("debhelper is not installed: run tests/setup")
    folder = tmp_path_factory.mktemp("package")
    run(folder, "tar", "-xf", tarball)
    run(*folder.glob("bowout-*"), "dpkg-buildpackage", "--build=binary", "--no-sign",
        DEB_BUILD_OPTIONS=f"nocheck noautodbgsym parallel={JOBS}")
    [deb] = folder.glob("bowout_*.deb")
    return deb


def test_build_from_a_git_clone_drains_a_leader(clone, make_cluster):
    cluster = make_cluster("etcd")
    leader = cluster.leader()
    run(clone, "src/bowout", "drain", *leader.bowout_options())
    assert cluster.leader() is not leader
    assert cluster.slot()["holder"]["name"] == leader.name


def test_the_manuals_build_leaves_room_for_those_of_the_demo_and_the_tests(clone, tmp_path):
    run(tmp_path, clone.parent / "configure", "--disable-dependency-tracking")
    assert (tmp_path / "Makefile").exists()


def test_the_sources_compile_against_musl(tarball, tmp_path):
    """Debian has none of the libraries for musl, so nothing is linked."""
    headers = tmp_path / "include"
    headers.mkdir()
    machine = run(tmp_path, "gcc", "-print-multiarch").strip()
    for name in ("linux", "asm-generic", "openssl", "protobuf-c", "jansson.h", "jansson_config.h",
                 "microhttpd.h", "ini.h", "yaml.h", "zlib.h", "zconf.h", f"{machine}/asm",
                 f"{machine}/curl"):
        (headers / Path(name).name).symlink_to(Path("/usr/include", name))
    shutil.copytree(f"/usr/include/{machine}/openssl", headers / "more/openssl")
    run(tmp_path, "tar", "-xf", tarball)
    [source] = tmp_path.glob("bowout-*")
    run(source, "./configure", "--enable-werror", "--without-systemd", "CFLAGS=-O0",
        "--disable-dependency-tracking", f"CC={need_program('musl-gcc')}",
        f"DEPS_CFLAGS=-isystem {headers} -isystem {headers}/more")
    (source / "built.mk").write_text("include Makefile\nbuilt: $(BUILT_SOURCES)\n")
    run(source, "make", "-f", "built.mk", "built")
    run(source, "make", f"-j{JOBS}", "src/libbowout.a", "CFLAGS=-fsyntax-only", "AR=true",
        "RANLIB=true")


def test_rpm_builds_from_the_tarball_and_passes_rpmlint(clone, tarball, tmp_path):
    """With --nodeps, since rpm knows nothing of what Debian has installed. Its script that
    compresses manual pages names sh, but needs bash."""
    run(tmp_path, need_program("rpmbuild"), "-ta", "--nodeps", "--nocheck", tarball,
        f"--define=_topdir {tmp_path}", "--define=__brp_compress bash /usr/lib/rpm/brp-compress")
    [rpm] = tmp_path.glob("RPMS/*/bowout-[0-9]*.rpm")
    said = run(tmp_path, need_program("rpmlint"), "--config", ROOT / "contrib/rpm/rpmlint.toml",
               "--strict", rpm, *tmp_path.glob("SRPMS/*.rpm"))
    assert "2 packages" in said and " 0 errors, 0 warnings" in said
    version = run(tmp_path, "rpm", "-qp", "--queryformat", "%{VERSION}", rpm)
    assert version in run(clone, "src/bowout", "--version").split()
    files = run(tmp_path, "rpm", "-qlp", rpm).split()
    for program in ("bowout", "bowout-launch"):
        assert f"/usr/bin/{program}" in files and f"/usr/share/man/man8/{program}.8.gz" in files


def test_package_passes_lintian(package):
    run(package.parent, need_program("lintian"), "--allow-root", "--fail-on=error", package)


def test_package_has_the_version_of_its_program(clone, package):
    version = run(clone, "dpkg-deb", "--field", package, "Version").strip()
    assert version in run(clone, "src/bowout", "--version").split()


def test_package_drains_a_leader_and_never_stops_a_server(package, make_cluster, boot):
    cluster = make_cluster("etcd", start=False)
    machine = boot(cluster, bowout=False)
    etcd = machine.adopt(cluster[0])
    deb = shutil.copy(package, cluster.dir)
    machine.run("dpkg", "--install", deb).expect(0)
    cluster.start().make_leader(etcd)
    machine.bowout("drain").expect(0)
    assert cluster.leader() is not etcd
    assert cluster.slot()["holder"]["name"] == "n1"
    machine.bowout("resume").expect(0)

    stock = etcd.systemctl("cat")
    etcd.install().expect(0, "/usr/bin/bowout-launch hook stop")
    for mode in ("sidecar", "wrapper"):
        etcd.set_up(mode)
        before = etcd.server_pid(), cluster.term()
        machine.run("dpkg", "--install", deb).expect(0)  # runs the scripts of an upgrade
        assert "/usr/bin/bowout" in etcd.systemctl("cat") + machine.run(
            "systemctl", "cat", "bowout@etcd").out
        assert (etcd.server_pid(), cluster.term()) == before

    machine.run("dpkg", "--purge", "bowout").expect(0)
    assert (etcd.server_pid(), cluster.term()) == before
    assert etcd.systemctl("cat") == stock
    assert cluster.slot() is None
