"""`install` declines on a host that could never prove quorum, and only there."""
import pytest

from lab import wait_for
from release import units

pytestmark = pytest.mark.slow


def assert_declines(machine, *phrases):
    before = units.listing(machine)
    declined = machine.bowout("install", "etcd").expect(3, "could never prove quorum", *phrases)
    assert units.listing(machine) == before
    finding = machine.finding("proof")
    assert finding["level"] == "fail" and finding["fix"] in declined.err


@pytest.mark.parametrize("shut", ["stall_port", "close_port"])
def test_client_ports_that_are_shut_between_members(new_fleet, shut):
    fleet = new_fleet("etcd", machines=1)
    machine, (member, *others) = fleet[0], fleet.cluster
    for other in others:
        getattr(other.host, shut)(other.port, to=[member.host])
    assert_declines(machine, "client port", *(other.url for other in others))
    for other in others:
        other.host.mend()
    member.install()
    assert machine.finding("proof") is None


def test_members_that_advertise_only_loopback(new_fleet):
    fleet = new_fleet("etcd", machines=1)
    machine, (_, *others) = fleet[0], fleet.cluster
    for other in others:
        other.config["advertise-client-urls"] = f"http://127.0.0.1:{other.port}"
        other.restart()
        fleet.cluster.wait_healthy()
    wait_for(lambda: machine.bowout("status").out.count("advertises only") >= 2, "the new URLs")
    assert_declines(machine, "advertises only http://127.0.0.1", "advertise a client URL")


def test_members_that_are_down_for_now_do_not_stop_it(new_fleet):
    fleet = new_fleet("etcd", machines=1)
    machine, (member, second, third) = fleet[0], fleet.cluster
    fleet.cluster.make_leader(member)
    for trouble in (second.freeze, second.kill, third.kill):
        trouble()
        member.install()
        assert machine.finding("proof") is None
        machine.bowout("uninstall", "etcd").expect(0)
