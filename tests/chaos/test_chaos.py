"""The short chaos run, and proof that its judge can find fault."""
import itertools
import re
import subprocess
from pathlib import Path

import pytest

from lab import need_program, server_program
from ledger import BAD_REPLY, Ledger

SERVER_FAULTS = "kill freeze partition partial one-way closed busy"


def chaos(kind, *options):
    server_program(kind)
    need_program("nft")
    return subprocess.run([Path(__file__).with_name("run"), kind, *options], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)


@pytest.mark.parametrize("kind, size, stops, faults", [
    ("etcd", 3, 15, SERVER_FAULTS), ("etcd", 5, 5, SERVER_FAULTS),
    ("consul", 3, 9, "kill partition one-way closed busy"),
    ("nomad", 3, 9, "freeze partial one-way closed busy"),
    ("vault", 3, 9, SERVER_FAULTS)])
def test_rolls_stay_safe_under_faults(kind, size, stops, faults):
    done = chaos(kind, f"--size={size}", f"--stops={stops}", "--seed=1",
                 *(f"--fault={cause}" for cause in faults.split()))
    assert done.returncode == 0, done.stdout
    assert f"{stops} stops" in done.stdout and " 0 lost" in done.stdout


@pytest.mark.parametrize("kind", ["etcd", "consul", "nomad"])  # Vault shares their calls
def test_restarts_wait_through_bad_replies(kind):
    """Four rounds deal each kind of bad reply, to one member and to all, briefly and for long."""
    done = chaos(kind, "--stops=12", "--seed=1", *(f"--fault={cause}" for cause in BAD_REPLY))
    assert done.returncode == 0, done.stdout
    assert re.search(r"12 stops \([1-9]\d* restarts.* of 3 kinds, [1-9]\d* replies spoilt.* 0 lost",
                     done.stdout), done.stdout


def test_an_upgrade_that_crashes_late_spreads_if_nothing_settles():
    done = chaos("etcd", "--stops=3", "--seed=1", "--fault=late-crash", "--no-settle")
    assert done.returncode == 1 and "an upgrade that crashes late reached" in done.stdout


def test_rolls_and_a_bad_upgrade_stay_safe_with_tls_and_passwords():
    done = chaos("etcd", "--secure", "--stops=12", "--seed=1")
    assert done.returncode == 0, done.stdout
    assert "secure" in done.stdout and " 0 lost" in done.stdout
    assert "a bad upgrade reached 1 of 3" in done.stdout


@pytest.fixture
def ledger():
    return Ledger(["a", "b", "c"], clock=itertools.count().__next__)


def strike(ledger, member, cause="freeze", peer=None):
    fault = ledger.fault_coming(member, cause, peer)
    ledger.fault_began(fault)
    return fault


def mend(ledger, fault):
    ledger.fault_ending(fault)
    ledger.fault_gone(fault)


def test_judge_faults_two_stops_at_once(ledger):
    ledger.stop_allowed("a", ledger.clock())
    ledger.stop_allowed("b", ledger.clock())
    assert ledger.violations == ["b was stopped while a was still down",
                                 "b was stopped though the others had no quorum (a: stop)"]


def test_judge_faults_a_stop_asked_for_during_an_outage(ledger):
    strike(ledger, "c")
    ledger.stop_allowed("a", ledger.clock())
    assert ledger.violations == ["a was stopped though the others had no quorum (c: freeze)"]


def test_judge_allows_a_fault_that_may_have_come_after_the_proof(ledger):
    asked = ledger.clock()
    strike(ledger, "c")
    stop = ledger.stop_allowed("a", asked)
    assert not ledger.violations and not ledger.promises_service(stop)


def test_judge_allows_a_fault_that_was_mended_in_time(ledger):
    fault, asked = strike(ledger, "c"), ledger.clock()
    mend(ledger, fault)
    stop = ledger.stop_allowed("a", asked)
    assert not ledger.violations and ledger.promises_service(stop)


def test_judge_allows_stopping_the_broken_member(ledger):
    strike(ledger, "c")
    stop = ledger.stop_allowed("c", ledger.clock(), as_down=True)
    assert not ledger.violations and ledger.promises_service(stop)


@pytest.mark.parametrize("cause", ["closed", "busy", "one-way", "freeze"])
def test_judge_faults_a_member_taken_for_down_while_the_others_need_it(ledger, cause):
    ledger.stop_allowed("a", ledger.clock())
    strike(ledger, "b", cause)
    ledger.stop_allowed("b", ledger.clock(), as_down=True)
    assert "b was stopped though the others had no quorum" in ledger.violations[-1]


def test_judge_does_not_excuse_a_member_for_a_fault_that_it_had_while_it_queued(ledger):
    asked = ledger.clock()
    mend(ledger, strike(ledger, "b", "kill"))
    ledger.stop_allowed("a", ledger.clock())
    ledger.stop_allowed("b", asked)
    assert ledger.violations == ["b was stopped while a was still down"]


@pytest.mark.parametrize("status, skipped, as_down, expected", [
    (0, ["handoff"], False, []),
    (0, ["slot"], True, []),
    (0, ["proof"], False, ["the restart of a went without its proof"]),
    (0, ["identify", "slot", "proof"], False, ["the restart of a went without its slot and proof"]),
    (4, [], False, ["the restart of a stopped waiting, with status 4"])])
def test_judge_faults_a_restart_that_does_not_wait(ledger, status, skipped, as_down, expected):
    stop = ledger.stop_allowed("a", ledger.clock(), as_down)
    ledger.restart_ended(stop, status, skipped, as_down)
    assert ledger.violations == expected


@pytest.mark.parametrize("cause, owner, expected", [
    ("kill", None, []), ("denied", "a", []),
    ("denied", None, ["a was stopped while the slot was free"]),
    ("cut-short", "b", ["a was stopped while the slot was b's"])])
def test_judge_wants_the_slot_of_a_member_that_was_not_down(ledger, cause, owner, expected):
    strike(ledger, "a", cause)
    ledger.slot_seen(ledger.stop_allowed("a", ledger.clock(), as_down=True), owner)
    assert ledger.violations == expected


def test_judge_faults_the_stop_of_the_only_link_between_the_others(ledger):
    strike(ledger, "b", "partial", "c")
    ledger.restarting(ledger.stop_allowed("b", ledger.clock()))
    assert not ledger.violations
    ledger.stop_allowed("a", ledger.clock())
    assert ledger.violations == [
        "a was stopped though the others had no quorum (b: partial from c)"]


def test_judge_asks_of_a_leader_that_cannot_hand_over_only_what_it_can_know(ledger):
    fault = strike(ledger, "b", "partial", "c")
    stop = ledger.stop_allowed("a", ledger.clock(), blind=True)
    assert not ledger.violations and not ledger.promises_service(stop)
    ledger.restarting(stop)
    mend(ledger, fault)
    strike(ledger, "c")
    ledger.stop_allowed("a", ledger.clock(), blind=True)
    assert len(ledger.violations) == 1
