"""Faults between bowout and a server that itself stays well: its answers are spoilt on the way."""
import contextlib

from lab import CLOSE, Proxy, Reply, need_program

GRPC_PERMISSION_DENIED, GRPC_RESOURCE_EXHAUSTED = 7, 8
# bowout runs in this group. That tells its calls from those that etcd's JSON gateway makes to etcd.
BOWOUT_GROUP = 60999


def deny(request):
    if request.http2:
        return Reply.grpc(code=GRPC_PERMISSION_DENIED, text="etcdserver: permission denied")
    return Reply(403, b"Permission denied")


def throttle(request):
    if request.http2:
        return Reply.grpc(code=GRPC_RESOURCE_EXHAUSTED, text="etcdserver: too many requests")
    return Reply(429, b"Your IP is issuing too many concurrent connections, please rate limit "
                      b"your calls\n")


def cut_short(request):
    """The call takes effect, and half of its reply arrives."""
    # A watch has no whole reply to wait for.
    reply = Reply.grpc() if request.path.endswith("/Watch") else request.forward()
    if not reply.body and not request.http2:
        return f"HTTP/1.1 {reply.status} -\r\ncontent-len".encode()
    reply.cut = len(reply.body) // 2
    return reply


SPOILERS = {"denied": deny, "throttled": throttle, "cut-short": cut_short}


@contextlib.contextmanager
def spoiling(member, cause):
    """For the block, a proxy on the member's host gets each new connection that any bowout makes
    to its client port. So bowout still discovers its server, and meets the fault at a peer too.
    Gives the list of spoilt requests."""
    host, nft = member.host, need_program("nft")

    def spoil(request):
        return SPOILERS[cause](request) if member.alive() else CLOSE

    with Proxy(member, spoil, beside=True) as proxy:
        detour = (f"ip daddr {member.address} tcp dport {member.port} "
                  f"dnat to {member.address}:{proxy.port}")
        host.run(nft, f"""
            table ip detour {{
                chain in {{ type nat hook prerouting priority -100;
                            ip saddr != {host.network.address} {detour}; }}
                chain out {{ type nat hook output priority -100;
                             meta skgid {BOWOUT_GROUP} {detour}; }}
            }}\n""").expect(0)
        try:
            yield proxy.requests
        finally:
            # The empty chains stay, since open connections are translated only while there are any.
            host.run(nft, "flush table ip detour").expect(0)
