"""A server whose files were edited while it ran, as is usual just before a restart."""
import pytest

from lab import CA, KINDS
from lab.outcomes import findings, holder, unchanged

pytestmark = pytest.mark.slow


def options(kind):
    return {"yaml": True} if kind == "etcd" else {}


@pytest.fixture(params=KINDS)
def member(shared_cluster, request):
    """A follower, which is started from its old files again for the next test."""
    member = shared_cluster(request.param, **options(request.param)).followers()[0]
    yield member
    member.kill()
    member.config = {}


def move(member, port, identity=None, authority=None):
    """Edit its files, and return the address that they give now."""
    url = f"{'https' if identity else 'http'}://{member.address}:{port}"
    files = {"cert_file": identity.cert, "key_file": identity.key,
             "ca_file": authority.cert} if identity else {}
    if member.cluster.backend == "etcd":
        member.config = {"listen-client-urls": url, "advertise-client-urls": url}
        if identity:
            member.config.update({"cert-file": identity.cert, "key-file": identity.key,
                                  "trusted-ca-file": authority.cert})
    elif member.cluster.backend == "vault":
        member.config = member.listen_on(port, identity, authority)
    elif member.cluster.backend == "consul":
        member.config = {"ports": {"http": -1, "https": port} if identity else {"http": port},
                         **files}
    else:
        member.config = {"ports": {"http": port}, "tls": {"http": True, **files} if files else None}
    member.write_config()
    return url


def edit(member, change):
    if change == "port":
        return move(member, member.port + 20)
    authority = CA(member.dir / "pki")
    identity = authority.issue("new", member.certificate_names())
    return move(member, member.port + (20 if change == "both" else 0), identity, authority)


@pytest.mark.parametrize("change", ["port", "https", "both"])
def test_guard_asks_the_running_server_and_then_the_new_one(member, change):
    url = edit(member, change)
    checked = member.bowout("check", "--json").expect(0)
    assert checked.json["target"]["endpoint"] == member.url
    assert "changed since it started" in findings(checked, "discovery", "warn")[0]["detail"]
    starts = member.starts
    member.bowout("guard", "--", *member.restart_command()).expect(
        0, "took the slot", "quorum holds", "freed the slot")
    assert member.starts == starts + 1
    checked = member.bowout("check", "--json")
    assert checked.json["target"]["endpoint"] == url and not findings(checked, "discovery")
    assert len(list(member.state_dir.glob("*.json"))) == 1


@pytest.mark.parametrize("change", ["port", "https"])
def test_a_stop_event_takes_its_turn(member, change):
    edit(member, change)
    report = member.bowout("hook stop", "--json", env={"MAINPID": member.pid}).expect(0).json
    assert report["skipped"] == [] and not member.alive()
    assert holder(member.cluster) == (member.name, "stop")


def test_files_that_no_longer_parse_refuse_a_drain_and_do_not_blind_a_stop_event(member):
    member.config_file.write_text('{"half a line')
    with unchanged(member.cluster):
        member.bowout("drain").expect(2, str(member.config_file))
        assert findings(member.bowout("check", "--json").expect(1), "discovery", "fail")
    report = member.bowout("hook stop", "--json", env={"MAINPID": member.pid}).expect(0).json
    assert report["skipped"] == [] and holder(member.cluster) == (member.name, "stop")


@pytest.mark.parametrize("kind", KINDS)
def test_the_old_tls_files_are_remembered_for_as_long_as_that_process_runs(make_cluster, kind):
    cluster = make_cluster(kind, 1, tls=True, **options(kind))
    member = cluster[0]
    member.bowout("hook started", env={"MAINPID": member.pid}).expect(0)
    edit(member, "https")  # under another CA
    target = member.bowout("check", "--json").expect(0).json["target"]
    assert (target["endpoint"], target["cacert"]) == (member.url, cluster.ca.cert)
