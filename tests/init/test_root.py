"""What the server's account can get out of the bowout that systemd runs as root: nothing."""
import subprocess

import pytest

from lab import need_program, wait_for
from lab.outcomes import findings
from machine import CLEAN

KINDS = ["etcd", "consul", "nomad"]
MARKS = "/run/marks"  # only root can write here
ROOTS_FILE = "/etc/default/roots"
MARKER = f"""#include <sys/stat.h>
__attribute__((constructor)) static void mark(void) {{ mkdir("{MARKS}/preloaded", 0700); }}"""


def prepared(member, mode, *lines):
    """Installed, with `lines` and then an EnvironmentFile= in the server's own folder."""
    member.machine.run("sh", "-ec", f"rm -rf {MARKS} {member.dir}/env; mkdir {MARKS}").expect(0)
    member.override(*lines, f"EnvironmentFile=-{member.dir}/env")
    return member.set_up(mode)


def server_sets(member, **variables):
    member.machine.run("setpriv", "--reuid=server", "--regid=server", "--clear-groups", "tee",
                       member.dir / "env",
                       text="".join(f"{name}={value}\n" for name, value in variables.items())
                       ).expect(0)


@pytest.fixture
def unit(shared_unit):
    """shared_unit, whose environment file is gone after the test."""
    used = []
    yield lambda kind: used.append(shared_unit(kind)) or used[-1]
    for member in used:
        (member.dir / "env").unlink(missing_ok=True)


def marking_library(member):
    path = member.dir / "marker.so"
    subprocess.run([need_program("cc"), "-shared", "-fPIC", "-xc", "-o", path, "-"], input=MARKER,
                   text=True, check=True)
    return path


def marks(member):
    return member.machine.run("ls", MARKS).expect(0).out.split()


def as_the_first_release_wrote_it(member):
    member.machine.run("sh", "-ec", "cd /etc/systemd/system; sed -i -e s/bowout-launch/bowout/ "
                       "-e 's/ CAP_SETUID CAP_SETGID//' bowout*@* */zz-bowout.conf").expect(0)
    member.machine.systemctl("daemon-reload")


def assert_drained_stop(member):
    member.systemctl("stop")
    assert member.state() == CLEAN
    assert member.cluster.slot()["holder"]["name"] in ("n1", "n1.global")


@pytest.mark.parametrize("kind, mode", [*((kind, "hook") for kind in KINDS), ("consul", "sidecar")])
def test_root_obeys_no_variable_of_the_servers_file(unit, kind, mode):
    member = prepared(unit(kind), mode)
    server_sets(member, LD_PRELOAD=marking_library(member), BOWOUT_LOG_FILE=f"{MARKS}/log",
                LD_DEBUG="libs", LD_DEBUG_OUTPUT=f"{MARKS}/loader")
    assert_drained_stop(member)
    assert marks(member) == []
    assert "warning: ignoring $LD_PRELOAD" in member.journal()
    assert "ignoring $BOWOUT_LOG_FILE" in member.journal()
    assert "ignoring $MAINPID" not in member.journal()


def test_the_server_keeps_its_own_variables(unit):
    etcd = prepared(unit("etcd"), "hook")
    server_sets(etcd, ITS_OWN="kept")
    etcd.systemctl("restart")
    assert "ITS_OWN=kept" in etcd.machine.read(f"/proc/{etcd.pid}/environ").split("\0")


@pytest.mark.parametrize("first_release", [False, True])
def test_systemds_variables_cannot_be_feigned(unit, first_release):
    consul = prepared(unit("consul"), "hook")
    machine = consul.machine
    if first_release:
        as_the_first_release_wrote_it(consul)
    bystander = int(machine.run("sh", "-c", "sleep infinity >/dev/null 2>&1 & echo $!").out)
    server_sets(consul, MAINPID=bystander, INVOCATION_ID="0" * 32, BOWOUT_LOG_FILE=f"{MARKS}/log",
                HELD_BY_BOWOUT_BOWOUT_LOG_FILE=f"{MARKS}/held")
    consul.systemctl("stop")
    assert machine.read(f"/proc/{bystander}/cmdline")
    assert marks(consul) == []
    assert consul.state() == CLEAN
    assert consul.cluster.slot()["holder"]["name"] == "n1"


def test_a_failure_of_the_server_still_fails_the_unit(unit):
    consul = prepared(unit("consul"), "hook", "Restart=no")
    server_sets(consul, EXIT_STATUS=0, EXIT_CODE="killed")
    consul.signal(15)  # Consul then exits 1
    wait_for(lambda: consul.show("ActiveState") in ("failed", "inactive"), "the unit to end")
    assert consul.state() == ("failed", "exit-code")


