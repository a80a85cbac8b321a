"""Real servers in child processes, for the tests and the benchmarks."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import redis
import yaml

from banditd.server.redis_program import find_server

ROOT = Path(__file__).parents[1]
BANDITD = str(Path(sys.executable).with_name("banditd"))
COUNTERS = rb"(units|recorded|late|capped|unassigned|early|matched|unmatched):"
DEFAULT_TIMEOUT = {"BANDITD_REDIS_TIMEOUT": ""}  # `Banditd` raises it otherwise
TOKENS = {role: f"{role}-secret" for role in ("admin", "analyst", "editor", "server", "client")}


def free_port():
    """A port left in TIME_WAIT: a server can bind it, but no other test is handed it meanwhile."""
    with (
        socket.create_server(("127.0.0.1", 0)) as probe,
        socket.create_connection(probe.getsockname()),
    ):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def eventually(check, seconds=30):
    """The first true result of `check`. The limit only ends a failing test; it is no target."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError, redis.ConnectionError):
            if result := check():
                return result
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)


def bearer(role):
    return {"Authorization": f"Bearer {TOKENS[role]}"}


def clean_environment(**extra):
    return {k: v for k, v in os.environ.items() if not k.startswith("BANDITD_")} | extra


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Server:
    """A child process with its output in a file. Leaving the block ends it and its children."""

    def __init__(self, command, folder, environment=None):
        self.command, self.folder = [str(part) for part in command], folder
        self.environment = clean_environment(**(environment or {}))
        self._log = folder / f"{Path(self.command[0]).name}-{id(self)}.log"
        self._descendants = []
        self.process = None

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.environment, stdout=log, stderr=log
            )
        return self

    def wait_until(self, check):
        def alive_and_true():
            assert self.process.poll() is None, self.log
            return check()

        eventually(alive_and_true)
        return self

    def family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self._descendants += self.family()[1:]
            self.process.send_signal(how)
        return self.process.wait(40)

    @property
    def log(self):
        return self._log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.stop()
        for process in self._descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Redis(Server):
    """A Redis on loopback, with default settings but for those given and no snapshots."""

    def __init__(self, folder, **settings):
        self.port = free_port()
        command = [find_server(), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        for name, value in settings.items():
            command += f"--{name.replace('_', '-')}", value
        super().__init__(command, folder)
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(
            self.url, password=settings.get("requirepass"), protocol=2
        )

    def start(self):
        return super().start().wait_until(self.client.ping)

    def contents(self):
        """Everything but what opening a period changes by itself."""
        contents = {}
        for key in self.client.scan_iter(count=10_000):
            if key.endswith(b":head"):
                head = self.client.hgetall(key)
                contents[key] = {k: v for k, v in head.items() if re.match(COUNTERS, k)}
            elif not key.endswith((b":periods", b":plan")):
                contents[key] = self.client.dump(key)
        return contents

    def __exit__(self, *_):
        self.client.close()
        super().__exit__()


class Banditd(Server):
    """`banditd serve`, and a client for it."""

    def __init__(
        self,
        folder,
        experiments=None,
        *,
        redis_url=None,
        workers=1,
        roles=("admin", "analyst", "editor", "server"),
        environment=None,
        program=BANDITD,
    ):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.config = folder / f"config-{self.port}.yaml"
        self.workers = workers
        command = [program, "serve", "--port", self.port, "--workers", workers]
        if experiments is not None:
            self.write_config(experiments)
            command += "--config", self.config
        if redis_url:
            command += "--redis-url", redis_url
        tokens = {f"BANDITD_{role.upper()}_TOKEN": TOKENS[role] for role in roles}
        patience = {"BANDITD_REDIS_TIMEOUT": "10"}  # so that a busy machine is not an outage
        volatile = {"BANDITD_ALLOW_VOLATILE_REDIS": "true"}
        super().__init__(command, folder, tokens | patience | volatile | (environment or {}))
        self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)

    def write_config(self, experiments):
        self.config.write_text(yaml.safe_dump({"experiments": experiments}, sort_keys=False))

    def serve(self):
        started = "Application startup complete"
        before = self.log.count(started) if self.process else 0
        self.start().wait_until(lambda: self.log.count(started) >= before + self.workers)
        return self.wait_until(lambda: self.http.get("/readyz").is_success)

    def reconfigure(self, experiments):
        """Save this config, and wait until it is served. Gives the reason if it is refused."""
        before = self.get("/readyz")
        self.write_config(experiments)
        eventually(lambda: self.get("/readyz") != before)
        return self.get("/readyz")["config_error"]

    def worker_processes(self):
        return [
            p for p in self.family() if not has_ended(p) and "spawn_main" in " ".join(p.cmdline())
        ]

    def put_config(self, experiments, headers=None, **params):
        content = yaml.safe_dump({"experiments": experiments}, sort_keys=False)
        return self.admin("PUT", "/config", content=content, params=params, headers=headers)

    def admin(self, method, path, headers=None, **request):
        return self.http.request(method, path, headers=bearer("admin") | (headers or {}), **request)

    def edit(self, method, name, body=None, headers=None):
        headers = bearer("editor") | (headers or {})
        return self.http.request(method, f"/experiments/{name}", json=body, headers=headers)

    def get(self, path, **params):
        response = self.http.get(path, params=params, headers=bearer("admin"))
        return response.raise_for_status().json()

    def post(self, path, body):
        response = self.http.post(path, json=body, headers=bearer("server"))
        assert response.status_code == 200, response.text
        return response.json()

    def batch(self, path, items):
        slices = (items[start : start + 1000] for start in range(0, len(items), 1000))
        return [a for part in slices for a in self.post(f"{path}/batch", {"items": part})["items"]]

    def assign(self, experiment, user_id=None, **fields):
        return self.post("/assign", {"experiment": experiment, "user_id": user_id, **fields})

    def reward(self, experiment, user_id=None, **fields):
        return self.post("/reward", {"experiment": experiment, "user_id": user_id, **fields})

    def assign_all(self, experiment, users, **fields):
        items = [{"experiment": experiment, "user_id": user, **fields} for user in users]
        return dict(zip(users, self.batch("/assign", items), strict=True))

    def reward_all(self, experiment, users, **fields):
        items = [{"experiment": experiment, "user_id": user, **fields} for user in users]
        return self.batch("/reward", items)

    def report(self, experiment, **params):
        return self.get(f"/experiments/{experiment}/report", **params)

    def arms(self, experiment, field, **params):
        return {arm["name"]: arm[field] for arm in self.report(experiment, **params)["arms"]}

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()
