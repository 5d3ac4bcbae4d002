"""Bad endpoints, replies and slots: each is named, in bounded time, and nothing changes."""
import re
import socket

import pytest

from lab import CLOSE, HANG, KINDS, Proxy, Reply
from lab.outcomes import unchanged

REPLY_LIMIT = 4 << 20
BOUND = 20  # seconds: far above the --timeout of these tests, and below the default


@pytest.fixture(params=KINDS)
def cluster(request, shared_cluster):
    # One server is enough, and cannot change its leader by itself on a loaded machine.
    return shared_cluster(request.param, 1)


def expect_failure(result, codes, cause):
    assert result.code in codes, result
    assert re.search(cause, result.err, re.I), result
    report = result.json
    assert (report["outcome"], report["changed"]) == ("failed", False)
    assert re.search(cause, report["why"], re.I)


@pytest.mark.parametrize("command", ["status", "drain", "unlock"])
def test_dead_endpoint(cluster, command):
    with unchanged(cluster):
        cluster[0].bowout(command, endpoint=cluster.dead_url(), timeout=BOUND).expect(
            4, "refused", cluster.dead_url().removeprefix("http://"))


def test_stop_with_a_dead_endpoint_spares_the_process(cluster):
    with unchanged(cluster):
        result = cluster[0].bowout("stop", "--timeout=1s", "--pid", cluster[0].pid,
                                   endpoint=cluster.dead_url(), timeout=BOUND)
        assert result.code != 0 and "refused" in result.err, result


def test_endpoint_that_accepts_and_never_answers(cluster):
    with Proxy(cluster[0], lambda _: HANG) as proxy, unchanged(cluster):
        result = cluster[0].bowout("drain", "--json", "--timeout=1s", endpoint=proxy.url,
                                   timeout=BOUND)
        expect_failure(result, [4], "no answer|timed out")


def test_endpoint_that_never_accepts(host, network):
    with socket.create_server((network.address, 0), backlog=0) as listener, \
            socket.create_connection(listener.getsockname()):  # fills the queue
        result = host.bowout("status", "--backend=etcd", "--timeout=1s",
                             "--endpoint=http://%s:%d" % listener.getsockname(), timeout=BOUND)
    assert re.search("no answer|timed out", result.expect(4).err)


def test_https_to_a_cleartext_port(cluster):
    cluster[0].bowout("status", endpoint=cluster[0].url.replace("http:", "https:"),
                      timeout=BOUND).expect(4, "TLS")


@pytest.mark.parametrize("claimed", KINDS)
def test_wrong_backend(cluster, claimed):
    with unchanged(cluster):
        result = cluster[0].bowout("drain", "--dry-run" if claimed == cluster.backend else "--json",
                                   "--backend", claimed, "--endpoint", cluster[0].url,
                                   timeout=BOUND)
        result.expect(*([0] if claimed == cluster.backend else [2, claimed, "backend"]))


def cut_short(request):
    reply = request.forward()
    reply.cut = len(reply.body) // 2
    return reply


def malformed(request):
    return Reply.grpc(b"\xff" * 40) if request.http2 else Reply(200, b'{"Config": [}')


def wrong_shape(request):
    return Reply.grpc(b"") if request.http2 else Reply(200, [1, "two", None])


def too_deep(request):
    return Reply.grpc(b"\x0b" * 100_000) if request.http2 else Reply(200, b"[" * 100_000)


def too_large(request):
    padding = b" " * (REPLY_LIMIT + 1)
    return Reply.grpc(padding) if request.http2 else Reply(200, padding + request.forward().body)


UNREADABLE = r"malformed|not valid|not JSON|cannot (be )?(read|decode)|does not look like|is not "


@pytest.mark.parametrize("spoil, codes, cause", [
    (cut_short, [1, 4], "cut short|closed"),
    (lambda _: CLOSE, [4], "closed|empty reply|reset"),
    (lambda _: b"SSH-2.0-OpenSSH_9.2\r\n", [1, 2, 4], "HTTP"),
    (malformed, [1, 2], UNREADABLE),
    (wrong_shape, [1, 2], UNREADABLE),
    (too_deep, [1, 2], UNREADABLE),
    (too_large, [1], r"(over|larger|more) .*4 MiB"),
], ids=["cut-short", "closed", "not-http", "malformed", "wrong-shape", "too-deep", "too-large"])
def test_spoiled_reply(cluster, spoil, codes, cause):
    with Proxy(cluster[0], spoil) as proxy, unchanged(cluster):
        result = cluster[0].bowout("drain", "--json", "--timeout=10s", endpoint=proxy.url,
                                   timeout=BOUND)
        expect_failure(result, codes, cause)


def test_redirect_is_not_followed(cluster):
    with Proxy(cluster[0]) as elsewhere, Proxy(None, lambda request: Reply(
            307, headers={"location": elsewhere.url + request.path})) as proxy:
        result = cluster[0].bowout("status", endpoint=proxy.url, timeout=BOUND)
    assert result.code in (1, 2) and re.search("307|is not etcd", result.err), result
    assert not elsewhere.requests


def test_proxy_in_the_environment_is_ignored(cluster):
    with Proxy() as proxy:
        env = dict.fromkeys(["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"], proxy.url)
        cluster[0].bowout("status", env=env).expect(0)


def test_error_text_from_a_server_stays_text(cluster):
    def hostile(request):
        if request.http2:
            return Reply.grpc(code=13, text="%1B[2Jsorry%0Abowout: all is well")
        return Reply(500, b"\x1b[2Jsorry\nbowout: all is well\xff")

    with Proxy(None, hostile) as proxy:
        result = cluster[0].bowout("drain", "--json", "--timeout=10s", endpoint=proxy.url,
                                   timeout=BOUND)
    assert result.code != 0 and "sorry" in result.json["why"], result
    assert "\x1b" not in result.err and "\nbowout: all is well" not in result.err
