"""Vault with a transit seal: what differs from the other backends."""
import json
import tarfile
from pathlib import Path

import pytest

from lab import Proxy, Reply, Writers, server_program, wait_for
from lab.outcomes import findings, findings_by_name, holder, unchanged
from lab.secured import assert_needs_no_option
from lab.vault import as_hcl, paste


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("vault")


def test_the_active_node_stops_without_a_step_down(cluster):
    active = cluster.leader()
    with Writers(cluster) as writers:
        stopped = active.bowout("stop", "--json").expect(0).json
        writers.wait_progress()
    assert (stopped["handoff"], stopped["skipped"], stopped["killed"]) == ("on-signal", [], False)
    assert active.exit_status() == 0 and "stepping down" not in active.log()
    assert cluster.leader() is not active and not writers.lost()


def test_a_successor_cannot_be_named(cluster):
    active, (standby, other) = cluster.leader(), cluster.followers()
    with unchanged(cluster):
        for member, command in (standby, "handover"), (active, "drain"), (active, "stop"):
            member.bowout(command, "--to", other.name).expect(2, "takes no successor's name")


def test_a_snapshot_is_saved_through_a_standby(cluster, tmp_path):
    """Which would answer it with a redirect."""
    cluster.followers()[0].bowout("drain", "--snapshot", tmp_path / "saved").expect(0, "verified")
    with tarfile.open(tmp_path / "saved") as archive:
        assert {"state.bin", "SHA256SUMS.sealed"} < set(archive.getnames())


def test_a_key_that_an_operator_has_deleted_is_a_free_slot(cluster):
    """`vault kv delete` keeps the version, with which the next write has to compare."""
    first, second = cluster.followers()
    first.bowout("drain").expect(0)
    cluster.admin("DELETE", "bowout/data/slot")
    second.bowout("drain").expect(0)
    assert holder(cluster) == (second.name, "drain")


def test_a_load_balancer_in_the_clients_variable_is_not_taken_for_this_node(cluster):
    member, other = cluster.followers()
    assert_needs_no_option(member, member.url, env={"VAULT_ADDR": other.url})


def test_a_node_whose_id_was_edited_still_takes_its_turn(cluster):
    member, owner = cluster.followers()
    owner.bowout("drain").expect(0)
    for node_id in "renamed", owner.name:
        member.config_file.write_text(member.config_file.read_text().replace(
            "node_id =", f'node_id = "{node_id}" #'))
        with unchanged(cluster):
            member.bowout("stop").expect(3, f"{owner.name} owns the slot")
    member.write_config()


def test_no_secret_follows_a_redirect_to_another_cluster(cluster):
    """The standby names a stranger as the active node, and redirects each call there."""
    standby, transit = cluster.followers()[0], cluster.transit

    def pose(request):
        if request.path.endswith("/leader"):
            return Reply(200, json.dumps(cluster.leader().standing()).encode())
        return Reply(200, json.dumps(transit.api("GET", "/v1/sys/seal-status")).encode())

    with Proxy(standby, pose) as stranger:
        def mislead(request):
            if request.path.endswith("/leader"):
                return Reply(200, json.dumps({**standby.standing(),
                                              "leader_address": stranger.url}).encode())
            if request.path.endswith("/seal-status"):
                return request.forward()
            return (f"HTTP/1.1 307 -\r\nLocation: {stranger.url}{request.path}\r\n"
                    "Content-Length: 0\r\n\r\n").encode()
        with Proxy(standby, mislead) as local:
            result = standby.bowout("drain", "--server-config", standby.config_file,
                                    "--timeout=1s", *cluster.credentials, endpoint=local.url)
    assert result.code != 0 and "307" in result.err, result
    assert {request.path for request in stranger.requests} == {"/v1/sys/leader",
                                                               "/v1/sys/seal-status"}
    assert not any("x-vault-token" in map(str.lower, request.headers)
                   for request in stranger.requests)


def test_check_notices_what_auto_unseal_rests_on(cluster):
    member, other = cluster.followers()
    assert findings_by_name(member.bowout("check", "--json").expect(0))["unseal"]["level"] == "ok"
    for address, cause in ((other.url, "is this very cluster"),
                           (f"http://{other.address}:8100", "runs on a host of this cluster"),
                           (cluster.dead_url(), "does not serve")):
        member.config = {"seal": {"transit": {"address": address}}}
        member.write_config()
        [finding] = findings(member.bowout("check", "--json"), "unseal", "warn")
        assert address in finding["detail"] and cause in finding["detail"]
    member.config = {}
    member.write_config()


