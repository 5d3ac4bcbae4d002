"""Secrets go to the server, and nowhere else."""
from pathlib import Path

import pytest

from lab import Proxy
from lab.etcd import ROOT_PASSWORD


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_no_secret_is_shown_or_stored(shared_cluster, tmp_path, kind):
    cluster = shared_cluster(kind, tls=True, auth=True)
    member = cluster.followers()[0]
    secret = ROOT_PASSWORD if kind == "etcd" else cluster.token
    key = Path(member.identity.key).read_text().splitlines()[1]
    variable = "ETCDCTL_USER" if kind == "etcd" else "CONSUL_HTTP_TOKEN"
    value = f"root:{secret}" if kind == "etcd" else secret
    log, seen = tmp_path / "log", []

    def run(code, *command, **keywords):
        result = member.bowout(*command, "-v", "--log-file", log, **keywords).expect(code)
        seen.extend([result.out, result.err, *result.argv, cluster.slot_text() or ""])

    run(0, "drain", "--json")
    run(0, "check")
    run(0, "status", "--json")
    member.configure(login=False)
    run(0, "check", "--json", env={variable: value})
    run(0, "resume", env={variable: value})
    run(1, "check", env={variable: value + "x"})
    run(4, "drain", "--json", env={variable: value + "x"})
    seen += [path.read_text() for path in [log, *member.state_dir.rglob("*")] if path.is_file()]
    assert any("holder" in text for text in seen)
    assert not [text for text in seen if secret in text or key in text]


@pytest.mark.parametrize("options", [
    ["--user", "root:hunter2"],
    ["--endpoint", "https://root:hunter2@127.0.0.1:1"],
    ["--peers", "https://127.0.0.1:1/?token=hunter2"],
])
def test_a_secret_in_the_wrong_place_is_refused_and_not_repeated(shared_cluster, options):
    member = shared_cluster("etcd", tls=True, auth=True)[0]
    result = member.bowout("drain", "-v", "--json", *options).expect(2)
    assert "hunter2" not in result.out + result.err


def test_a_password_for_https_never_goes_to_a_peer_over_http(shared_cluster, make_cluster):
    member = shared_cluster("etcd", tls=True, auth=True).followers()[0]
    with Proxy(make_cluster("etcd", 1)[0], lambda request: None) as peer:
        member.bowout("status", "--peers", peer.url)
        member.bowout("resume").expect(0)  # so that its host knows of it
        member.kill()
        for command in "status", "unlock":
            member.bowout(command, "--peers", peer.url, "--timeout", "2s")
    assert peer.requests
    for request in peer.requests:
        assert "token" not in {name.lower() for name in dict(request.headers)}
        assert ROOT_PASSWORD.encode() not in (request.body or b"")
