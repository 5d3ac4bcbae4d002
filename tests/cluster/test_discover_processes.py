"""Which process is the server, and what it may tell us."""
import os
import shutil
import signal

import pytest

from lab import BOWOUT, CA, need_program, wait_for
from lab.outcomes import findings, holder, unchanged


@pytest.fixture
def alone(host, make_cluster):
    """alone(kind): the member of a new cluster of one on the host, not yet started."""
    def make(kind, **options):
        return make_cluster(kind, 1, start=False, hosts=[host], **options)[0]
    return make


def passing_check(host, *options, **keywords):
    """The target, once the server is up."""
    def passes():
        result = host.bowout("check", "--json", *options, **keywords)
        return result.code == 0 and result.json["target"]
    return wait_for(passes, "the check to pass", every=0.1)


@pytest.mark.parametrize("listen, dialled", [("0.0.0.0", "127.0.0.1"), ("[::]", "[::1]")])
def test_a_wildcard_is_dialled_on_loopback_under_a_certified_name(host, alone, listen, dialled):
    member = alone("etcd", tls=True)
    member.config["listen-client-urls"] = f"https://{listen}:{member.port}"
    member.identity = member.cluster.ca.issue("named", ["kv.example.org"])
    member.start()
    target = passing_check(host)
    assert (target["endpoint"], target["tls_server_name"]) == (
        f"https://{dialled}:{member.port}", "kv.example.org")


def test_etcd_with_automatic_tls(host, alone):
    member = alone("etcd")
    url = f"https://{member.address}:{member.port}"
    member.config = {"auto-tls": "true", "listen-client-urls": url, "advertise-client-urls": url}
    member.start()
    assert passing_check(host)["cacert"] == f"{member.data_dir}/fixtures/client/cert.pem"


def test_a_template_is_read_from_the_listening_sockets(host, alone):
    member = alone("consul")
    host.run(need_program("ip"), "address", "add", "192.0.2.5/32", "dev", "lo").expect(0)
    member.config["client_addr"] = (
        '{{ GetAllInterfaces | include "network" "192.0.2.0/24" | attr "address" }}')
    member.start()
    assert passing_check(host)["endpoint"] == f"http://192.0.2.5:{member.port}"
    assert passing_check(host, "--server-config", member.config_file)["pid"] == member.pid


def test_a_file_that_changed_since_the_start_is_pointed_out(host, alone):
    member = alone("consul").start()
    passing_check(host)
    member.config["ports"] = {"http": member.port + 1}
    member.write_config()
    [note] = findings(host.bowout("check", "--json").expect(0), "discovery", "warn")
    assert "changed since it started" in note["detail"]


def test_the_server_is_found_below_a_shell(host, alone):
    member = alone("etcd")
    member.start(["sh", "-c", '"$@"; true', "sh", *member.command()])
    assert passing_check(host, "--pid", member.pid)["endpoint"] == member.url


def test_a_fork_that_has_yet_to_start_its_program_is_no_server(host, alone, tmp_path):
    """Consul forks at its start and for each script check. A shell can stay in that state."""
    member = alone("consul").start()
    passing_check(host)
    shutil.copy("/bin/sh", tmp_path / "consul")
    (tmp_path / "agent").write_text("(touch forked; sleep 600; :) & sleep 600; :")
    parent = host.spawn([tmp_path / "consul", "agent"], cwd=tmp_path)
    wait_for((tmp_path / "forked").exists, "the fork")
    host.bowout("status").expect(2, "2 servers run here")
    parent.kill()
    parent.wait()
    assert host.bowout("check", "--json").expect(0).json["target"]["pid"] == member.pid


def test_files_in_a_container_are_found_through_its_mounts(host, alone):
    member = alone("etcd", tls=True)
    pki, inside = member.cluster.ca.folder, member.dir / "in side"
    inside.mkdir()
    command = [word.replace(str(pki), str(inside)) for word in member.command()]
    member.start(["unshare", "--mount", "sh", "-c", 'mount --bind "$1" "$2"; shift 2; exec "$@"',
                  "sh", pki, inside, *command])
    assert passing_check(host)["cert"] == member.identity.cert


def test_two_of_a_kind_are_listed_and_server_picks_one(host, make_cluster):
    cluster = make_cluster("etcd", hosts=[host, host])
    with unchanged(cluster):
        host.bowout("drain").expect(2, "--server", "etcd:n1", "etcd:n2", cluster[1].url)
        host.bowout("drain", "--server", "n3").expect(2, "no server here goes by 'n3'")
    for name in "n2", "etcd:n2", cluster[1].pid:
        assert passing_check(host, "--server", name)["endpoint"] == cluster[1].url
    assert passing_check(host, "--endpoint", cluster[0].url)["pid"] == cluster[0].pid
    host.bowout("drain", "--server", "n2").expect(0)
    assert holder(cluster) == ("n2", "drain")


