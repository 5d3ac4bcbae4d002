"""A restart whose credentials fail waits, says which are at fault, and reads them again."""
import re
import shutil

import pytest

from lab import KINDS
from lab.doubt import Restart, assert_go_one_at_a_time, assert_keep_waiting
from lab.etcd import ROOT_PASSWORD
from lab.logins import new_login
from lab.outcomes import holder

pytestmark = pytest.mark.slow


@pytest.fixture(params=KINDS)
def secured(request, shared_cluster):
    return shared_cluster(request.param, tls=True, auth=True)


def test_secret_that_is_rotated_in_a_hold_is_read_again(secured):
    member, owner = secured.followers()
    login = new_login(secured).use_on([member])
    owner.bowout("drain").expect(0)
    restart = Restart(member).wait_cause(owner.name)
    login.renew()
    assert_keep_waiting(restart)
    assert holder(secured) == (owner.name, "drain")
    owner.bowout("resume").expect(0)
    restart.assert_goes_in_turn()


def test_revoked_secret_stops_no_member_and_a_new_one_starts_the_roll(secured):
    login = new_login(secured).use_on(secured)
    login.revoke()
    restarts = [Restart(member) for member in secured]
    for restart in restarts:
        restart.wait_cause(re.escape(login.file.name))
    assert_keep_waiting(*restarts)
    assert holder(secured) is None
    login.renew()
    assert_go_one_at_a_time(restarts)


def test_restart_waits_for_the_file_with_its_secret(secured):
    member = secured.followers()[0]
    login = new_login(secured).use_on([member])
    login.file.unlink()
    restart = Restart(member).wait_cause(re.escape(login.file.name))
    assert_keep_waiting(restart)
    waiting = member.bowout("status", "--json", *secured.credentials).json["waiting"]
    assert waiting["pid"] == restart.hook.pid and login.file.name in waiting["waiting_for"]
    login.renew()
    restart.assert_goes_in_turn()


def test_key_that_no_member_can_read_stops_none(secured, tmp_path):
    key = tmp_path / "mislaid.key"
    for member in secured:
        member.configure(cacert=secured.ca.cert, cert=secured.client.cert, key=key)
    restarts = [Restart(member) for member in secured]
    for restart in restarts:
        restart.wait_cause(re.escape(key.name))
    assert_keep_waiting(*restarts)
    shutil.copy(secured.client.key, key)
    assert_go_one_at_a_time(restarts)


def test_auth_that_is_switched_on_in_a_hold_waits_for_the_right_password(make_cluster):
    etcd = make_cluster("etcd", config={"bcrypt-cost": 4})
    member, owner = etcd.followers()
    owner.bowout("drain").expect(0)
    password_file = etcd.secret_file("early.password", "a guess")
    restart = Restart(member, "--user=root", f"--password-file={password_file}")
    restart.wait_cause(owner.name)
    etcd.enable_auth()
    restart.wait_cause(r"early\.password")
    owner.bowout("resume").expect(0)
    assert_keep_waiting(restart)
    etcd.secret_file("early.password", ROOT_PASSWORD)
    restart.assert_goes_in_turn()


def test_auth_that_bowout_was_never_told_of_stops_no_member(make_cluster):
    etcd = make_cluster("etcd", auth=True)
    for member in etcd:
        member.configure(login=False)
    restarts = [Restart(member) for member in etcd]
    for restart in restarts:
        restart.wait_cause(r"--user|--password-file|\bnone\b|\bno (user|password|login|credential)")
    assert_keep_waiting(*restarts)
    assert holder(etcd) is None
    etcd.ask(lambda m: m.call("auth/disable"))
    etcd.auth_enabled = False
    assert_go_one_at_a_time(restarts)
