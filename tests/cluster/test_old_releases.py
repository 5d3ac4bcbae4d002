"""Real servers that lack what the sequence needs. Some distributions still ship etcd 3.3."""
import os
import signal

import pytest

from lab import server_program, wait_for

NEEDS = {"etcd-3.3": "needs 3.4 or later", "nomad-1.3": "needs 1.4 or later"}


def old_cluster(make_cluster, kind, size):
    config = {"logger": None} if kind.startswith("etcd") else {}
    return make_cluster(kind, size, start=False, config=config)


def wait_answering(member):
    path = "/version" if member.cluster.backend == "etcd" else "/v1/agent/self"
    wait_for(lambda: member.api("GET", path), f"{member} to answer")


@pytest.mark.parametrize("kind", NEEDS)
def test_a_command_names_the_release_that_it_needs_and_stops_nothing(make_cluster, kind):
    member = old_cluster(make_cluster, kind, 1)[0].start()
    wait_answering(member)
    for command in ("status", "check", "drain", "resume", "stop", "leave"):
        member.bowout(command).expect(1, "is too old", NEEDS[kind])
    assert member.alive()
    member.bowout("stop", "--force").expect(0, NEEDS[kind])
    assert not member.alive()


@pytest.mark.parametrize("kind", NEEDS)
def test_a_plain_stop_says_why_it_cannot_check_and_goes_after_its_wait(make_cluster, kind):
    member = old_cluster(make_cluster, kind, 1)[0]
    running = member.start_under_bowout("--wait=1s")
    wait_answering(member)
    running.signal(signal.SIGTERM)
    running.wait().expect(0, "stopping without the slot", NEEDS[kind])
    assert not member.listening()


@pytest.mark.skipif("BOWOUT_TEST_ETCD" in os.environ, reason="only 3.4 can join 3.3")
def test_during_an_upgrade_an_old_peer_is_named_and_not_counted(make_cluster):
    upgraded, *old = old_cluster(make_cluster, "etcd-3.3", 3)
    upgraded.start([server_program("etcd-3.4"), *upgraded.command()[1:]])
    for member in old:
        member.start()
    for member in old:
        wait_answering(member)
    wait_for(lambda: not upgraded.put("lab/ready", "yes"), "a write")
    upgraded.bowout("stop").expect(3, ": too old to report its applied index")
    assert upgraded.alive() and upgraded.get(upgraded.cluster.slot_key) is None
