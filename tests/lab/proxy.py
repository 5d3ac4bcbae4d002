"""A proxy that stands before a real server and spoils chosen requests or replies.

It speaks HTTP/1.1 and HTTP/2, so the same handler style serves Consul, Nomad and gRPC.
"""
import http.client
import json
import socket
import socketserver
import ssl
import threading
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from .host import Network

HANG = object()   # never answer
CLOSE = object()  # close the connection without an answer
FRAMING_HEADERS = {"connection", "content-length", "host", "transfer-encoding", "expect"}


@dataclass
class Reply:
    """`body` is bytes, or a value for JSON. With `cut`, the connection ends after so many bytes."""
    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    trailers: dict = field(default_factory=dict)
    cut: int = None

    def __post_init__(self):
        if not isinstance(self.body, bytes):
            self.body = json.dumps(self.body).encode()

    @classmethod
    def grpc(cls, message=b"", code=0, text=""):
        """A gRPC reply that carries a serialized message, or an error."""
        body = b"" if code else b"\0" + len(message).to_bytes(4, "big") + message
        return cls(200, body, {"content-type": "application/grpc"},
                   {"grpc-status": str(code), "grpc-message": text})

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    upstream: tuple
    http2: bool
    tls: ssl.SSLContext = None  # for the call to the real server

    def connect(self):
        sock = socket.create_connection(self.upstream, 60)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.tls.wrap_socket(sock) if self.tls else sock

    def forward(self):
        """Pass the request, with any changes, to the real server and return its Reply."""
        return (_forward_http2 if self.http2 else _forward_http1)(self)


def _plain(headers):
    return {name.lower(): value for name, value in headers
            if name.lower() not in FRAMING_HEADERS and not name.startswith(":")}


def _forward_http1(request):
    connection = http.client.HTTPConnection(*request.upstream, timeout=60)
    connection.sock = request.connect()
    try:
        connection.request(request.method, request.path, request.body or None, request.headers)
        reply = connection.getresponse()
        return Reply(reply.status, reply.read(), _plain(reply.getheaders()))
    finally:
        connection.close()


