"""Fixtures that put members of a cluster into machines with real systemd."""
import contextlib
import functools
import re

import pytest

pytest.register_assert_rewrite("fleet")

from containers import ContainerMachine, ContainerMember  # noqa: E402
from fleet import DEBIAN_ETCD, Fleet, FleetMachine, standalone_fleet  # noqa: E402
from lab import Network, in_parallel, new_cluster  # noqa: E402
from machine import WAITER, Machine, debian_root  # noqa: E402
from postgres import Patroni, PatroniMachine  # noqa: E402
from portable import bare_machine, release  # noqa: E402

OF_INTEREST = re.compile(r" bowout[-\w]*\[\d+\]: | systemd\[.*(bowout|consul|etcd|nomad)")
_machines = []


@pytest.fixture(scope="module")
def network():
    """None of the lab's: the machines share our loopback."""


@contextlib.contextmanager
def _running_machine(*clusters, make=Machine, **options):
    with make(*clusters, **options) as machine:
        _machines.append(machine)
        try:
            yield machine
        finally:
            _machines.remove(machine)


@pytest.fixture
def boot():
    """boot(*clusters, bowout=True): a new machine for this test."""
    with contextlib.ExitStack() as stack:
        yield lambda *clusters, **options: stack.enter_context(
            _running_machine(*clusters, **options))


@pytest.fixture
def new_unit(make_cluster, boot):
    """new_unit(kind, **options): n1 of a new, healthy cluster, as a stock unit of a new machine."""
    def make(kind, **options):
        cluster = make_cluster(kind, start=False, **options)
        member = boot(cluster).adopt(cluster[0])
        cluster.start()
        member.wait_back()
        return member
    return make


@pytest.fixture
def _network():
    with Network():
        yield


@pytest.fixture
def _bridge(request):
    debian_root()  # while Debian's mirror is still in reach
    request.getfixturevalue("_network")


@pytest.fixture
def new_fleet(_bridge, make_cluster, boot):
    """new_fleet(*kinds, size=3, ...): a healthy Fleet on a network of its own."""
    def make(*kinds, **options):
        return Fleet(make_cluster, functools.partial(boot, make=FleetMachine), kinds, **options)
    return make


@pytest.fixture(scope="session")
def _container_root():
    """Made before any test's own network, which reaches no mirror."""
    debian_root(*ContainerMachine.packages)


@pytest.fixture
def container_fleet(_container_root, _bridge, make_cluster, boot):
    """container_fleet(kind, *shapes, ...): a Fleet with a machine for each of those ways to run a
    container. Its other members are on plain hosts."""
    def make(kind, *shapes, **options):
        def boot_shape(*clusters, name, **rest):
            return boot(*clusters, make=ContainerMachine, name=name,
                        shape=shapes[int(name[1:]) - 1], **rest)
        return Fleet(make_cluster, boot_shape, [kind], machines=len(shapes),
                     handling=ContainerMember, **options)
    return make


@pytest.fixture
def bare_fleet(request):
    """bare_fleet(suite, form, kind, ...): a Fleet with TLS and access control, whose machines await
    that form of portable package."""
    def make(suite, form, kind, **options):
        release()
        machine = bare_machine(suite, form)
        debian_root(*machine.packages)  # before the test's own network, which reaches no mirror
        _, make_cluster, boot = map(request.getfixturevalue, ("_network", "make_cluster", "boot"))
        fleet = Fleet(make_cluster, functools.partial(boot, make=machine), [kind], tls=True,
                      auth=True, **options)
        in_parallel(lambda each: each.prepare_for(form), fleet)
        return fleet
    return make


@pytest.fixture
def packaged_fleet(bare_fleet):
    """packaged_fleet(kind, ...): that on Debian 12, with the .deb and the administrator's login."""
    def make(kind, **options):
        fleet = bare_fleet("bookworm", "deb", kind, **options)
        in_parallel(lambda machine: (machine.install_package("deb"),
                                     machine.give_login(fleet.cluster)), fleet)
        return fleet
    return make


@pytest.fixture(scope="module")
def shared_patroni():
    """A Patroni cluster that is kept for the module."""
    debian_root(*PatroniMachine.packages)  # before its own network, which reaches no mirror
    make = functools.partial(_running_machine, make=PatroniMachine)
    with Network(), standalone_fleet(DEBIAN_ETCD, make=make, down=2) as fleet:
        yield Patroni(fleet)


def _reset(member):
    machine = member.machine
    if not machine.is_on():
        machine.boot()
    machine.run("systemctl", "stop", WAITER, quiet=True)  # or it would take the free slot
    member.cluster.clear_slot()
    machine.settle()
    if member.is_wrapped():
        member.systemctl("stop")
    machine.run("sh", "-ec", "systemctl stop 'bowout*'; cd /etc/systemd/system; "
                "rm -rf bowout* *.d /var/lib/bowout").expect(0)
    machine.configure()
    member.write_unit()
    member.cluster.heal()
    member.wait_back()
    member.forget()


@pytest.fixture(scope="module")
def shared_unit():
    """Like new_unit, but kept for the module and put back to stock on each call."""
    known = {}
    with contextlib.ExitStack() as stack:
        def get(kind):
            member = known.pop(kind, None)  # one that cannot be put back is not offered again
            if member:
                _reset(member)
            else:
                cluster = stack.enter_context(new_cluster(kind, 3))
                member = stack.enter_context(_running_machine(cluster)).adopt(cluster[0])
                cluster.start()
                member.wait_back()
            known[kind] = member
            return member
        yield get


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    for machine in _machines if report.failed else []:
        lines = machine.journal("--output=short-precise").splitlines()
        ours = [line[7:260] for line in lines if OF_INTEREST.search(line)]
        report.sections.append((f"journal of {machine.dir.name}", "\n".join(ours[-25:])))
