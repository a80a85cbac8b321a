"""A receiver of webhooks on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook/secret-path"
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        self.attempts = 0
        self.taken = []  # the headers and the body of each that got a 200
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def events(self):
        return [json.loads(body) for _, body in self.taken]

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, receiver = self.rfile.read(int(self.headers["content-length"])), self.server
        receiver.attempts += 1
        receiver.answering.wait()
        if (status := receiver.status) == 200:
            receiver.taken.append((self.headers, body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
