"""Members that are far apart: the limits follow the cluster's own timers."""
import socket
import time

import pytest

from lab.distance import far_apart

ROUND_TRIP = 0.4
LONG_TIMERS = {"etcd": {"heartbeat-interval": 400, "election-timeout": 4000},
               "consul": {"performance": {"raft_multiplier": 5}},
               "nomad": {"server": {"raft_multiplier": 4}}}


@pytest.mark.parametrize("kind", LONG_TIMERS)
def test_leader_is_drained_at_the_first_attempt_over_long_round_trips(make_cluster, kind):
    cluster = make_cluster(kind, config=LONG_TIMERS[kind])
    leader, follower = cluster.leader(), cluster.followers()[0]
    with far_apart(cluster.hosts, ROUND_TRIP):
        began = time.monotonic()
        leader.host.call(socket.create_connection, (follower.address, follower.port), 5).close()
        assert time.monotonic() - began >= ROUND_TRIP
        result = leader.bowout("drain", "--json").expect(0)
        assert "did not work" not in result.err and result.json["skipped"] == []
        if cluster.can_transfer():
            assert result.json["handoff"] == "done" and cluster.leader() is not leader
        assert leader.bowout("status", "--json").json["safe_to_stop"]
        leader.bowout("resume").expect(0)
