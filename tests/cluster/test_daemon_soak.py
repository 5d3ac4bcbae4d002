"""The daemon under load and at rest.

BOWOUT_TEST_SOAK=long makes it 100,000 requests and 500 cycles, and a minute at rest; -s shows the
figures.
"""
import contextlib
import http.client
import os
import re
import signal
import subprocess
import time

import pytest

from lab import holds_for, in_parallel, need_program, wait_for
from lab.daemon import Api, start_daemon, usage
from lab.daemon import ended_in_order  # noqa: F401
from lab.outcomes import holder
from lab.programs import spawn

pytestmark = [pytest.mark.usefixtures("ended_in_order"), pytest.mark.both_builds]
LONG = os.environ.get("BOWOUT_TEST_SOAK") == "long"
REQUESTS, CYCLES, REST = (100_000, 500, 60) if LONG else (4000, 20, 3.5)
MIX = [("GET", "/metrics", 200), ("GET", "/v1/status", 200), ("GET", "/readyz", 200),
       ("GET", "/healthz", 200), ("POST", "/v1/drain", 401), ("GET", "/nothing", 404)]


def is_sanitized(pid):
    with open(f"/proc/{pid}/maps") as maps:
        return "libasan" in maps.read()


def work(api, requests, cycles):
    def client(_):
        with contextlib.closing(http.client.HTTPConnection(*api.address, timeout=60)) as connection:
            for number in range(requests // 4):
                method, path, status = MIX[number % len(MIX)]
                connection.request(method, path)
                reply = connection.getresponse()
                assert (reply.status, bool(reply.read())) == (status, True), path
                if number % 50 == 0:
                    connection.close()
    in_parallel(client, range(4))
    for _ in range(cycles):
        api.post("/v1/drain").expect(200)
        api.get("/readyz").expect(503)
        api.post("/v1/resume").expect(200)
    api.get("/readyz").expect(200)


def test_memory_and_descriptors_hold_steady(shared_cluster):
    cluster = shared_cluster("etcd")
    api = start_daemon(cluster.leader())
    pid = api.running.process.pid
    work(api, 1000, 10)
    warm = usage(pid)
    work(api, REQUESTS, CYCLES)
    wait_for(lambda: usage(pid)["descriptors"] <= warm["descriptors"], "connections to close")
    print(f"{REQUESTS} requests and {CYCLES} cycles: from {warm} to {usage(pid)}")
    # A sanitized build keeps freed memory aside, and reports a leak by itself when it exits.
    wait_for(lambda: is_sanitized(pid) or usage(pid)["private_kb"] < warm["private_kb"] + 512,
             "freed memory to be given back")
    assert api.metrics()['bowout_stops_total{outcome="done"}'] == CYCLES + 10
    assert holder(cluster) is None
    api.running.signal(signal.SIGTERM)
    api.running.wait().expect(0)


def test_at_rest_it_makes_no_call_and_a_flood_makes_few(make_cluster):
    member = make_cluster("etcd")[0]
    api = start_daemon(member)

    def calls(method=""):
        text = member.request("GET", "/metrics")[1].decode()
        counts = re.findall(rf'^grpc_server_started_total{{grpc_method="{method}\S+ (\S+)', text,
                            re.M)
        return sum(map(float, counts))
    # It reports "idle" before its first proof of protection, whose last call this is.
    wait_for(lambda: calls("LeaseGrant"), "the first proof to end")
    rested, before = calls(), usage(api.running.process.pid)
    holds_for(lambda: calls() == rested, REST, "the server to be left alone", every=0.5)
    after = usage(api.running.process.pid)
    print(f"at rest: {after}, {(after['cpu'] - before['cpu']) / REST:.4%} of a core")

    began = time.monotonic()
    api.get("/metrics")
    for_one = calls() - rested
    for _ in range(300):
        api.get("/metrics").expect(200)
    assert 0 < calls() - rested <= for_one * (time.monotonic() - began + 2)


def test_it_stops_within_its_budget_while_the_api_is_flooded(shared_cluster):
    cluster = shared_cluster("etcd")
    member = cluster[0]
    member.kill()
    running = member.start_under_bowout("--listen", f"{member.address}:0", "--wait", "0",
                                        "--timeout", "15s", "--kill-after", "15s")
    api = Api(running).wait_activity("idle")
    cluster.make_leader(member)
    with contextlib.ExitStack() as stack:
        for _ in range(50):
            stack.enter_context(api.connect()).sendall(b"POST /v1/drain HTTP/1.1\r\nHost:")
        flood = spawn(["nice", need_program("wrk"), "-t1", "-c64", "-d5m", api.url + "/metrics"],
                      stdout=subprocess.DEVNULL)
        stack.callback(flood.kill)
        rested = usage(running.process.pid)["cpu"]
        wait_for(lambda: usage(running.process.pid)["cpu"] > rested + 0.3, "the flood to be felt")
        began = time.monotonic()
        running.signal(signal.SIGTERM)
        running.wait(30).expect(0, "handed leadership", "membership kept")
        print(f"stopped in {time.monotonic() - began:.2f} s")
    assert holder(cluster) == (member.name, "stop")
