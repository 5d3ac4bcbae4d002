"""Root comes to a wrapper's state folder, and the account that owns it gains nothing by that."""
import json
import socket
import subprocess

import pytest

from lab import need_program, wait_for
from lab.daemon import child_pid, restart_under_run
from lab.outcomes import holder

pytestmark = pytest.mark.slow
FOLDER = "/var/lib/wrapped"
ROOTS = "/etc/roots-own"

# As sudo does, it becomes root in every respect, and runs what follows "--" as its caller.
SET_USER_ID = """#define _GNU_SOURCE
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
    uid_t caller = getuid();
    while (strcmp(*words++, "--")) continue;
    if (setresuid(0, 0, 0) != 0) return 1;
    if (fork() == 0) return setresuid(caller, caller, caller) || execv(*words, words);
    return wait(0) < 0;
}"""


def wrap(member):
    """Restart it under a wrapper of its own account. Return the wrapper and its state file."""
    member.user = member.cluster.backend
    member.host.account(member.user)
    member.host.sh(f"install -d -o {member.user} {FOLDER}")
    for option, path in member.cluster.login.items():
        if option.endswith("-file"):
            member.host.sh(f"chown {member.user} {path}")
    running = restart_under_run(member, "--state-dir", FOLDER)
    [file] = wait_for(lambda: [file for file in member.host.path(FOLDER).glob("*.json")
                               if json.loads(file.read_text())["peers"]], "the wrapper's state")
    return running, file


def crash(member, running):
    member.host.signal(child_pid(running), 9)
    running.wait()


def edit(file, server=None, **fields):
    state = json.loads(file.read_text())
    state["server"].update(server or {})
    file.write_text(json.dumps({**state, **fields}))


def roots_copy(member, path, name):
    """A copy that only root can read."""
    with open(path) as original:
        return member.host.write(f"{ROOTS}/{name}", original.read(), 0o600)


def callers(listener):
    """What each connection that waits at the listener has sent."""
    listener.setblocking(False)
    sent = []
    while True:
        try:
            connection = listener.accept()[0]
        except BlockingIOError:
            return sent
        with connection:
            connection.settimeout(5)
            sent.append(connection.recv(65536))


def set_user_id_program(host, name, tmp_path):
    subprocess.run([need_program("cc"), "-xc", "-o", tmp_path / name, "-"], input=SET_USER_ID,
                   text=True, check=True)
    return host.write(f"/run/programs/{name}", (tmp_path / name).read_bytes(), 0o4755)


def test_no_file_of_roots_is_read_for_a_set_user_id_server(host, tmp_path):
    program = set_user_id_program(host, "consul", tmp_path)
    config = host.write(f"{ROOTS}/consul.json", '{"ports": {"http": 18999}}', 0o600)
    main = host.spawn([program, "agent", f"-config-file={config}", "--", "/bin/sleep", "600"],
                      user="consul")
    wait_for(lambda: host.children(main.own_pid), "the program to have become root")
    with host.listen("127.0.0.1", 18999) as listener:
        host.bowout("hook", "stop", "--wait=1s", "--timeout=1s", env={"MAINPID": main.own_pid})
        assert callers(listener) == []
    assert main.wait(30) < 0


def test_a_set_user_id_parent_does_not_choose_roots_folder(make_cluster, tmp_path):
    member = make_cluster("etcd").followers()[0]
    host = member.host
    parent = set_user_id_program(host, "bowout", tmp_path)
    host.sh(f"install -d -m 755 {ROOTS}")
    member.terminate()
    member.user = "etcd"
    member.start([parent, "run", "--state-dir", ROOTS, "--", *member.command()])
    member.cluster.wait_healthy()
    assert "Uid:\t0\t0\t0" in host.read(f"/proc/{member.pid}/status")
    member.bowout("drain").expect(0)
    assert not list(host.path(ROOTS).iterdir())
    assert list(member.state_dir.glob("*.json"))


