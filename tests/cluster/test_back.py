"""A member is back once it has caught up, serves a request itself, and can be dialled."""
import pytest

from lab import holds_for, need_program, wait_for
from lab.doubt import Restart
from lab.outcomes import holder

pytestmark = pytest.mark.slow
GOSSIP_KEY = "YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWE="
# Its allowance, after which a forgotten turn is taken over, is 3 s.
SHORT = ["--timeout=2s", "--kill-after=1s"]


@pytest.mark.parametrize("kind", ["consul", "nomad"])
def test_a_server_outside_gossip_halts_the_roll(make_cluster, kind):
    cluster = make_cluster(kind)
    first, second = cluster.followers()
    key = {"encrypt": GOSSIP_KEY}
    first.config = key if kind == "consul" else {"server": key}
    result = first.bowout("guard", "--settle=0", "--wait=1s", "--timeout=8s", "--",
                          *first.restart_command())
    assert result.code != 0 and "not back" in result.err and "back in service" not in result.err
    assert holder(cluster) == (first.name, "drain")
    assert second.bowout("drain").code == 3


def test_a_member_that_its_peers_cannot_dial_halts_the_roll(make_cluster):
    cluster = make_cluster("etcd")
    moved, other = cluster.followers()
    listed, new = moved.peer_url, f"http://{moved.address}:12390"
    moved.bowout("stop", *SHORT).expect(0)
    moved.config = {"listen-peer-urls": new, "initial-advertise-peer-urls": new}
    moved.start()
    cluster.wait_healthy()
    moved.bowout("resume", "--settle=0", "--wait=2s").expect(
        1, "not back", f"no peer has dialled it at {listed}", "member update")

    # It is caught up, and yet its turn is not taken for a forgotten one.
    held = Restart(other).wait_cause("our turn")
    holds_for(held.waits, 6, "the next restart to wait")
    cluster.leader().etcdctl("member", "update", moved.id, f"--peer-urls={new}")
    moved.bowout("resume", "--settle=0").expect(0, "freed the slot")
    held.assert_goes_in_turn()


def test_a_member_behind_a_firewall_is_back_once_that_is_opened(make_cluster):
    cluster = make_cluster("etcd")
    member = cluster.followers()[0]
    nft = need_program("nft")
    member.bowout("stop").expect(0)
    member.host.run(nft, "table ip shut { chain in { type filter hook input priority 0; "
                    f"tcp dport {member.peer_port} reject with tcp reset; }}; }}").expect(0)
    wait_for(member.start().joined, "it to serve")
    member.bowout("resume", "--wait=1s").expect(1, "no peer has dialled it")
    assert holder(cluster)[0] == member.name
    member.host.run(nft, "delete table ip shut").expect(0)
    member.bowout("resume").expect(0, "freed the slot")


def test_force_ends_the_turn_of_a_member_that_cannot_be_dialled(make_cluster):
    cluster = make_cluster("etcd")
    member = cluster.followers()[0]
    member.bowout("stop").expect(0)
    member.config = {"listen-peer-urls": f"http://{member.address}:12390"}
    wait_for(member.start().joined, "it to serve")
    member.bowout("resume", "--settle=0", "--force").expect(0, "going on although no peer")
    assert cluster.slot() is None
