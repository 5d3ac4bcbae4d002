"""The short chaos run, and proof that its judge can find fault."""
import itertools
import subprocess
from pathlib import Path

import pytest

from lab import need_program, server_program
from ledger import Ledger


def chaos(kind, *options):
    server_program(kind)
    need_program("nft")
    return subprocess.run([Path(__file__).with_name("run"), kind, *options], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)


@pytest.mark.parametrize("kind, size, stops", [
    ("etcd", 3, 9), ("etcd", 5, 5), ("consul", 3, 6), ("nomad", 3, 6)])
def test_rolls_stay_safe_under_faults(kind, size, stops):
    done = chaos(kind, f"--size={size}", f"--stops={stops}", "--seed=1")
    assert done.returncode == 0, done.stdout
    assert f"{stops} stops" in done.stdout and " 0 lost" in done.stdout


@pytest.fixture
def ledger():
    return Ledger(["a", "b", "c"], clock=itertools.count().__next__)


def break_member(ledger, member):
    ledger.fault_coming(member)
    ledger.fault_began(member, "freeze")


def test_judge_faults_two_stops_at_once(ledger):
    ledger.stop_allowed("a", ledger.clock())
    ledger.stop_allowed("b", ledger.clock())
    assert ledger.violations == ["b was stopped while a was still down"]


def test_judge_faults_a_stop_asked_for_during_an_outage(ledger):
    break_member(ledger, "c")
    ledger.stop_allowed("a", ledger.clock())
    assert ledger.violations == ["a was stopped though ['c'] were out"]


def test_judge_allows_a_fault_that_may_have_come_after_the_proof(ledger):
    asked = ledger.clock()
    break_member(ledger, "c")
    ledger.stop_allowed("a", asked)
    assert not ledger.violations


def test_judge_allows_stopping_the_broken_member(ledger):
    break_member(ledger, "c")
    ledger.stop_allowed("c", ledger.clock())
    assert not ledger.violations
