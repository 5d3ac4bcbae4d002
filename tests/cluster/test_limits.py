"""bowout with fewer rights or descriptors than it would like."""
import contextlib
import os
import shutil
import signal
import socket
import struct

import pytest

from lab import KINDS, need_program, wait_for
from lab.daemon import Api, restart_under_run, usage
from lab.outcomes import holder

# All that the units of release 0.1.0 allow.
FEW_RIGHTS = "--bounding-set=-all,+dac_override,+dac_read_search,+kill,+sys_ptrace"


def set_acl(path, uid, rights, others):
    entries = [(1, 7, 0), (2, rights, uid), (4, 0, 0), (16, 7, 0), (32, others, 0)]
    os.setxattr(path, "system.posix_acl_access",
                struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries))


@pytest.mark.parametrize("kind", KINDS)
def test_without_setuid_a_file_is_read_only_if_the_server_could(make_cluster, kind):
    member = make_cluster(kind, 1, start=False, **({"yaml": True} if kind == "etcd" else {}))[0]
    member.user = "nobody"
    member.cluster.start()
    uid, _ = member.host.account("nobody")

    def expect(readable):
        for wrap in ([], [need_program("setpriv"), FEW_RIGHTS]):
            os.utime(member.config_file, (1, 2))  # a read sets the first of these anew
            result = member.host.bowout("check", "--pid", member.pid, wrap=wrap)
            assert (member.config_file.stat().st_atime != 1) == readable, result
            if readable:
                result.expect(0, member.url)

    expect(readable=True)
    folder = member.cluster.dir / "roots"
    (folder / "inner").mkdir(parents=True)
    os.chmod(copy := shutil.copy(member.config_file, folder / "inner"), 0o644)
    member.config_file.unlink()
    member.config_file.symlink_to(copy)
    folder.chmod(0o700)
    expect(readable=False)
    folder.chmod(0o711)
    expect(readable=True)
    set_acl(folder, uid, rights=0, others=5)
    expect(readable=False)
    set_acl(folder, uid, rights=1, others=0)
    expect(readable=True)


@pytest.mark.parametrize("kind", KINDS)
def test_slow_clients_of_the_api_cannot_starve_a_stop(make_cluster, kind):
    cluster = make_cluster(kind)
    member = cluster.followers()[0]
    if kind == "consul":  # it inherits the limit, and checks it
        member.config["limits"] = {"http_max_conns_per_client": 100}
    running = restart_under_run(member, wrap=[need_program("prlimit"), "--nofile=256"])
    address, before = Api(running).address, usage(running.process.pid)["descriptors"]
    with contextlib.ExitStack() as stack:
        for number in range(400):  # from four addresses, since each has a limit of its own
            client = stack.enter_context(member.host.call(socket.socket))
            client.bind((f"127.0.0.{number % 4 + 1}", 0))
            client.setblocking(False)
            client.connect_ex(address)
            with contextlib.suppress(BlockingIOError, ConnectionError):
                client.send(b"GET /v1/status HTTP/1.1\r\n")
        wait_for(lambda: usage(running.process.pid)["descriptors"] >= before + 50,
                 "the API to be busy")
        running.signal(signal.SIGTERM)
        running.wait().expect(0, "took the slot", "quorum holds")
    assert holder(cluster) == (member.name, "stop")