@pytest.mark.parametrize("overridden", [False, True])
def test_roots_variables_reach_the_hook(unit, overridden):
    etcd = unit("etcd")
    etcd.machine.write(ROOTS_FILE, f'BOWOUT_REASON="root\'s \\"own\\""\nLD_DEBUG=libs\n'
                       f"LD_DEBUG_OUTPUT={MARKS}/loader\n", mode=0o600)
    prepared(etcd, "hook", f"Environment=BOWOUT_LOG_FILE={MARKS}/log BOWOUT_REASON=earlier",
             f"EnvironmentFile={ROOTS_FILE}")
    if overridden:
        server_sets(etcd, BOWOUT_REASON="the server's", BOWOUT_LOG_FILE=f"{MARKS}/other")
    assert_drained_stop(etcd)
    assert etcd.cluster.slot()["reason"] == 'root\'s "own"'
    assert {name.split(".")[0] for name in marks(etcd)} == {"loader", "log"}


def test_nothing_is_ignored_where_all_files_are_roots(unit):
    etcd = unit("etcd")
    etcd.machine.write(ROOTS_FILE, "BOWOUT_REASON=mine\n")
    etcd.override(f"EnvironmentFile={ROOTS_FILE}", "EnvironmentFile=-/etc/default/none-*")
    assert_drained_stop(etcd.set_up("hook"))
    assert etcd.cluster.slot()["reason"] == "mine"
    assert "warning: ignoring" not in etcd.journal()


@pytest.mark.parametrize("setting, script", [
    ("/run/e/env", "chown server env"),
    ("/run/e/env", "chgrp server env; chmod g+w env"),
    ("/run/e/env", "chown server ."),
    ("/run/e/link", "mkdir its; chown server its; ln -s ../env its/link; ln -s its/link link"),
    ("/run/e/*/env", "mkdir its; chown server its; mv env its"),
])
def test_a_file_is_the_servers_if_any_step_to_it_is(unit, setting, script):
    etcd = unit("etcd")
    etcd.machine.run("sh", "-ec", "rm -rf /run/e; mkdir /run/e; cd /run/e; "
                     f"echo BOWOUT_REASON=obeyed >env; {script}").expect(0)
    etcd.override(f"EnvironmentFile={setting}")
    assert_drained_stop(etcd.set_up("hook"))
    assert etcd.cluster.slot()["reason"] != "obeyed"


def test_root_does_not_work_in_the_servers_folder(unit):
    etcd = unit("etcd")
    prepared(etcd, "hook", f"WorkingDirectory={etcd.dir}", "Environment=BOWOUT_LOG_FILE=hook.log")
    assert_drained_stop(etcd)
    assert not (etcd.dir / "hook.log").exists()
    assert "took the slot" in etcd.machine.read("/hook.log")


def test_a_repeat_of_install_closes_a_unit_of_the_first_release(unit):
    consul = prepared(unit("consul"), "hook")
    as_the_first_release_wrote_it(consul)
    [exposure] = findings(consul.machine.bowout("check", "--json").expect(1), "exposure", "fail")
    assert f"{consul.dir}/env" in exposure["detail"] and "bowout install" in exposure["fix"]
    assert consul.install("--json").json["changed"] is True
    assert not findings(consul.machine.bowout("check", "--json"), "exposure")
    server_sets(consul, LD_PRELOAD=marking_library(consul))
    assert_drained_stop(consul)
    assert marks(consul) == []


def test_without_the_launcher_no_open_hook_is_installed(unit):
    etcd = unit("etcd")
    etcd.machine.run("mv", "/usr/bin/bowout-launch", "/usr/bin/gone").expect(0)
    try:
        etcd.override(f"EnvironmentFile=-{etcd.dir}/env")
        etcd.machine.bowout("install", "etcd").expect(3, f"{etcd.dir}/env", "bowout-launch")
        assert "bowout" not in etcd.show("ExecStop")
        etcd.override()
        assert_drained_stop(etcd.set_up("hook"))
    finally:
        etcd.machine.run("mv", "/usr/bin/gone", "/usr/bin/bowout-launch").expect(0)


@pytest.mark.parametrize("first_release", [False, True])
def test_the_sidecar_reads_no_file_that_the_server_could_not(unit, first_release):
    consul = unit("consul").set_up("sidecar")
    machine, config = consul.machine, consul.config_file
    if first_release:
        as_the_first_release_wrote_it(consul)
    copy = f"/run/closed/{config.name}"
    machine.run("sh", "-ec", f"install -d -m 700 /run/closed; install -m 644 {config} {copy}; "
                f"touch -a -d @1 {copy}; mv {config} {config}.kept; ln -s {copy} {config}"
                ).expect(0)
    try:
        machine.systemctl("restart", "bowout@consul")
        consul.wait_sidecar()
        consul.systemctl("stop")
    finally:
        machine.run("mv", f"{config}.kept", config).expect(0)
    assert machine.run("stat", "--format=%X", copy).out == "1\n"  # a read would have set it
    consul.start().wait_back()
    consul.wait_sidecar()
    assert_drained_stop(consul)
