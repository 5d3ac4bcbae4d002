"""Logins, and where credentials may go."""
import pytest

from lab import CA, ETCD_KINDS, Proxy, Reply
from lab.outcomes import holder


@pytest.mark.parametrize("kind", ETCD_KINDS)
def test_guard_logs_in_again_after_the_restart_has_voided_its_token(make_cluster, kind):
    cluster = make_cluster(kind, auth=True)
    leader = cluster.leader()
    result = leader.bowout("guard", "-v", "--", *leader.restart_command()).expect(0)
    assert holder(cluster) is None and cluster.leader() is not leader
    assert "root-password" not in result.err


def test_release_that_wants_a_login_for_every_call(shared_cluster):
    """From 3.4.42 and 3.5.28 even a status needs one. The proxy makes any release behave so."""
    cluster = shared_cluster("etcd", auth=True)
    leader, seen = cluster.leader(), []

    def strict(request):
        if request.path.endswith("/Authenticate"):
            return None
        if "token" not in request.headers:
            return Reply.grpc(code=3, text="etcdserver: user name is empty")
        seen.append(request.headers["token"])
        if request.path.endswith("/MoveLeader") and len(set(seen)) == 1:
            return Reply.grpc(code=16, text="etcdserver: invalid auth token")
        return None

    with Proxy(leader, strict) as proxy:
        leader.configure(login=False)
        leader.bowout("drain", endpoint=proxy.url).expect(4, "--user")
        leader.configure()
        leader.bowout("drain", endpoint=proxy.url).expect(0)
    assert len(set(seen)) == 2 and cluster.leader() is not leader


def test_wrong_password_and_missing_rights_name_their_cause(shared_cluster):
    cluster = shared_cluster("etcd", auth=True)
    member = cluster[0]
    powerless = cluster.add_user("powerless", "its-password")
    for user, words in [("root", "wrong user or password"), ("powerless", "permission denied")]:
        member.configure(user=user, password_file=powerless)
        result = member.bowout("stop").expect(4, words)
    assert "/bowout/" in result.err or "Status needs the role root" in result.err
    assert member.alive()


def test_password_for_a_cluster_without_logins_does_no_harm(make_cluster):
    cluster = make_cluster("etcd", 1)
    cluster[0].bowout("unlock", "--user", "root", "--password-file",
                      cluster.secret_file("password", "unused")).expect(0)


def test_credentials_for_an_https_endpoint_never_go_to_an_http_peer(make_cluster):
    cluster = make_cluster("etcd", start=False, tls=True, auth=True)
    local, plain, _ = cluster
    plain.config["listen-client-urls"] = f"{plain.url},http://{plain.address}:12381"
    with Proxy(plain) as proxy:
        proxy.upstream = (plain.address, 12381)
        plain.config["advertise-client-urls"] = proxy.url
        cluster.start()
        guard = local.bowout("guard", "--peers", proxy.url, "--", "true")
        if cluster.status_needs_login():
            guard.expect(3, "n2: wants a login, which we do not send over http")
        else:
            guard.expect(0)
        cluster[2].kill()
        local.kill()  # so that only the cleartext peer is left to go through
        assert local.bowout("unlock", "--peers", proxy.url, "--timeout", "1s").code != 0
    assert proxy.requests
    for request in proxy.requests:
        assert "token" not in request.headers and b"root-password" not in request.body


def test_tls_failures_name_their_cause(make_cluster, tmp_path):
    cluster = make_cluster("etcd", 1, tls=True)
    member, other = cluster[0], CA(tmp_path)
    stranger = other.issue("stranger", usage="clientAuth")
    for_servers = cluster.ca.issue("for-servers", usage="serverAuth")
    trust = ["--cacert", cluster.ca.cert]
    for options, words in [
        (["--cacert", other.cert], "not signed by a CA"),
        ([*trust, "--cert", stranger.cert, "--key", stranger.key], "rejects our client cert"),
        ([*trust, "--cert", for_servers.cert, "--key", for_servers.key], "clientAuth"),
        ([*cluster.credentials, "--tls-server-name", "elsewhere.test"], "for another name"),
    ]:
        for _ in range(3):  # the alert races with the reset that follows it
            member.bowout("status", *options).expect(4, words)


def test_a_port_that_speaks_tls_is_recognised_without_the_systems_cas(make_cluster):
    member = make_cluster("etcd", 1, tls=True)[0]
    member.host.sh("mount -t tmpfs none /etc/ssl")
    member.bowout("status", endpoint=member.url.replace("https", "http")).expect(4, "use https://")
