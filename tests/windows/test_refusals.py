"""Windows takes about two seconds to report that another host refused a connection. Wine reports
it at once, so here the refusal itself comes late: after what Linux would wait, with time to
spare for a busy machine."""
import pytest

from lab import Network, wait_for
from lab.distance import slow_to_answer
from wine import Wine


@pytest.fixture(scope="module")
def network():
    with Network() as made:
        yield made


@pytest.fixture(scope="module")
def wine_in_lab(wine, network):
    with Wine(wine.zip) as booted:
        yield booted


def test_peers_whose_refusal_comes_late_count_as_down(wine_in_lab, make_cluster):
    cluster = make_cluster("etcd")
    member, *others = cluster
    for other in others:
        other.kill()
    wait_for(lambda: member.bowout("status", "--json").json["leader"] is None, "no leader")
    with slow_to_answer([other.host for other in others], 1.6):
        result = wine_in_lab.bowout("status", "--json", *member.bowout_options(pid=False))
    found = {each["name"]: each["why"] for each in result.json["members"]}
    assert [found[other.name] for other in others] == ["connection refused"] * 2
