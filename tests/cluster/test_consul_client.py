"""Client agents whose leave is hard to confirm, or whose certificate we cannot verify."""
import pytest

from lab import in_parallel, need_program, wait_for
from lab.outcomes import findings

pytestmark = pytest.mark.slow
NO_LEAVING_SIGNAL = {"leave_on_terminate": False, "skip_leave_on_interrupt": True}


def lose_gossip(client):
    client.host.run(need_program("nft"), f"""table ip deaf {{ chain out {{
        type filter hook output priority 0; udp sport {client.serf_port} drop; }}; }}""").expect(0)


def test_a_leave_that_no_server_hears_is_unconfirmed(make_cluster):
    consul = make_cluster("consul", 1)
    server = consul[0]
    jobs = [(consul.add_client(), "leave"), (consul.add_client(), "leave", "--peers", server.url),
            (consul.add_client(NO_LEAVING_SIGNAL), "leave"), (consul.add_client(), "stop")]

    def leave(job):
        client, command, *options = job
        lose_gossip(client)
        result = client.bowout(command, "--json", "--kill-after", "60s", *options)
        report = result.expect(int(command == "leave"), "unconfirmed").json
        assert not report["left"] and not client.alive() and "removed" not in result.err
        return report["code"], report["skipped"]

    assert in_parallel(leave, jobs) == 3 * [("leave-failed", [])] + [("stopped", ["leave"])]
    assert all(server.gossip()[job[0].name] != "left" for job in jobs)


def test_a_leave_is_confirmed_though_the_name_begins_another_node_s_id(make_cluster):
    consul = make_cluster("consul", 1, start=False)
    server = consul[0]
    server.id = "c1" + server.id[2:]
    client = consul.start().add_client()
    assert client.bowout("leave", "--json").expect(0).json["left"]
    assert server.api("GET", f"/v1/catalog/node/{client.name}")["Node"]["Node"] == server.name


def test_a_token_that_is_shown_no_node_confirms_nothing(make_cluster):
    consul = make_cluster("consul", 1, auth=True)
    agent = 'agent_prefix "" { policy = "read" }\n'
    tokens = [consul.add_token("blind", agent),
              consul.add_token("seeing", agent + 'node_prefix "" { policy = "read" }')]
    jobs = [(consul.add_client(), token) for token in tokens]
    blind, seeing = in_parallel(lambda job: job[0].bowout("stop", "--json", "--token-file", job[1]),
                                jobs)
    assert not blind.expect(0, "unconfirmed", "may not read node").json["left"]
    assert seeing.expect(0).json["left"] and consul[0].gossip()["c2"] == "left"


def test_an_auto_encrypt_client_is_stopped_and_its_ca_is_named(make_cluster, tmp_path):
    consul = make_cluster("consul", 1, tls=True)
    server = consul[0]
    server.config = {"auto_encrypt": {"allow_tls": True}, "connect": {"enabled": True}}
    server.restart()
    roots = wait_for(lambda: server.api("GET", "/v1/connect/ca/roots")["Roots"], "a Connect CA")
    (tmp_path / "root.pem").write_text(roots[0]["RootCert"])
    client = consul.add_client({"auto_encrypt": {"tls": True}, "cert_file": None, "key_file": None,
                                "verify_incoming": None, "client_addr": "127.0.0.1"}, start=False)
    client.start()
    wait_for(lambda: client.bowout("status", "--cacert", tmp_path / "root.pem").code == 0,
             "the client to answer under the Connect CA")

    client.bowout("drain").expect(4, "auto_encrypt", "Connect CA")
    [warning] = findings(client.bowout("check", "--json").expect(0), "server", "warn")
    assert "auto_encrypt" in warning["detail"] and "--cacert" in warning["fix"]
    client.bowout("hook started", env={"MAINPID": client.pid}).expect(0)
    client.bowout("stop").expect(0, "unconfirmed")
    assert not client.alive()
    wait_for(lambda: server.gossip()[client.name] == "left", "the server to hear the leave")
