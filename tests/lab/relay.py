"""A TCP relay that passes everything on, except the replies that it is told to lose."""
import select
import socket
import socketserver
import threading


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        try:
            with socket.create_connection(self.server.upstream, 60) as upstream:
                self.relay({self.request: upstream, upstream: self.request})
        except OSError:
            pass  # one side has gone, and so the other sees the connection close

    def relay(self, other_end):
        waiting = select.poll()
        ends = {end.fileno(): end for end in other_end}
        for end in other_end:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            waiting.register(end, select.POLLIN)
        while True:
            for descriptor, _ in waiting.poll():
                data = ends[descriptor].recv(65536)
                if not data or data.startswith(self.server.lost):
                    return
                other_end[ends[descriptor]].sendall(data)


class Relay(socketserver.ThreadingTCPServer):
    """From a listening socket to `upstream` until close(). What starts with one of `lost` ends its
    connection instead of being passed on."""
    daemon_threads = True

    def __init__(self, listener, upstream, lost):
        super().__init__(listener.getsockname(), _Connection, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.upstream, self.lost = upstream, lost
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
