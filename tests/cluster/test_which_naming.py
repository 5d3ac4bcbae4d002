"""However a server is named, it has the same settings and the same state. A wrong name is said."""
import json

import pytest

from lab import KINDS, holds_for, wait_for
from lab.outcomes import findings, unchanged


@pytest.fixture(params=KINDS)
def cluster(shared_cluster, request):
    return shared_cluster(request.param)


def ways_to_name(member):
    return [("--pidfile", member.pidfile), ("--pid", member.pid), ("--endpoint", member.url),
            ("--server", member.name), ()]


def test_the_products_section_holds_however_the_server_is_named(cluster):
    member = cluster.followers()[0]
    member.configure(expect_voters=5)
    with unchanged(cluster):
        for way in ways_to_name(member):
            refusal = member.bowout("drain", "--json", *way).expect(3).json
            assert refusal["code"] == "expected-voters"


@pytest.mark.parametrize("kind", KINDS)
def test_the_sections_credentials_hold_however_the_server_is_named(make_cluster, kind):
    member = make_cluster(kind, 1, auth=True)[0]
    for way in ways_to_name(member):
        assert not findings(member.bowout("check", "--json", *way).expect(0), level="fail")


def test_a_section_that_names_its_server_is_not_anothers(make_cluster, host):
    cluster = make_cluster("etcd", hosts=[host, host])
    first, second = cluster[0], cluster[1]
    host.configure("etcd", {"pidfile": first.pidfile, "expect-voters": 5})
    host.configure("events", {"endpoint": second.url, "expect-voters": 7})
    host.bowout("drain", "--pid", first.pid).expect(3, "5 are expected")
    host.bowout("drain", "--pid", second.pid).expect(3, "7 are expected")
    host.configure("events", {})
    host.bowout("drain", "--pid", second.pid).expect(0)


def test_two_spellings_of_an_address_are_one_member(cluster):
    member = cluster.followers()[0]
    member.host.write("/etc/hosts", member.host.read("/etc/hosts") + f"{member.address} alias\n")
    by_name = member.url.replace(member.address, "alias")
    go = member.dir / "go"
    go.unlink(missing_ok=True)
    first = member.start_bowout("guard", "--", "sh", "-c",
                                f"until [ -e {go} ]; do sleep .05; done", endpoint=member.url)
    first.wait_log("running sh")
    member.bowout("guard", "--wait=0", "--", "true", endpoint=by_name).expect(3, "another drain")
    second = member.start_bowout("guard", "--", "true", endpoint=by_name)
    holds_for(lambda: "running true" not in second.err and cluster.slot(), 1,
              "the second guard to wait")
    go.touch()
    first.wait().expect(0)
    second.wait().expect(0)
    assert cluster.slot() is None
    [file] = member.state_dir.glob("*.json")
    assert json.loads(file.read_text())["counts"]["done"] == 2


def test_files_for_two_spellings_become_one_and_lose_nothing(cluster):
    member = cluster.followers()[0]
    member.bowout("drain").expect(0)
    [file] = member.state_dir.glob("*.json")
    state = json.loads(file.read_text())
    del state["server"]
    file.write_text(json.dumps(state))
    state["counts"].update(done=4, refused=2)
    (member.state_dir / "localhost-1-00000000.json").write_text(json.dumps(state))
    member.bowout("resume").expect(0)
    [file] = member.state_dir.glob("*.json")
    state = json.loads(file.read_text())
    assert (state["counts"]["done"], state["counts"]["refused"], state["drained"]) == (5, 2, False)


def test_the_file_of_another_machines_member_is_not_merged(cluster):
    member = cluster.followers()[0]
    member.bowout("drain").expect(0)
    [file] = member.state_dir.glob("*.json")
    state = json.loads(file.read_text())
    cloned = member.state_dir / "localhost-1-00000000.json"
    cloned.write_text(json.dumps({**state, "machine": "10.77.200.1", "server": None,
                                  "self": {**state["self"], "id": "1234"}}))
    member.bowout("resume").expect(0)
    assert json.loads(file.read_text())["counts"] == state["counts"] and cloned.exists()


