"""Will the server come back? Its certificates and keys."""
import shutil
from pathlib import Path

import pytest

from lab import CA, ServerError, holds_for, wait_for
from lab.outcomes import findings, unchanged
from lab.pki import with_days

pytestmark = pytest.mark.slow
PEER_FINDING = {"etcd": "peer-certificate", "consul": "rpc-certificate", "nomad": "rpc-certificate"}


def secure_peers(member, authority, identity, verify=True):
    """TLS between the members, and none for clients."""
    files = {"ca_file": authority.cert, "cert_file": identity.cert, "key_file": identity.key}
    if member.cluster.backend == "etcd":
        member.peer_url = member.peer_url.replace("http:", "https:")
        member.config = {"peer-cert-file": identity.cert, "peer-key-file": identity.key}
        if verify:
            member.config["peer-trusted-ca-file"] = authority.cert
        else:
            member.env["SSL_CERT_FILE"] = authority.cert
    elif member.cluster.backend == "consul":
        member.config = {**files, "verify_outgoing": True, "verify_incoming_rpc": True}
    else:
        member.config = {"tls": {**files, "rpc": True}}


def with_peer_tls(make_cluster, kind, **options):
    """A follower, whose certificate has expired since its start."""
    cluster = make_cluster(kind, start=False)
    authority = CA(cluster.dir / "pki")
    identities = {m: authority.issue(m.name, m.certificate_names()) for m in cluster}
    for member, identity in identities.items():
        secure_peers(member, authority, identity, **options)
    member = cluster.start().followers()[0]
    assert findings(member.bowout("check", "--json").expect(0), PEER_FINDING[kind], "ok")
    identity = identities[member]
    shutil.copy(with_days(authority, identity, -1).cert, identity.cert)
    return member, identity.cert


def takes_a_write(member):
    try:
        member.put("comeback", "yes", timeout=1)
    except ServerError:
        return False
    return True


@pytest.mark.parametrize("kind", PEER_FINDING)
def test_an_expired_peer_certificate_refuses_a_drain(make_cluster, kind):
    member, cert = with_peer_tls(make_cluster, kind)
    with unchanged(member.cluster):
        [finding] = findings(member.bowout("check", "--json").expect(1), level="fail")
        assert finding["name"] == PEER_FINDING[kind] and f"{cert} expired" in finding["detail"]
        refusal = member.bowout("drain", "--json").expect(3, cert, "--allow-no-return").json
        assert refusal["code"] == "no-return"
    member.restart()
    holds_for(lambda: not takes_a_write(member), 4, "the member to stay out")


def test_an_etcd_whose_peers_do_not_verify_callers_does_come_back(make_cluster):
    member, cert = with_peer_tls(make_cluster, "etcd", verify=False)
    assert findings(member.bowout("check", "--json").expect(0), "peer-certificate", "warn")
    member.bowout("drain").expect(0, "may not come back", cert)
    member.restart()
    wait_for(lambda: takes_a_write(member), "the member to rejoin")


def test_a_restart_holds_where_the_expired_certificate_shuts_bowout_out_too(make_cluster):
    member = make_cluster("etcd", 1, tls=True)[0]
    cert = Path(member.identity.cert)
    valid = cert.read_text()
    shutil.copy(with_days(member.cluster.ca, member.identity, -1).cert, cert)
    held = member.start_bowout("hook stop", "--json", "--wait=1s", "--hold=forever",
                               env={"MAINPID": member.pid})
    held.wait_log("would not come back.*expired")
    holds_for(member.alive, 2, "the restart to hold")
    cert.write_text(valid)
    assert "identify" not in held.wait().expect(0).json["skipped"]
    assert not member.alive()


@pytest.mark.parametrize("fault", ["missing", "empty", "other-key"])
def test_tls_files_that_do_not_load_refuse_a_drain(make_cluster, fault):
    cluster = make_cluster("nomad", 1, start=False)
    member, authority = cluster[0], CA(cluster.dir / "pki")
    identity = authority.issue("n1", member.certificate_names())
    secure_peers(member, authority, identity)
    cluster.start()
    Path(identity.key).unlink()
    if fault != "missing":
        shutil.copy(authority.key if fault == "other-key" else "/dev/null", identity.key)
    member.bowout("drain").expect(3, identity.key)
    assert member.restart().wait_exit() != 0
