"""A TCP relay on loopback: a stable address, or a way to break connections.

Run as a program, it can be frozen or killed.
"""

import socket
import sys
import threading
from contextlib import suppress


class Relay:
    def __init__(self, target, port=0):
        self.target = target  # the port that new connections go to
        self.lose_reply_to = None  # bytes; the next request that has them gets no reply
        self._listener = socket.create_server(("127.0.0.1", port))
        self.port = self._listener.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"

    def serve(self):
        with suppress(OSError):
            while True:
                _start(self._connect, self._listener.accept()[0])

    def _connect(self, client):
        with (
            client,
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self.target)) as server,
        ):
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            losing = threading.Event()
            _start(self._pass_replies, server, client, losing)
            while request := client.recv(1 << 16):
                if self.lose_reply_to and self.lose_reply_to in request:
                    self.lose_reply_to = None
                    losing.set()
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)

    def _pass_replies(self, server, client, losing):
        with suppress(OSError):
            while (reply := server.recv(1 << 16)) and not losing.is_set():
                client.sendall(reply)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        _start(self.serve)
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def _start(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


if __name__ == "__main__":
    port, target = map(int, sys.argv[1:])
    Relay(target, port).serve()