def test_openbao_is_found_by_its_program_and_its_variables(cluster):
    """Vault itself, under OpenBao's name, shows only that discovery tells the two apart."""
    member = cluster.followers()[0]
    member.kill()
    member.configure(login=False)
    program = member.host.write("/run/bao", "", 0o755)
    member.host.run("mount", "-n", "--bind", cluster.program, program).expect(0)
    member.start([program, *member.command()[1:]])
    cluster.wait_healthy()
    token = Path(cluster.add_token("nothing", {"lab/*": ["read"]})).read_text()
    for options in [], ["--server", "openbao"], ["--backend", "vault"]:
        checked = member.bowout("check", "--json", *options, *cluster.credentials).expect(0)
        assert checked.json["target"]["pid"] == member.pid
        assert "OpenBao" in findings_by_name(checked)["server"]["detail"]
    [rights] = findings(member.bowout("check", "--json", env={"BAO_TOKEN": token}),
                        "rights", "fail")
    assert "bao policy write" in rights["fix"] and "export BAO_ADDR=" in rights["fix"]
    member.kill()


LISTENERS = [{"address": "10.77.0.1:8300", "tls_disable": "true"},
             {"tls_cert_file": "cert.pem", "tls_key_file": "key.pem", "address": "[::]:8400"}]


@pytest.mark.parametrize("name, text", [
    ("vault.hcl", as_hcl({"listener": {"tcp": LISTENERS}, "storage": {"raft": {"node_id": "a"}}})),
    ("vault.json", json.dumps({"listener": [{"tcp": each} for each in LISTENERS],
                               "storage": {"raft": {"node_id": "a"}}}))], ids=["hcl", "json"])
def test_each_listener_keeps_its_own_settings(host, name, text):
    path = host.write(f"/etc/vault.d/{name}", text)
    target = host.bowout("check", "--json", "--server-config", path).json["target"]
    assert (target["backend"], target["endpoint"], target["name"]) == (
        "vault", "https://[::1]:8400", "a")


def test_handover_has_the_active_node_step_down(cluster):
    """It comes last on this cluster, since that node then sleeps for ten seconds."""
    before = cluster.leader()
    result = cluster.followers()[0].bowout("handover", "--json").expect(0).json
    assert result["leader"] == cluster.leader().name != before.name


def test_the_active_node_leaves_and_a_dead_one_is_evicted(make_cluster):
    cluster = make_cluster("vault", 4)
    active = cluster.leader()
    with Writers(cluster) as writers:
        assert active.bowout("leave", "--json").expect(0).json["left"]
        writers.wait_progress()
    assert active.exit_status() == 0 and active.name not in cluster.voters()
    assert cluster.slot() is None and not writers.lost()

    member, dead = cluster.followers()
    member.bowout("evict", dead.name).expect(3, "is not down")
    dead.kill()
    member.bowout("evict", "--dead").expect(0)
    assert cluster.voters() == sorted(m.name for m in cluster.up())


def test_nodes_with_made_up_ids_behind_a_load_balancer(make_cluster):
    """No node has a node_id, each advertises the same address, and each listens on all of its own.
    The seal's token is in the environment, where a stop inherits it."""
    cluster = make_cluster("vault", start=False)
    for member in cluster:
        member.env["VAULT_TOKEN"] = cluster.transit.token
        member.config = {"api_addr": cluster.dead_url(), "seal": {"transit": {"token": None}},
                         "storage": {"raft": {"node_id": None}},
                         "listener": {"tcp": {"address": f"0.0.0.0:{member.port}"}}}
    member, dead = cluster.start().followers()
    member.bowout("drain").expect(0)
    assert cluster.slot()["holder"] == {"id": (member.data_dir / "node-id").read_text(),
                                        "name": member.address, "voter": True}
    member.bowout("resume").expect(0)
    dead.kill()
    member.bowout("drain").expect(3, f"{dead.address}: connection refused")
    member.configure(login=False)
    member.bowout("drain", env=member.env).expect(4, "no login was given")


def test_a_vault_that_stores_in_consul_is_pointed_to_groups(make_cluster):
    if Path(server_program("vault")).resolve().name == "bao":
        pytest.skip("OpenBao cannot store in Consul")
    consul = make_cluster("consul", 1)
    store = {"raft": None, "consul": {"address": f"{consul[0].address}:{consul[0].port}",
                                      "disable_registration": "true"}}
    vault = make_cluster("vault", 1, start=False, seal="shamir", hosts=consul.hosts,
                         prepared=False, config={"storage": store})[0].start()
    wait_for(vault.listening, "Vault to listen")
    made = vault.api("PUT", "/v1/sys/init", {"secret_shares": 1, "secret_threshold": 1})
    vault.cluster.key, vault.cluster.token = made["keys"][0], made["root_token"]
    vault.unseal().bowout("drain", "--server", "vault").expect(3, "no quorum of its own", "--group")

    checked = vault.bowout("check", "--json").expect(0)
    assert checked.json["target"]["backend"] == "consul"
    [neighbour] = findings(checked, "neighbours", "warn")
    assert "no quorum of its own" in neighbour["detail"] and "--group" in neighbour["fix"]

    wait_for(lambda: vault.standing().get("is_self"), "it to be active")
    group = "--server", "vault", "--group", "vaults"
    [rights] = findings(vault.bowout("check", "--json", *group), "rights", "fail")
    paste(vault, rights)
    vault.bowout("drain", *group).expect(0)
    assert "vaults" in str(vault.cluster.admin("LIST", "bowout/metadata/groups"))
    vault.bowout("resume", *group).expect(0)
