"""Changes of a server's set-up that bowout has to follow, and set-ups that others look after."""
import json
import shutil

import pytest

from lab import KINDS, wait_for
from lab.outcomes import findings
from lab.pki import CA

pytestmark = pytest.mark.slow


def turn_tls_on(member, authority):
    """For its clients, from its next start."""
    pair = authority.issue(member.name, member.certificate_names(), cn=member.name)
    files = {"ca_file": authority.cert, "cert_file": pair.cert, "key_file": pair.key}
    url = member.url.replace("http:", "https:")
    member.config = {
        "etcd": {"listen-client-urls": url, "advertise-client-urls": url, "cert-file": pair.cert,
                 "key-file": pair.key, "trusted-ca-file": authority.cert,
                 "client-cert-auth": "true"},
        "consul": {**files, "ports": {"http": -1, "https": member.port},
                   "verify_incoming_https": True},
        "nomad": {"tls": {**files, "http": True, "verify_https_client": True}},
    }.get(member.cluster.backend) or member.listen_on(member.port, pair, authority)
    member.write_config()


@pytest.mark.parametrize("kind", KINDS)
def test_a_roll_from_http_to_https_ends(make_cluster, kind):
    cluster = make_cluster(kind, **({"yaml": True} if kind == "etcd" else {}))
    authority, order = CA(cluster.dir / "pki"), [*cluster.followers(), cluster.leader()]
    for member in cluster:
        member.bowout("resume").expect(0)
        turn_tls_on(member, authority)
    for member in order:
        member.bowout("guard", "--wait=60s", "--", *member.restart_command()).expect(
            0, "quorum holds", "freed the slot")
    cluster.ca = authority
    cluster.tls_context = authority.client_context(authority.issue("client", usage="clientAuth"))
    assert cluster.wait_healthy().slot() is None and len(cluster.voters()) == 3


def as_hcl(settings):
    return "".join(f"{key} {{\n{as_hcl(value)}}}\n" if isinstance(value, dict) else
                   f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


NOMAD_FORMS = {
    "a comma after a list's last item": lambda text: text.replace('"]', '",]'),
    "a comma after an object's last item": lambda text: text[:-1] + ",\n}",
    "no comma in a list": lambda text: text.replace('"a", "b"', '"a" "b"'),
    "HCL": lambda text: as_hcl(json.loads(text)),
}


@pytest.mark.parametrize("form", NOMAD_FORMS)
def test_a_json_file_is_read_as_nomad_reads_it(make_cluster, form):
    cluster = make_cluster("nomad", 1, tls=True, start=False)
    member = cluster[0]
    command = member.command()
    settings = json.loads(member.config_file.read_text())
    settings["consul"]["tags"] = ["a", "b"]
    text = NOMAD_FORMS[form](json.dumps(settings))
    with pytest.raises(ValueError):
        json.loads(text)
    member.config_file.write_text(text)
    member.start(command)
    cluster.wait_healthy()
    for options in [], ["--server-config", member.config_file]:
        assert findings(member.bowout("check", "--json", *options).expect(0), "discovery",
                        "warn") == []
    assert "come back" not in member.bowout("drain").expect(0).err


@pytest.mark.parametrize("kind, rejoins", [("etcd", False), ("consul", True), ("nomad", True)])
def test_a_leave_says_that_a_supervisor_will_undo_it(make_cluster, tmp_path, kind, rejoins):
    cluster = make_cluster(kind)
    member = cluster.followers()[0]
    member.kill()
    supervisor = shutil.copy("/bin/dash", tmp_path / "runsv")
    member.start([supervisor, "-c", '"$@"; sleep 600', "runsv", *member.command()])
    cluster.wait_healthy()
    result = member.bowout("leave").expect(0, f"runsv (pid {member.pid}) will start", "again")
    assert ("it will then rejoin" in result.err) == rejoins
    wait_for(lambda: member.name not in [p.name for p in cluster.others(member)[0].members()],
             "it to be out")


@pytest.mark.parametrize("obstacle", ["force-new-cluster", "missing password"])
def test_join_lets_a_member_with_data_start(make_cluster, obstacle):
    cluster = make_cluster("etcd")
    survivor, gone = cluster[0], cluster[1]
    for member in cluster:
        member.kill()
    forced = obstacle == "force-new-cluster"
    survivor.args = ["--force-new-cluster"] if forced else []
    options = [] if forced else ["--user=root", "--password-file=/run/not-there"]
    join = [f"--join={gone.url}", "--env-file=/run/join.env", *options]
    variables = {"ETCD_NAME": survivor.name, "ETCD_DATA_DIR": survivor.data_dir,
                 "ETCD_INITIAL_ADVERTISE_PEER_URLS": survivor.peer_url,
                 "ETCD_FORCE_NEW_CLUSTER": str(forced).lower()}
    survivor.bowout("join", *join, env=variables).expect(0, "starts from its data")
    if forced:
        survivor.start_under_bowout(f"--join={gone.url}")
        assert cluster.wait_healthy([survivor]).voters() == [survivor.name]
    survivor.wipe()
    survivor.bowout("join", *join, env=variables).expect(
        2, "cannot join one" if forced else "/run/not-there")
