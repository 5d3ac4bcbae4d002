"""Nomad with mutual TLS and ACLs."""
import pytest

from lab.autopilot import names
from lab.nomad import CLIENT_RULES
from lab.outcomes import findings_by_name, holder, unchanged

pytestmark = pytest.mark.slow


@pytest.fixture
def nomad(shared_cluster):
    return shared_cluster("nomad", tls=True, auth=True).wait_autopilot()


def with_token(member, token_file, *args):
    member.configure(login=False, **({"token_file": token_file} if token_file else {}))
    return member.bowout(*args)


def test_check_and_drain_need_only_a_token(nomad):
    leader = nomad.leader()
    leader.configure(login=False)
    options = ["--json", "-v"]
    env = {"NOMAD_TOKEN": nomad.token}
    with unchanged(nomad):
        check = leader.bowout("check", *options, env=env).expect(0)
    target = check.json["target"]
    assert (target["backend"], target["endpoint"]) == ("nomad", leader.url)
    assert target["cacert"] == nomad.ca.cert
    for name in ("rights", "transfer", "autopilot"):
        assert findings_by_name(check)[name]["level"] == "ok"
    assert nomad.keys("bowout") == set()

    drain = leader.bowout("drain", *options, env=env).expect(0)
    assert drain.json["handoff"] == "done" and nomad.leader() is not leader
    assert nomad.token not in check.out + check.err + drain.out + drain.err + nomad.slot_text()


def test_check_leaves_a_held_slot_as_it_is(nomad):
    nomad.followers()[0].bowout("drain").expect(0)
    before = nomad.leader().api("GET", "/v1/var/bowout/slot")
    assert findings_by_name(nomad.leader().bowout("check", "--json"))["rights"]["level"] == "ok"
    assert nomad.leader().api("GET", "/v1/var/bowout/slot") == before


def test_a_client_token_serves_for_all_but_the_hand_over(nomad):
    token = nomad.add_token("bowout", CLIENT_RULES)
    leader, follower = nomad.leader(), nomad.followers()[0]
    with_token(follower, token, "drain").expect(0)
    assert holder(nomad) == (follower.name, "drain")
    with_token(follower, token, "resume").expect(0)

    with unchanged(nomad):
        with_token(leader, token, "drain").expect(4, "management")
        rights = findings_by_name(with_token(leader, token, "check", "--json").expect(1))["rights"]
    assert "management" in rights["detail"] and "variables" not in rights["detail"]
    assert "-type management" in rights["fix"]


def test_each_missing_right_is_named(nomad):
    member = nomad.followers()[0]
    token = nomad.add_token("looker", 'agent { policy = "read" }')
    unknown = nomad.secret_file("unknown", "00000000-1111-2222-3333-444444444444")
    with unchanged(nomad):
        with_token(member, None, "drain").expect(4, "--token-file")
        with_token(member, unknown, "drain").expect(4)
        with_token(member, token, "drain").expect(4, "the token lacks")
        check = with_token(member, token, "check", "--json").expect(1)
    detail = findings_by_name(check)["rights"]["detail"]
    assert "operator {" in detail and "bowout/slot*" in detail and "agent {" not in detail


def test_leave_finds_peers_whose_certificates_name_only_their_role(make_cluster):
    nomad = make_cluster("nomad", start=False, tls=True, auth=True)
    for member in nomad:
        member.identity = nomad.ca.issue(f"role-{member.name}", ["server.global.nomad"])
    nomad.tls_context.check_hostname = False
    member = nomad.start().followers()[0]
    member.bowout("leave").expect(0, "freed the slot")
    assert member.name not in names(nomad) and not member.alive()