@pytest.mark.parametrize("remembered", [False, True], ids=["unknown", "remembered"])
def test_a_name_that_fits_no_server_lists_the_one_that_runs(cluster, remembered):
    member = cluster.followers()[0]
    if remembered:
        member.bowout("resume").expect(0)
    stale = member.host.write("/run/stale.pid", "99999\n")
    with unchanged(cluster):
        for way in (["--pidfile", "/run/mistyped.pid"], ["--pid", 99999], ["--pidfile", stale],
                    ["--server", "n9"]):
            for command in "stop", "drain", "resume":
                member.bowout(command, *way).expect(2, str(way[1]), "--server", member.url)
            assert member.bowout("hook stop", *way).code != 0
        for command in "stop", "hook stop":
            member.bowout(command, endpoint=cluster.dead_url()).expect(4, "--server", member.url)


def test_a_name_that_fits_nothing_on_an_empty_host_is_no_success(host):
    for way in ["--pidfile", "/run/mistyped.pid"], ["--pid", 99999], ["--server", "etcd"], []:
        host.bowout("stop", *way).expect(2, "--endpoint")


def test_two_that_are_down_are_listed(make_cluster, host):
    cluster = make_cluster("etcd", hosts=[host, host])
    for member in cluster[0], cluster[1]:
        host.bowout("resume", "--server", member.name).expect(0)
    cluster[1].kill()
    host.bowout("stop", "--server", "n2").expect(0, "etcd:n2 is down")
    assert cluster[0].alive()
    cluster[0].kill()
    host.bowout("stop").expect(2, "--server", "etcd:n1", "etcd:n2")


@pytest.mark.parametrize("named", [False, True], ids=["discovered", "by its pidfile"])
def test_a_plain_stop_names_the_missing_credentials_and_goes_after_its_wait(cluster, named):
    member = cluster.followers()[0]
    secret = (["--user", "u", "--password-file"] if cluster.backend == "etcd" else ["--token-file"])
    way = ["--pidfile", member.pidfile] if named else []
    member.bowout("hook stop", "--wait=1s", *way, *secret, "/etc/missing").expect(0, "/etc/missing")
    wait_for(lambda: not member.alive(), "the server to exit")
    assert cluster.slot() is None  # it was not asked without them


def test_a_stop_event_signals_no_process_that_is_not_a_server(host):
    bystander = host.spawn(["sleep", "600"])
    pidfile = host.write("/run/server.pid", f"{bystander.own_pid}\n")
    for way in ["--pid", bystander.own_pid], ["--pidfile", pidfile]:
        host.bowout("hook", "stop", *way)
        assert host.process_state(bystander.own_pid) == "S"


@pytest.mark.parametrize("kind, names", [
    ("etcd", ("ETCDCTL_CERT", "ETCDCTL_KEY")),
    ("consul", ("CONSUL_CLIENT_CERT", "CONSUL_CLIENT_KEY")),
    ("nomad", ("NOMAD_CLIENT_CERT", "NOMAD_CLIENT_KEY")),
    ("vault", ("VAULT_CLIENT_CERT", "VAULT_CLIENT_KEY"))], ids=KINDS)
def test_the_pair_for_clients_in_the_servers_environment_is_used(make_cluster, kind, names):
    cluster = make_cluster(kind, 1, start=False, tls=True,
                           **({"seal": "shamir"} if kind == "vault" else {}))
    cluster[0].env.update(zip(names, cluster.client))
    cluster.start()
    target = cluster[0].bowout("check", "--json").expect(0).json["target"]
    assert (target["cert"], target["key"]) == tuple(cluster.client)


def test_help_lists_force_where_it_does_something(host):
    assert "--force" in host.bowout("evict", "--help").expect(0).out
    assert "--force" not in host.bowout("install", "--help").expect(0).out
    assert "--force does nothing" in host.bowout("install", "etcd", "--force", "--dry-run").err
