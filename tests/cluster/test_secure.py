"""Credentials that fail name their cause; a command then refuses, and a stop event stops."""
import re
import signal
from pathlib import Path

import pytest

from lab import CA, wait_for
from lab.outcomes import findings
from lab.pki import with_days

QUICK = ["--wait", "1s", "--timeout", "2s", "--kill-after", "10s"]


def pair(identity):
    return ["--cert", identity.cert, "--key", identity.key]


def failures(result):
    return " ".join(f["detail"] for f in findings(result, level="fail"))


def assert_fails_closed_and_stops_open(member, options, cause, env=None):
    cluster = member.cluster
    check = member.bowout("check", "--json", *options, env=env).expect(1)
    assert cause in failures(check) and all(f["fix"] for f in findings(check, level="fail"))
    member.bowout("stop", *options, env=env).expect(4, cause)
    assert member.alive() and cluster.slot() is None

    stop = member.bowout("hook stop", *options, *QUICK, env=env, timeout=13 + 15)
    stop.expect(0, cause)
    assert not member.alive() and member.name in cluster.voters()


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_a_wrong_ca(shared_cluster, tmp_path, kind):
    cluster = shared_cluster(kind, tls=True, auth=True)
    options = ["--cacert", CA(tmp_path).cert]
    assert_fails_closed_and_stops_open(cluster.followers()[0], options, "not signed by a CA")


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_an_expired_client_certificate(shared_cluster, kind):
    cluster = shared_cluster(kind, tls=True, auth=True)
    options = pair(with_days(cluster.ca, cluster.client, -1))
    assert_fails_closed_and_stops_open(cluster.followers()[0], options, "expired")


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_a_missing_client_certificate(shared_cluster, tmp_path, kind):
    cluster = shared_cluster(kind, tls=True, auth=True)
    member = cluster.followers()[0]
    bare = tmp_path / "bare"  # so that the server's own is not discovered
    bare.write_text("name: x" if kind == "etcd" else "server = true")
    options = ["--cacert", cluster.ca.cert, "--server-config", bare,
               "--backend", kind, "--endpoint", member.url, "--pid", member.pid]
    assert_fails_closed_and_stops_open(member, options, "requires a client certificate")


def test_a_token_without_rights(shared_cluster):
    cluster = shared_cluster("consul", tls=True, auth=True)
    token = cluster.add_token("idle", 'agent_prefix "" { policy = "read" }')
    member = cluster.followers()[0]
    check = member.bowout("check", "--json", "--token-file", token).expect(1)
    assert "bowout/" in failures(check) and "operator" in failures(check)
    assert_fails_closed_and_stops_open(member, ["--token-file", token], "the token lacks")


def test_a_wrong_password(shared_cluster):
    cluster = shared_cluster("etcd", tls=True, auth=True)
    member = cluster.followers()[0]
    member.configure(login=False)
    assert_fails_closed_and_stops_open(member, [], "authentication failed",
                                       env={"ETCDCTL_USER": "root:wrong"})


def test_an_expired_server_certificate_under_run(make_cluster):
    member = make_cluster("etcd", 1, start=False, tls=True)[0]
    member.identity = with_days(member.cluster.ca, member.identity, -1)
    running = member.start_under_bowout(*QUICK)
    wait_for(member.listening, "the server to start")
    member.bowout("drain").expect(4, "the server's certificate has expired")
    # With no option, the server's certificate is ours too.
    for options, name in ([], "client"), (pair(member.cluster.client), "server"):
        check = member.bowout("check", "--json", *options).expect(1)
        assert "expired on" in findings(check, f"{name}-certificate", "fail")[0]["detail"]
    running.signal(signal.SIGTERM)
    running.wait(13 + 15).expect(0, "expired")
    assert not member.listening()


def test_a_certificate_near_its_end_is_a_warning(shared_cluster):
    cluster = shared_cluster("etcd", tls=True, auth=True)
    soon = with_days(cluster.ca, cluster.client, 10)
    check = cluster[0].bowout("check", "--json", *pair(soon)).expect(0)
    assert re.search("in (9|10) days", findings(check, "client-certificate", "warn")[0]["detail"])


def test_a_server_certificate_without_client_usage(make_cluster):
    cluster = make_cluster("etcd", 1, start=False, tls=True)
    member = cluster[0]
    member.identity = cluster.ca.issue("serves", [member.address], usage="serverAuth")
    member.start()
    wait_for(lambda: member.request("GET", "/health")[0] == 200, "the server to start")
    check = member.bowout("check", "--json").expect(1)
    [usage] = findings(check, "client-usage", "fail")
    assert member.identity.cert in usage["detail"] and "clientAuth" in usage["fix"]
    member.bowout("drain").expect(4, "clientAuth")

    # kubeadm leaves one beside it that will do.
    for source, suffix in zip(cluster.client, ["crt", "key"]):
        Path(cluster.ca.folder / f"healthcheck-client.{suffix}").symlink_to(source)
    member.bowout("check").expect(0, "healthcheck-client.crt")
