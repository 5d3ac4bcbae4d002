"""Logging in to Vault over TLS, and each way in which that or the mount can be wrong."""
import os
import uuid
from pathlib import Path

import pytest

from lab import wait_for
from lab.doubt import Restart, assert_keep_waiting
from lab.outcomes import findings, holder, unchanged
from lab.secured import assert_needs_no_option
from lab.vault import RULES, paste


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("vault", tls=True)


def failure(member, name, *options):
    [finding] = findings(member.bowout("check", "--json", *options).expect(1), name, "fail")
    return finding


def new_role(cluster, **settings):
    """Return its name, and the options that log in with it."""
    name, secret = f"role-{os.urandom(4).hex()}", str(uuid.uuid4())
    cluster.add_role(name, name, secret, **settings)
    return name, ["--role-id", name, "--secret-id-file", cluster.secret_file(name, secret)]


def test_the_fix_for_a_bare_cluster_is_all_that_it_takes(make_cluster):
    cluster = make_cluster("vault", 1, tls=True, prepared=False)
    member = cluster[0]
    paste(member, failure(member, "login"))
    checked = member.bowout("check", "--json", "--policy=leave").expect(0)
    assert checked.json["target"]["cacert"] == cluster.ca.cert and checked.json["target"]["role_id"]
    policy = cluster.admin("GET", "sys/policies/acl/bowout")["data"]["policy"]
    assert all(f'path "{path}"' in policy for path in RULES) and policy.count("path") == len(RULES)


def test_tls_needs_no_option(cluster):
    assert_needs_no_option(cluster[0], cluster[0].url)


@pytest.mark.parametrize("options, cause", [
    (None, "nothing is mounted at bowout/"), ({"version": "1"}, "KV mount of version 1")])
def test_a_wrong_mount_is_named_and_mended(cluster, options, cause):
    member = cluster.followers()[0]
    cluster.admin("DELETE", "sys/mounts/bowout")
    if options:
        cluster.admin("POST", "sys/mounts/bowout", {"type": "kv", "options": options})
    member.bowout("stop").expect(2, cause)
    finding = failure(member, "mount")
    assert cause in finding["detail"] and member.alive()
    assert not options or member.api("LIST", "/v1/bowout/", accept=(404,)) is None
    paste(member, finding)
    member.bowout("drain").expect(0)
    assert holder(cluster) == (member.name, "drain")


@pytest.mark.parametrize("path", ["bowout/data/*", "sys/ha-status"])
def test_a_denied_path_is_named(cluster, path):
    member = cluster.followers()[0]
    token = cluster.add_token("lacking", {key: RULES[key] for key in RULES if key != path})
    with unchanged(cluster):
        member.bowout("stop", "--token-file", token).expect(4, f'lacks path "{path}"')
    finding = failure(member, "rights", "--token-file", token)
    assert path in finding["detail"] and " policy write bowout" in finding["fix"]


def test_an_expired_secret_id_is_tried_once_and_a_new_one_at_once(cluster):
    """Five rejections would lock the role out for a quarter of an hour."""
    member = cluster.followers()[0]
    name, login = new_role(cluster)
    cluster.admin("POST", f"auth/approle/role/{name}/secret-id/destroy",
                  {"secret_id": Path(login[3]).read_text().strip()})
    for _ in range(6):
        member.bowout("drain", *login).expect(4, "the secret id has expired", login[3])
    assert "secret-id" in failure(member, "login", *login)["fix"]
    restart = Restart(member, *login).wait_cause("the secret id has expired")
    assert_keep_waiting(restart, seconds=2)

    made = cluster.admin("POST", f"auth/approle/role/{name}/secret-id")
    Path(cluster.secret_file("new", made["data"]["secret_id"])).replace(login[3])
    restart.assert_goes_in_turn()


def test_a_wait_logs_in_once_and_again_when_its_token_is_gone(cluster):
    member, owner = cluster.followers()
    _, login = new_role(cluster, token_type="service")

    def tokens():
        return set(cluster.admin("LIST", "auth/token/accessors")["data"]["keys"])
    owner.bowout("drain").expect(0)
    before = tokens()
    restart = Restart(member, *login).wait_cause("our turn")
    assert_keep_waiting(restart, seconds=2)
    [accessor] = tokens() - before
    cluster.admin("POST", "auth/token/revoke-accessor", {"accessor": accessor})
    owner.bowout("resume").expect(0)
    restart.assert_goes_in_turn()


def test_an_expired_token_is_named_and_a_renewed_file_is_read_again(cluster):
    member, owner = cluster.followers()
    file = Path(cluster.add_token("agent", RULES))
    first = file.read_text().strip()
    owner.bowout("drain").expect(0)
    drain = member.start_bowout("drain", "--wait=60s", "--token-file", file)
    wait_for(lambda: "waiting" in drain.err, "the drain to queue")
    Path(cluster.add_token("renewed", RULES)).replace(file)
    cluster.admin("POST", "auth/token/revoke", {"token": first})
    owner.bowout("resume").expect(0)
    drain.wait().expect(0)
    assert holder(cluster) == (member.name, "drain")

    short = cluster.add_token("short", RULES, ttl="1s")
    wait_for(lambda: member.request("GET", "/v1/sys/ha-status", headers={
        "X-Vault-Token": Path(short).read_text().strip()})[0] == 403, "the token to expire")
    member.bowout("resume", "--token-file", short, "--wait=0").expect(4, "the token has expired")
    assert "has expired" in failure(member, "rights", "--token-file", short)["detail"]


def test_a_client_certificate_logs_in(cluster):
    member = cluster.followers()[0]
    member.configure(login=False)
    member.bowout("drain").expect(4, "the login with the client certificate was rejected")
    cluster.admin("POST", "sys/auth/cert", {"type": "cert"})
    cluster.admin("POST", "auth/cert/certs/bowout", {
        "certificate": Path(cluster.ca.cert).read_text(), "token_policies": ["bowout"]})
    assert_needs_no_option(member, member.url)


@pytest.mark.parametrize("options, cause", [
    (["--role-id", "x"], "--role-id needs --secret-id-file"),
    (["--secret-id-file", "/dev/null"], "--secret-id-file needs --role-id"),
    (["--role-id", "x", "--secret-id-file", "/nowhere"], "/nowhere")])
def test_half_a_login_is_named(cluster, options, cause):
    cluster[0].configure(login=False)
    with unchanged(cluster):
        result = cluster[0].bowout("drain", *options)
    assert result.code in (1, 2) and cause in result.err, result