def test_root_drains_under_a_wrapper_whose_account_has_no_name(make_cluster):
    member = make_cluster("etcd").followers()[0]
    _, file = wrap(member)
    member.host.sh("sed -i /^etcd:/d /etc/passwd /etc/group")
    member.bowout("drain", "--pid", member.pid).expect(0)
    assert holder(member.cluster) == (member.name, "drain")
    assert json.loads(file.read_text())["drained"]
    assert {each.stat().st_uid for each in file.parent.iterdir()} == {file.parent.stat().st_uid}


@pytest.mark.parametrize("server", ["down", "frozen"])
@pytest.mark.parametrize("given", ["file", "variable"])
def test_roots_token_goes_to_no_peer_that_the_account_wrote_down(make_cluster, server, given):
    cluster = make_cluster("consul", auth=True)
    member = cluster.followers()[0]
    running, file = wrap(member)
    token = roots_copy(member, cluster.login["token-file"], "token")
    member.configure(login=False, **({"token_file": token} if given == "file" else {}))
    variables = {"CONSUL_HTTP_TOKEN": member.host.read(token).strip()} if given != "file" else {}
    if server == "down":
        crash(member, running)
    else:
        member.host.signal(child_pid(running), 19)
    with member.host.listen(member.address, 18999) as listener:
        edit(file, peers=[f"http://{member.address}:18999"])
        result = member.bowout("status", "--state-dir", FOLDER, "--timeout=3s", env=variables)
        assert callers(listener) == []
    result.expect(4, *(["--peers"] if server == "down" else []))


def test_peers_are_asked_with_a_token_that_the_account_has_too(make_cluster):
    member = make_cluster("consul", auth=True, tls=True).followers()[0]
    crash(member, wrap(member)[0])
    assert len(member.bowout("status", "--json", "--state-dir", FOLDER).expect(0)
               .json["members"]) == 3


def test_a_key_that_the_state_names_is_opened_with_the_accounts_rights(make_cluster):
    cluster = make_cluster("etcd", tls=True)
    member = cluster.followers()[0]
    running, file = wrap(member)
    crash(member, running)
    key = roots_copy(member, cluster.client.key, "key")
    edit(file, server={"cert": cluster.client.cert, "key": key})
    member.host.sh(f"chmod 644 {cluster.client.cert}")
    member.bowout("status", "--state-dir", FOLDER).expect(4, key)
    member.bowout("stop", "--state-dir", FOLDER).expect(0, "is down")
    member.host.sh(f"chown etcd {key}")
    member.bowout("status", "--state-dir", FOLDER).expect(0)


@pytest.mark.parametrize("field", ["endpoint", "peers"])
def test_root_calls_no_unix_socket_that_the_state_names(make_cluster, field):
    member = make_cluster("etcd").followers()[0]
    running, file = wrap(member)
    crash(member, running)
    member.host.sh(f"install -d -m 700 {ROOTS}")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(member.host.path(f"{ROOTS}/socket")))
        listener.listen()
        url = f"unix:{ROOTS}/socket"
        edit(file, **({"peers": [url]} if field == "peers" else {"server": {"endpoint": url}}))
        result = member.bowout("status", "--state-dir", FOLDER, "--timeout=2s")
        assert callers(listener) == []
    result.expect(4, "is down")


@pytest.mark.parametrize("owner", ["root", "stranger"])
def test_an_earlier_state_is_merged_into_the_wrappers_only_if_root_wrote_it(make_cluster, owner):
    member = make_cluster("etcd").followers()[0]
    member.host.account(owner)
    member.bowout("resume").expect(0)
    [earlier] = member.state_dir.glob("*.json")
    edit(earlier, counts={"refused": 41})
    member.host.sh(f"chown -R {owner} /var/lib/bowout")
    _, file = wrap(member)
    member.bowout("drain").expect(0)
    refused = json.loads(file.read_text())["counts"]["refused"]
    assert (earlier.exists(), refused) == ((False, 41) if owner == "root" else (True, 0))
