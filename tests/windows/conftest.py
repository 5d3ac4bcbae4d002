"""Fixtures for bowout.exe under Wine."""
import itertools

import pytest

from lab.addresses import Subnet
from wine import Service, StandIn, Wine

_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def network():
    """None of the lab's: Wine shares our loopback."""


@pytest.fixture(scope="session")
def wine():
    with Wine() as booted:
        yield booted


@pytest.fixture
def make_service(wine):
    """make_service(name=None): a Service, not yet installed, that is gone after the test."""
    made = []

    def make(name=None):
        made.append(Service(wine, name or f"service{next(_numbers)}"))
        return made[-1]
    yield make
    for service in made:
        print(f"end of {service.log_file}:\n{service.log()[-6000:]}")
        service.discard()


@pytest.fixture
def service(make_service):
    return make_service()


@pytest.fixture
def server():
    """An address for a stand-in server."""
    subnet = Subnet()
    yield StandIn(subnet.host(1), 17000)
    subnet.close()


@pytest.fixture
def wrapped(wine, service, server):
    """A running service that wraps the stand-in."""
    service.install("--backend", "none", "--kill-after", "3s", "--", wine.stand_in, server.host,
                    server.port).expect(0)
    service.start()
    server.wait_listening()
    return service
