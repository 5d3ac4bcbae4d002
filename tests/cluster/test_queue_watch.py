"""A member that queues is woken by a change of the slot, and leaves no watch open."""
import re

import pytest

from lab import CLOSE, Proxy, holds_for, wait_for

WOKEN = "the slot may have changed"


def watchers(member):
    page = member.request("GET", "/metrics")[1].decode()
    return int(re.search(r"^etcd_debugging_mvcc_watcher_total (\d+)", page, re.M)[1])


def queue_behind(holder, member, *command, **options):
    holder.bowout("drain").expect(0)
    waiting = member.start_bowout("guard", "--verbose", "--", *command, **options)
    waiting.wait_log("for our turn")
    return waiting


@pytest.mark.parametrize("kind", ["etcd-3.4", "etcd", "consul", "nomad"])
def test_a_change_of_the_slot_and_nothing_else_ends_the_pause(make_cluster, kind):
    cluster = make_cluster(kind, auth=True)
    holder, member = cluster.followers()
    waiting = queue_behind(holder, member, "true")
    cluster.put("other", "key")
    holds_for(lambda: WOKEN not in waiting.err, 1.5, "no change to be seen")
    # The next look may see a change before the watch does, so the holder keeps renewing.
    wait_for(lambda: holder.bowout("drain").expect(0) and WOKEN in waiting.err,
             "a change to wake it")
    holder.bowout("resume").expect(0)
    waiting.wait().expect(0)


def test_no_watch_is_open_once_it_is_our_turn(shared_cluster):
    holder, member = shared_cluster("etcd").followers()
    waiting = queue_behind(holder, member, "sleep", "600")
    wait_for(lambda: watchers(member) == 1, "the watch")
    holder.bowout("resume").expect(0)
    waiting.wait_log("is drained")
    wait_for(lambda: watchers(member) == 0, "the watch to be closed")
    waiting.kill()


def test_a_watch_that_always_fails_neither_spins_nor_keeps_the_turn_back(shared_cluster):
    holder, member = shared_cluster("etcd").followers()
    with Proxy(member, lambda request: CLOSE if "Watch" in request.path else None) as proxy:
        waiting = queue_behind(holder, member, "true", endpoint=proxy.url)
        wait_for(lambda: waiting.err.count(WOKEN) >= 3, "several watches to fail")
        holder.bowout("resume").expect(0)
        result = waiting.wait().expect(0)
    assert sum("Watch" in request.path for request in proxy.requests) <= result.seconds + 3