def test_a_clients_variable_never_leads_to_a_change_of_another_member(host, make_cluster):
    cluster = make_cluster("etcd")
    member, other, third = cluster
    stale = {"ETCDCTL_ENDPOINTS": f"{other.address}:{other.port}"}
    with unchanged(cluster):  # no server runs on the host
        assert host.bowout("status", "--json", env=stale).expect(0).json["self"] == "n2"
        host.bowout("drain", env=stale).expect(3)
    with unchanged(cluster):
        member.bowout("stop", env=stale).expect(3)
        assert findings(member.bowout("check", "--json", env=stale).expect(1), "environment")
    member.bowout("drain", env={"ETCDCTL_ENDPOINTS": f"{third.url},{member.url}"}).expect(0)
    assert holder(cluster) == ("n1", "drain")


def test_guard_with_no_option_outlives_the_process_that_it_found(make_cluster):
    cluster = make_cluster("etcd", tls=True)
    member = cluster[0]
    member.bowout("guard", "--", *member.restart_command()).expect(0)
    assert member.starts == 2 and holder(cluster) is None


def test_a_repeat_of_stop_with_no_option_is_success_only_where_bowout_has_met_one(host, alone):
    host.bowout("stop").expect(2, "server runs on this host")
    member = alone("etcd").start()
    passing_check(host)
    host.bowout("stop").expect(0, "stopped pid")
    member.wait_exit()
    report = host.bowout("stop", "--json").expect(0, "already stopped", member.name).json
    assert (report["code"], report["changed"]) == ("already-stopped", False)
    host.bowout("stop", "--backend", "consul").expect(2)
    with host.listen(member.address, member.port):  # a server by another name
        host.bowout("stop").expect(2)
    member.start()
    passing_check(host)
    host.bowout("resume").expect(0)
    member.kill()
    host.bowout("stop").expect(0, "already stopped", "etcd:n1 is down")


def test_run_with_no_option_reads_its_child(make_cluster):
    cluster = make_cluster("etcd", start=False, tls=True)
    member = cluster[0]
    member.start([BOWOUT, "run", "--", *member.command()])
    cluster.start().make_leader(member)
    member.signal(signal.SIGTERM)
    assert member.wait_exit() == 0
    assert holder(cluster) == ("n1", "stop") and "handed leadership" in member.log()


def test_another_users_server_gets_no_token_until_it_is_named(host, alone):
    member = alone("consul", auth=True)
    member.user = "nobody"
    member.configure(login=False)
    member.start().cluster.wait_healthy()
    env = {"CONSUL_HTTP_TOKEN": member.cluster.token}
    host.bowout("drain", env=env).expect(2, "runs as nobody", "--pid")
    assert host.bowout("check", "--json", env=env).expect(1).json["target"]["endpoint"] is None
    assert passing_check(host, "--pid", member.pid, env=env)["endpoint"] == member.url

    os.chown(member.pidfile, *host.account("nobody"))
    assert passing_check(host, "--pidfile", member.pidfile, env=env)["endpoint"] == member.url
    os.chown(member.pidfile, 0, 0)
    os.utime(member.pidfile, (0, 0))  # stale: its number has gone to the stranger since
    host.bowout("drain", "--pidfile", member.pidfile, env=env).expect(2, "runs as nobody")


def test_the_products_own_account_is_trusted(host, alone):
    member = alone("etcd")
    member.user = "etcd"
    member.start()
    assert passing_check(host)["endpoint"] == member.url


def test_a_stranger_cannot_have_us_read_what_it_could_not(host, alone):
    member = alone("consul")
    private = member.cluster.secret_file("private", "root-alone-may-read-this")
    member.env["CONSUL_HTTP_TOKEN_FILE"] = str(member.dir / "link")
    member.user = "nobody"
    member.start()
    (member.dir / "link").symlink_to(private)
    assert passing_check(host, "--pid", member.pid)["token_file"] is None

    member.config_file.unlink()
    member.config_file.symlink_to(private)
    host.bowout("drain", "--pid", member.pid).expect(2, "permission denied")


def test_a_look_alike_names_neither_files_nor_an_address(host, alone):
    real, fake = alone("etcd"), alone("etcd")
    authority = CA(fake.dir / "pki")
    fake.env = {"ETCD_LISTEN_CLIENT_URLS": real.url, "ETCD_CERT_FILE": authority.cert,
                "ETCD_TRUSTED_CA_FILE": authority.cert}
    fake.user = "nobody"
    fake.start([shutil.copy(need_program("sleep"), fake.cluster.dir / "etcd"), "--", "infinity"])
    real.start()
    target = passing_check(host)  # it is not even a second candidate
    assert (target["pid"], target["cacert"]) == (real.pid, None)
    host.bowout("drain", "--pid", fake.pid).expect(2, "runs as nobody", "is not seen to")


def test_a_server_in_another_network_is_not_this_hosts(host, alone):
    member = alone("etcd")
    member.config["listen-client-urls"] = f"http://127.0.0.1:{member.port}"
    script = f'ip link set lo up; ip address add {member.address} dev lo; exec "$@"'
    member.start(["unshare", "--net", "sh", "-c", script, "sh", *member.command()])
    wait_for(lambda: "ready to serve" in member.log(), "the server to start")
    host.bowout("drain").expect(2, "a network of its own")
    host.bowout("drain", "--pid", member.pid).expect(2, "no address that we can reach")
