"""The lab's hosts are apart from each other and from this machine, and end with the test."""
import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from lab import BOWOUT, ETCD_KINDS, ROOT, Host, wait_for
from lab.outcomes import holder
from lab.programs import process_state, spawn

pytestmark = pytest.mark.no_product


def test_files_mounts_processes_and_names_stay_on_their_host(host, tmp_path):
    paths = [f"{folder}/{tmp_path.name}" for folder in ("/etc", "/run", "/var/lib/bowout")]
    for path in paths:
        host.write(path, "ours")
    host.sh(f"mount -t tmpfs none {tmp_path}; touch {tmp_path}/mounted")
    sleeper = host.spawn(["sleep", "600"])
    assert host.sh("cat " + " ".join(paths)) == "ours" * 3
    assert host.read(f"/proc/{sleeper.own_pid}/cmdline") == "sleep\x00600\x00"
    with Host() as other:
        for path in *paths, f"{tmp_path}/mounted":
            assert not other.path(path).exists() and not Path(path).exists()
        assert "600" not in other.sh("ps -e -o args")
        assert (host.sh("uname -n"), other.sh("uname -n")) == (f"{host.name}\n", f"{other.name}\n")
    host.signal(sleeper.own_pid, signal.SIGTERM)
    assert sleeper.wait(60) == -signal.SIGTERM


def test_a_cut_parts_two_hosts_but_not_us(host):
    with Host() as other, other.listen(other.address, 7000):
        def reaches():
            with host.call(socket.socket) as probe:
                probe.settimeout(1)
                return probe.connect_ex((other.address, 7000)) == 0
        wait_for(reaches, "a connection")
        other.cut(host)
        assert not reaches()
        socket.create_connection((other.address, 7000), 60).close()
        other.mend()
        wait_for(reaches, "a connection")


def carries(sender, receiver, patience=60):
    sender.send(b"x")
    return bool(select.select([receiver], [], [], patience)[0])


@contextlib.contextmanager
def connection(caller, listener):
    """Both ends of a new connection from a host, or from us if that is None."""
    with caller.call(socket.socket) if caller else socket.socket() as near:
        near.settimeout(60)
        near.connect(listener.getsockname())
        with listener.accept()[0] as far:
            yield near, far


def test_a_one_way_cut_leaves_the_calls_from_the_other_side(host):
    with (Host() as other, host.listen(host.address, 7000) as here,
          other.listen(other.address, 7000) as there, connection(host, there) as (near, far)):
        host.cut_one_way(other)
        assert not carries(near, far, patience=1)
        with connection(other, here) as (caller, called):
            assert carries(caller, called) and carries(called, caller)
        host.mend()
        assert carries(near, far)


def test_a_closed_port_refuses_hosts_but_not_us(host):
    with Host() as other, host.listen(host.address, 7000) as port:
        def refuses(caller):
            with contextlib.suppress(ConnectionRefusedError), connection(caller, port):
                return False
            return True
        host.close_port(7000, to=[other])
        assert (refuses(other), refuses(host), refuses(None)) == (True, False, False)
        host.close_port(7000)
        assert (refuses(other), refuses(host), refuses(None)) == (True, True, False)
        host.mend()
        assert not refuses(other) and not refuses(host)


def test_a_stalled_port_accepts_and_hears_nothing(host):
    with host.listen(host.address, 7000) as port:
        host.stall_port(7000)
        with connection(host, port) as (near, far), connection(None, port) as ours:
            assert not carries(near, far, patience=1) and carries(*ours)
            host.mend()
            assert carries(near, far)


def test_a_host_dies_with_the_process_that_made_it():
    script = ("import lab, time\nwith lab.Network():\n"
              "    print(lab.Host().spawn(['sleep', '600']).pid, flush=True); time.sleep(600)")
    test = spawn([sys.executable, "-c", script], cwd=ROOT / "tests", stdout=subprocess.PIPE)
    with test.stdout:
        pid = int(test.stdout.readline())
    assert process_state(pid)
    test.kill()
    wait_for(lambda: process_state(pid) in (None, "Z"), "the host's process to end")


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_a_secured_member_from_yaml_under_its_own_account_needs_no_option(make_cluster, kind):
    cluster = make_cluster(kind, start=False, tls=True, auth=True, yaml=True)
    member = cluster[0]
    member.user = "etcd"
    cluster.start()
    assert os.stat(f"/proc/{member.process.pid}").st_uid == member.host.account("etcd")[0] != 0
    assert member.bowout("drain").expect(0).argv == [BOWOUT, "drain"]
    assert holder(cluster) == ("n1", "drain")
    assert list(member.state_dir.glob("*.json")) and not cluster[1].state_dir.exists()


def test_another_build_runs_where_it_is_asked_for(host):
    host.program = "/bin/echo"
    assert host.bowout("drain", user="consul").expect(0).out == "drain\n"
    host.bowout("--version", program=BOWOUT, user="consul").expect(0, "bowout")