class _Http2:
    """One end of an HTTP/2 connection."""

    def __init__(self, sock, client_side):
        self.sock, self.pending = sock, []
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side, "latin-1"))
        self.h2.initiate_connection()

    def flush(self):
        self.sock.sendall(self.h2.data_to_send())

    def receive(self):
        self.flush()
        data = self.sock.recv(65536)
        if not data:
            raise ConnectionResetError
        for event in self.h2.receive_data(data):
            if isinstance(event, h2.events.DataReceived):
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            self.pending.append(event)

    def messages(self):
        """Yield (stream, headers, body, trailers) for each whole message."""
        streams = {}
        while True:
            while not self.pending:
                self.receive()
            event = self.pending.pop(0)
            if isinstance(event, (h2.events.RequestReceived, h2.events.ResponseReceived)):
                streams[event.stream_id] = [dict(event.headers), b"", {}]
            elif isinstance(event, h2.events.DataReceived):
                streams[event.stream_id][1] += event.data
            elif isinstance(event, h2.events.TrailersReceived):
                streams[event.stream_id][2] = dict(event.headers)
            elif isinstance(event, h2.events.StreamEnded):
                yield event.stream_id, *streams.pop(event.stream_id)
            elif isinstance(event, h2.events.StreamReset) and event.stream_id in streams:
                raise ConnectionResetError

    def send(self, stream, headers, body, trailers=None, end=True):
        bare = end and not body and not trailers
        self.h2.send_headers(stream, list(headers.items()), end_stream=bare)
        rest = memoryview(body)
        while rest:
            room = min(self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
            if room:
                self.h2.send_data(stream, bytes(rest[:room]))
                rest = rest[room:]
            else:
                self.receive()
        if end and trailers:
            self.h2.send_headers(stream, list(trailers.items()), end_stream=True)
        elif end and not bare:
            self.h2.end_stream(stream)
        self.flush()


def _forward_http2(request):
    with request.connect() as sock:
        link = _Http2(sock, client_side=True)
        link.send(1, {":method": request.method, ":path": request.path,
                      ":scheme": "https" if request.tls else "http",
                      ":authority": "%s:%d" % request.upstream, **request.headers}, request.body)
        _, headers, body, trailers = next(link.messages())
        return Reply(int(headers[":status"]), body, _plain(headers.items()), trailers)


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def speaks_http2(self):
        if isinstance(self.request, ssl.SSLSocket):
            self.request.do_handshake()
            return self.request.selected_alpn_protocol() == "h2"
        return self.request.recv(3, socket.MSG_PEEK | socket.MSG_WAITALL) == b"PRI"

    def handle(self):
        try:
            if self.speaks_http2():
                self.serve_http2()
            else:
                self.serve_http1()
        except (OSError, http.client.HTTPException, h2.exceptions.H2Error):
            pass  # one side has gone, and so the other sees the connection close

    def decide(self, *fields, http2):
        """Return the Reply to send, or None to close."""
        proxy = self.server.proxy
        request = Request(*fields, proxy.upstream, http2, proxy.upstream_tls.get(http2))
        proxy.requests.append(request)
        action = proxy.handler(request) if proxy.handler else None
        if action is HANG:
            proxy.closed.wait()
        elif isinstance(action, bytes):
            self.request.sendall(action)
        elif action is not CLOSE:
            return action or request.forward()
        return None

    def serve_http1(self):
        words = self.rfile.readline().decode("latin-1").split()
        if len(words) != 3:
            return
        headers = http.client.parse_headers(self.rfile)
        body = self.rfile.read(int(headers.get("content-length", 0)))
        reply = self.decide(*words[:2], _plain(headers.items()), body, http2=False)
        if reply:
            fields = {"content-length": len(reply.body), "connection": "close", **reply.headers}
            head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
            self.wfile.write(f"HTTP/1.1 {reply.status} -\r\n{head}\r\n".encode("latin-1")
                             + reply.body[:reply.cut])

    def serve_http2(self):
        link = _Http2(self.request, client_side=False)
        for stream, headers, body, _ in link.messages():
            link.flush()
            reply = self.decide(headers[":method"], headers[":path"], _plain(headers.items()),
                                body, http2=True)
            if not reply:
                return
            link.send(stream, {":status": str(reply.status), **reply.headers},
                      reply.body[:reply.cut], reply.trailers, end=reply.cut is None)
            if reply.cut is not None:
                return


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


class Proxy:
    """Listens at `url` for the length of a `with` block; `requests` lists what has come.

    handler(request) returns None to pass the request on, a Reply, bytes to send raw, HANG or
    CLOSE. To lose a reply, call request.forward() and return CLOSE.

    It is on our own address, in cleartext. With `beside`, it is on another port of the member's
    address, and uses TLS with the member's certificate if the member does.
    """

    def __init__(self, member=None, handler=None, beside=False):
        self.upstream = member and (member.address, member.port)
        self.handler, self.requests, self.closed = handler, [], threading.Event()
        self.upstream_tls = {}  # by whether the call is HTTP/2
        if beside:
            self._server = member.host.call(_Server, (member.address, 0), _Connection)
        else:
            self._server = _Server((Network.address if Network.current else "127.0.0.1", 0),
                                   _Connection)
        if beside and member.identity:
            self._use_tls(member)
        self._server.proxy = self
        address, self.port = self._server.server_address
        self.url = f"{'https' if self.upstream_tls else 'http'}://{address}:{self.port}"

    def _use_tls(self, member):
        cluster, context = member.cluster, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*member.identity)
        context.set_alpn_protocols(["h2", "http/1.1"] if cluster.backend == "etcd" else [])
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True,
                                                  do_handshake_on_connect=False)
        for http2, protocol in (True, "h2"), (False, "http/1.1"):
            self.upstream_tls[http2] = cluster.ca.client_context(cluster.client)
            self.upstream_tls[http2].set_alpn_protocols([protocol])

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
