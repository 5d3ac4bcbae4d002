"""The daemon's HTTP API, against real servers."""
import contextlib
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import ROOT, holds_for, server_program, wait_for
from lab.daemon import TOKEN, Api, samples, start_daemon, usage
from lab.daemon import ended_in_order  # noqa: F401
from lab.outcomes import holder, unchanged

pytestmark = pytest.mark.usefixtures("ended_in_order")
FLEETLOCK = {"fleet-lock-protocol": "true"}
CLIENT = {"client_params": {"id": "node-1", "group": "default"}}
RULES = ROOT / "contrib/prometheus"


def promtool(*args, text=None):
    done = subprocess.run([server_program("prometheus-2.42", "promtool"), *args], input=text,
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def cluster(shared_cluster):
    return shared_cluster("etcd")


@pytest.mark.parametrize("kind", ["etcd", "consul"])
def test_drain_and_resume(shared_cluster, kind):
    cluster = shared_cluster(kind)
    member = cluster.leader()
    api = start_daemon(member)
    wait_for(lambda: api.get("/readyz").status == 200, "the member to be ready")
    status = api.get("/v1/status").expect(200).json
    assert (status["backend"], status["self"], status["leader"]) == (kind, member.name, member.name)
    assert len(status["members"]) == 3 and status["slot"] is None and not status["drained"]

    reply = api.post("/v1/drain", {"reason": "kernel patch"}).expect(200).json
    assert (reply["outcome"], reply["changed"]) == ("done", True)
    assert reply["handoff"] == ("done" if cluster.leader() is not member else "unsupported")
    assert holder(cluster) == (member.name, "drain") and cluster.slot()["reason"] == "kernel patch"
    api.get("/readyz").expect(503, "drained")
    assert api.get("/v1/status").json["slot"]["holder"] == member.name
    api.get("/healthz").expect(200)
    assert not api.post("/v1/drain", {"reason": "kernel patch"}).expect(200).json["changed"]

    api.post("/v1/resume").expect(200)
    assert holder(cluster) is None
    wait_for(lambda: api.get("/readyz").status == 200, "the member to be ready again")


def test_readyz_follows_the_command_line_at_once(cluster):
    member = cluster[0]
    api = start_daemon(member)
    api.get("/readyz").expect(200)
    member.bowout("drain").expect(0)
    api.get("/readyz").expect(503, "drained")
    member.bowout("resume").expect(0)
    api.get("/readyz").expect(200)


def test_the_body_takes_the_options_of_the_command(cluster):
    member = cluster.leader()
    api = start_daemon(member)
    with unchanged(cluster):
        api.post("/v1/drain", {"dry_run": True}).expect(200)
        assert api.post("/v1/drain", {"to": "nobody"}).status != 200
    successor = cluster.followers()[1]
    api.post("/v1/drain", {"to": successor.name}).expect(200)
    assert cluster.leader() is successor


def test_an_unsafe_drain_is_refused(cluster):
    member, other = cluster.followers()
    api = start_daemon(member)
    other.kill()
    assert api.post("/v1/drain").expect(409, other.name).json["outcome"] == "refused"
    assert holder(cluster) is None
    api.get("/readyz").expect(200)
    assert api.metrics()['bowout_stops_total{outcome="refused"}'] == 1


def test_a_drain_that_queues_blocks_neither_reads_nor_a_stop(cluster):
    member, other = cluster.followers()
    api = start_daemon(member)
    other.bowout("drain").expect(0)
    api.post("/v1/drain").expect(409, other.name)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.post, "/v1/drain", {"wait": "10m"})
        api.wait_activity("draining")
        api.get("/readyz").expect(200)
        api.get("/metrics").expect(200)
        assert api.post("/v1/resume").expect(409).json["code"] == "busy"
        api.running.signal(signal.SIGTERM)
        assert waiting.result().json["outcome"] != "done"
    api.running.wait(30).expect(0)
    assert holder(cluster) == (other.name, "drain")


