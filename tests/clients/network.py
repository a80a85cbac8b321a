"""A site, and a network between it and the service that fails on request."""

import csv
import json
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness.servers import eventually

RELEASED_CLIENT = Path(__file__).with_name("released-client.js").read_bytes()
PAGE = b'<link rel="icon" href="data:,"><a href="/elsewhere">Buy</a>'
FAULTS = "down", "bad gateway", "slow request", "slow answer", "lost answer"
# What something else than this version of the service may answer.
IMPOSTORS = {
    "bad gateway": (502, b"<h1>Sorry</h1>"),
    "another site": (200, b"<h1>Sorry</h1>"),
    "another api": (200, b'{"items": [{}]}'),
    "older worker": (200, b'{"items": [{"detail": "The request has an unknown field, \'at\'."}]}'),
}


class Network(ThreadingHTTPServer):
    """Serves pages, and passes calls on as `fault` says.

    A slow call waits for `delay` seconds, or with None until `heal`. `only` limits the fault to
    one route.
    """

    request_queue_size = 128

    def __init__(self, service):
        super().__init__(("127.0.0.1", 0), Handler)
        self.service, self.url = service, f"http://127.0.0.1:{self.server_port}"
        self.script = service.http.get("/client.js").content
        self.calls, self.in_flight = [], set()
        self.page_headers = {}
        self.fail(None)
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def fail(self, fault, only="", delay=None):
        self.fault, self.only, self.delay, self.healed = fault, only, delay, threading.Event()

    def heal(self):
        self.fault = None
        self.healed.set()
        eventually(lambda: not self.in_flight)

    def sent(self, route):
        return [item for path, items in self.calls if route in path for item in items]

    def handle_error(self, *_):
        """Callers hang up at any moment."""

    def __exit__(self, *_):
        self.heal()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        scripts = {"/client.js": self.server.script, "/released.js": RELEASED_CLIENT}
        if self.path in scripts:
            headers = {"Content-Type": "text/javascript", "Cache-Control": "max-age=3600"}
            self.answer(200, scripts[self.path], headers)
        else:
            headers = {"Content-Type": "text/html", **self.server.page_headers}
            self.answer(200, PAGE, headers)

    def do_POST(self):
        self.server.in_flight.add(self)
        try:
            self.pass_on(self.server, self.rfile.read(int(self.headers["Content-Length"])))
        finally:
            self.server.in_flight.discard(self)

    def pass_on(self, network, body):
        fault = network.fault if network.only in self.path else None
        healed, delay = network.healed, network.delay
        network.calls.append((self.path, json.loads(body or "{}").get("items", [])))
        if fault == "down":
            return
        if fault in IMPOSTORS:
            self.answer(*IMPOSTORS[fault])
            return
        if fault == "slow request":
            healed.wait(delay)
        token = {k: v for k, v in self.headers.items() if k.lower() == "authorization"}
        response = network.service.http.post(self.path, content=body, headers=token)
        if fault == "slow answer":
            healed.wait(delay)
        if fault == "trickle":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Padding: ")
            while not healed.wait(0.01):
                self.wfile.write(b"x")
        elif fault != "lost answer":
            self.answer(response.status_code, response.content)

    def answer(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Access-Control-Allow-Origin": "*", **dict(headers)}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Counts:
    """The units that have entered since this was made."""

    def __init__(self, service):
        self._service, self._since = service, datetime.now(UTC)
        time.sleep(0.01)  # the store cuts its times to hundredths of a second

    def by_id(self, experiment):
        """Each unit's arm and revenue, by its assignment_id."""
        export = self._service.admin("GET", f"/experiments/{experiment}/units").raise_for_status()
        return {
            row["digest"][1:]: (row["arm"], float(row["reward:revenue"]))
            for row in csv.DictReader(export.text.splitlines())
            if datetime.fromisoformat(row["time"]) >= self._since
        }

    def __call__(self, experiment="button"):
        return sorted(self.by_id(experiment).values())


def refuse_writes(store, service, refuse):
    store.client.config_set("min-replicas-to-write", int(refuse))
    if not refuse:
        eventually(lambda: service.assign("probe")["status"] == "new")


@contextmanager
def redis_refusing_writes(store, service):
    """New units are `degraded` meanwhile, and rewards get 503."""
    refuse_writes(store, service, True)
    try:
        yield
    finally:
        refuse_writes(store, service, False)
