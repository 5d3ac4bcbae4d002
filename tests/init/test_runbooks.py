"""docs/runbooks.md, word for word, from the portable .deb on secured clusters. A halted roll is in
test_fleet_restart.py, a bad package in test_fleet_apt.py, and the removal in test_first_day.py."""
import re

import pytest

from fleet import DEBIAN_ETCD
from lab import in_parallel, wait_for
from lab.site import reports
from runbook import steps

pytestmark = [pytest.mark.portable, pytest.mark.slow]
ETCD_LOG = "/var/lib/etcd/default/member"
RECOVERY = {"etcd": "Restart etcd alone", "consul": "Restart Consul or Nomad alone",
            "nomad": "Restart Consul or Nomad alone", "vault": "Restart Vault alone"}


def raft_folder(member):
    if member.cluster.backend == "etcd":
        return ETCD_LOG
    below = {"consul": "raft", "nomad": "server/raft", "vault": ""}
    return member.data_dir / below[member.cluster.backend]


def with_key_holder(step, member):
    """A Vault with a Shamir seal is unsealed meanwhile."""
    by_hand = [member.unseal] if member.cluster.backend == "vault" and member.cluster.key else []
    in_parallel(lambda work: work(), [lambda: step(member), *by_hand])


def add(member, peer):
    prepare_etcd, start = steps("Add a member")
    if member.cluster.backend == "etcd":
        prepare_etcd(member, peer=peer.url)
    with_key_holder(start, member)


def test_a_member_that_died_in_its_turn_is_replaced(packaged_fleet):
    fleet = packaged_fleet(DEBIAN_ETCD, machines=2).install()
    live, dead, _ = cluster = fleet.cluster
    [evict] = steps("A dead member")
    old_id = dead.id
    cluster.put("kept", "yes")
    dead.systemctl("stop")
    dead.machine.bowout("uninstall", "etcd").expect(0)
    dead.machine.run("rm", "-r", ETCD_LOG, "/var/lib/bowout").expect(0)
    assert cluster.slot()["holder"]["id"] == old_id

    evict(live, dead=dead.name)
    assert cluster.voters() == ["n1", "n3"] and cluster.slot() is None
    add(dead, live)
    assert cluster.voters() == ["n1", "n2", "n3"] and dead.id != old_id
    assert dead.get_local("kept") == "yes" and reports(cluster[2])["n2"]["protected"]

    dead.systemctl("restart")
    dead.wait_back()
    dead.machine.bowout("uninstall", "etcd").expect(0)
    assert "bowout" not in dead.systemctl("cat")


def test_an_urgent_reboot_goes_in_a_freeze_and_no_other_does(packaged_fleet):
    fleet = packaged_fleet("etcd", machines=2, down=1).install()
    urgent, other, plain = fleet.cluster
    reboot, look = steps("An urgent reboot in a freeze")
    plain.bowout("freeze", "--reason", "sales weekend").expect(0)
    boots = {machine: machine.boot_id() for machine in fleet}
    for machine in fleet:
        machine.run("systemctl", "reboot")
        machine.wait_put_off()

    with fleet.in_use() as monitor:
        reboot.attempt(urgent)  # the reboot may end the login first
        urgent.machine.wait_up(other_than=boots[urgent.machine])
        wait_for(lambda: "slot: root froze" in look(other).out, "its turn to end", every=0.5)
    assert re.search(r"n1 .* healthy", look(other).expect(0, "sales weekend").out)
    assert monitor.order == ["n1"]
    assert other.machine.boot_id() == boots[other.machine] and other.machine.waiting()


@pytest.mark.parametrize("kind, options", [
    (DEBIAN_ETCD, {}), ("consul", {}), ("nomad", {}), ("vault", {}), ("vault", {"seal": "shamir"})])
def test_a_cluster_that_lost_quorum_is_rebuilt_from_a_survivor(packaged_fleet, kind, options):
    """Two of four voters are lost, one of them in its turn."""
    fleet = packaged_fleet(kind, size=4, machines=2, **options).install()
    cluster = fleet.cluster
    survivors, lost = cluster.nodes[:2], cluster.nodes[2:]
    compare, stop = steps("Quorum lost for good")
    [restart] = steps(RECOVERY[cluster.backend])
    serve, forget = steps("Grow the cluster again")
    cluster.put("last", "write")
    wait_for(lambda: not any(m.machine.are_active(f"bowout-resume@{m.unit}") for m in survivors),
             "the hosts to have noted their peers")
    lost[0].bowout("drain").expect(0)
    for member in lost:
        member.kill()

    def status(member):
        shown = compare.attempt(member).out
        return re.search(r"^newest data: .*, up to index", shown, re.M) and shown

    shown = dict(zip(survivors, in_parallel(lambda member: wait_for(
        lambda: status(member), "a survivor to be named", timeout=120, every=1), survivors)))
    named = re.search(r"^newest data: (.*?)(\.global)?, ", shown[cluster[0]], re.M)[1]
    [chosen] = [member for member in survivors if named in (member.name, member.address)]
    chosen_id = re.search(r"^\* \S+ +(\S+)", shown[chosen], re.M)[1]
    [other] = cluster.others(chosen, *lost)
    in_parallel(lambda member: stop(member, raft=raft_folder(member)), survivors)
    restart(chosen, raft=raft_folder(chosen), id=chosen_id,
            address=f"{chosen.address}:{getattr(chosen, 'rpc_port', '')}")
    with_key_holder(serve, chosen)
    assert cluster.voters() == [chosen.name] and cluster.slot() is None

    forget(other, raft=raft_folder(other))
    add(other, chosen)
    assert cluster.voters() == ["n1", "n2"] and other.get("last") == "write"
    assert "force-new-cluster" not in chosen.machine.bowout("check").out