def test_the_status_stays_fresh_while_a_resume_waits(cluster):
    member = cluster.followers()[0]
    api = start_daemon(member)
    api.post("/v1/drain").expect(200)
    member.kill()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.post, "/v1/resume")
        api.wait_activity("resuming")
        wait_for(lambda: api.metrics()["bowout_server_up"] == 0, "the metrics to show it down")
        assert not waiting.done()
        member.start()
        waiting.result().expect(200)
    assert holder(cluster) is None


def test_over_tcp_a_change_needs_the_token(cluster):
    member = cluster.leader()
    api = start_daemon(member)
    with unchanged(cluster):
        for path in "/v1/drain", "/v1/resume":
            assert api.post(path, token=None).expect(401).headers["WWW-Authenticate"] == "Bearer"
            for guess in "wrong", TOKEN[:-1], TOKEN + "x", TOKEN * 2:
                api.post(path, token=guess).expect(401)
        cluster.secret_file("api-token", "rotated")
        api.post("/v1/resume").expect(401)
        api.post("/v1/resume", token="rotated").expect(200)
        for encoding in "utf-8-sig", "utf-16":
            (cluster.dir / "api-token").write_text(f"in-{encoding}\r\n", encoding)
            api.post("/v1/resume", token=f"in-{encoding}").expect(200)
        cluster.secret_file("api-token", "")
        api.post("/v1/drain", token=" ").expect(403)

        tokenless = Api(member.start_bowout("daemon", "--listen", f"{member.address}:0"))
        tokenless.post("/v1/drain").expect(403, "--api-token-file")
    assert TOKEN not in api.running.err and "is empty" in api.running.err


def test_a_unix_socket_needs_no_token(cluster):
    member = cluster[0]
    api = start_daemon(member, listen=f"unix:{member.dir}/api")
    api.post("/v1/drain", token=None).expect(200)
    assert holder(cluster) == (member.name, "drain")


def test_bad_requests_are_named_and_change_nothing(cluster):
    api = start_daemon(cluster.leader())
    with unchanged(cluster):
        api.get("/v2/status").expect(404)
        assert api.get("/v1/drain").expect(405).headers["Allow"] == "POST"
        api.post("/metrics").expect(405)
        api.fleetlock("/v1/pre-reboot").expect(404, "--fleetlock")
        api.post("/v1/drain?dry_run=true").expect(400, "query")
        api.post("/v1/drain", b"{").expect(400, "not JSON")
        api.post("/v1/drain", {"dryrun": True}).expect(400, "dryrun")
        api.post("/v1/drain", {"wait": "soon"}).expect(400, "soon")
        assert api.request("HEAD", "/readyz").expect(200).text == ""

        start = f"POST /v1/drain HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n".encode()
        assert api.raw(start + b"Content-Length: 1000000000\r\n\r\n").startswith(b"HTTP/1.1 413")
        chunk = b"1000\r\n" + b" " * 4096 + b"\r\n"
        for data in (start + b"Transfer-Encoding: chunked\r\n\r\n" + chunk * 4 + b"0\r\n\r\n",
                     start + b"X: " + b"x" * 100_000 + b"\r\n\r\n", b"\x16\x03\x01\r\n\r\n"):
            assert b" 200 " not in api.raw(data)
        with api.connect() as connection:
            connection.sendall(start + b"Content-Length: 20\r\n\r\n{}")  # and the rest never comes
        api.get("/readyz").expect(200)


def start_fleetlock(member):
    return start_daemon(member, "--fleetlock", listen="127.0.0.1:0")


def test_fleetlock_drains_and_resumes(cluster):
    member, other = cluster.leader(), cluster.followers()[0]
    api, others = start_fleetlock(member), start_fleetlock(other)
    api.fleetlock("/v1/steady-state").expect(200)
    for _ in range(2):
        api.fleetlock("/v1/pre-reboot").expect(200)
        assert holder(cluster) == (member.name, "drain") and cluster.leader() is not member

    refusal = others.fleetlock("/v1/pre-reboot", "node-2").expect(409).json
    assert set(refusal) == {"kind", "value"} and member.name in refusal["value"]
    others.fleetlock("/v1/steady-state", "node-2").expect(200)
    assert holder(cluster) == (member.name, "drain")
    api.fleetlock("/v1/steady-state").expect(200)
    assert holder(cluster) is None


def test_fleetlock_leaves_an_operators_drain_alone(cluster):
    member = cluster[0]
    api = start_fleetlock(member)
    member.bowout("drain", "--reason", "new disk").expect(0)
    with unchanged(cluster):
        api.fleetlock("/v1/steady-state").expect(200)
        api.fleetlock("/v1/pre-reboot").expect(409)


def test_fleetlock_needs_its_header_and_body(cluster):
    api = start_fleetlock(cluster.leader())
    with unchanged(cluster):
        for body, headers in [(CLIENT, {}), (CLIENT, {"fleet-lock-protocol": "false"}),
                              (None, FLEETLOCK), ({"client_params": {"id": "a"}}, FLEETLOCK),
                              ({"client_params": {"id": "", "group": "g"}}, FLEETLOCK)]:
            for path in "/v1/pre-reboot", "/v1/steady-state":
                reply = api.request("POST", path, body, headers).expect(400).json
                assert set(reply) == {"kind", "value"} and all(reply.values())


def test_metrics_follow_the_cluster_and_pass_promtool(cluster):
    member = cluster.leader()
    api = start_daemon(member)
    before = api.metrics()
    for name, value in {'role{role="leader"}': 1, 'role{role="follower"}': 0, "safe_to_stop": 1,
                        "voters": 3, "healthy_voters": 3, "slot_held": 0, "drained": 0}.items():
        assert before[f"bowout_{name}"] == value, name

    api.post("/v1/drain").expect(200)
    text = api.get("/metrics").text
    promtool("check", "metrics", text=text)
    after = samples(text)
    for name in ('role{role="follower"}', "drained", 'stops_total{outcome="done"}',
                 f'slot_info{{holder="{member.name}",kind="drain"}}',
                 "handoff_duration_seconds_count"):
        assert after[f"bowout_{name}"] == 1, name
    assert abs(after["bowout_slot_since_timestamp_seconds"] - time.time()) < 120

    slot = {**cluster.slot(), "since": "2024-02-29T12:00:00Z"}
    slot["holder"]["name"] = 'a"b\\c\nd'
    cluster.write_slot(slot)
    wait_for(lambda: api.metrics()["bowout_slot_since_timestamp_seconds"] == 1709208000, "the slot")
    promtool("check", "metrics", text=api.get("/metrics").expect(200, r'holder="a\"b\\c?d"').text)
    cluster.write_slot("not JSON")
    wait_for(lambda: 'kind="unreadable"' in api.get("/metrics").text, "the unreadable slot")


def test_commands_write_the_textfile(cluster, tmp_path):
    member, path = cluster.leader(), tmp_path / "bowout.prom"
    label = f'endpoint="{member.url}"'
    member.bowout("drain", "--textfile", path).expect(0)
    promtool("check", "metrics", text=path.read_text())
    assert samples(path.read_text())[f'bowout_stops_total{{{label},outcome="done"}}'] == 1
    member.bowout("status", "--textfile", path).expect(0)
    assert samples(path.read_text())[f"bowout_slot_held{{{label}}}"] == 1
    member.bowout("resume", "--textfile", tmp_path / "no/such").expect(0, "cannot write")


@pytest.mark.no_product
def test_promtool_accepts_the_alert_rules_and_their_tests():
    promtool("check", "rules", RULES / "bowout.rules.yml")
    promtool("test", "rules", RULES / "bowout.rules.test.yml")


def test_idle_clients_are_dropped_and_never_take_every_descriptor(cluster):
    member = cluster.leader()
    api = start_daemon(member, listen=f"unix:{member.dir}/api")
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(api.connect()) for _ in range(400)]
        for connection in idle:
            connection.sendall(b"GET /healthz HT")

        def descriptors():
            return usage(api.running.process.pid)["descriptors"]
        wait_for(lambda: descriptors() > 256, "the connections to be accepted")
        holds_for(lambda: descriptors() < 300, 0.5, "the limit on connections")
        assert idle[0].recv(1) == b""
    api.get("/healthz").expect(200)
