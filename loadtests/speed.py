"""Speed and memory of banditd, beside a plain baseline and an empty ASGI app.

Each round starts each server afresh, on a Redis of its own. Figures are medians over the rounds.
"""

import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

import httpx
import typer
from rich.console import Console
from rich.table import Column, Table

from banditd.store.private import SETTINGS as PRIVATE_REDIS
from loadtests.baselines import ARMS
from loadtests.wrk import Load, Measurement, drive
from tests.servers import ROOT, Banditd, Redis, Server, free_port

EXPERIMENTS = {"bench": {"arms": ARMS, "window": "1d"}}
NEW, RETURNING, RECORDED = '"new"', '"returning"', '"recorded"'
BATCH = 100
MILLION = 1_000_000

# As `banditd serve` runs uvicorn.
UVICORN = (
    "--loop uvloop --http httptools --ws none --lifespan off --no-access-log "
    "--no-proxy-headers --no-server-header --no-date-header"
)

Rows = Iterator[tuple[str, Measurement]]


@dataclass(frozen=True)
class Setup:
    requests: int
    workers: int
    durable: bool

    @contextmanager
    def redis(self) -> Iterator[Redis]:
        settings = PRIVATE_REDIS if self.durable else {}
        with tempfile.TemporaryDirectory() as folder, Redis(Path(folder), **settings) as store:
            yield store.start()

    @contextmanager
    def banditd(self) -> Iterator[tuple[Banditd, Redis]]:
        with (
            self.redis() as store,
            Banditd(
                store.folder, EXPERIMENTS, redis_url=store.url, workers=self.workers
            ) as service,
        ):
            yield service.serve(), store

    @contextmanager
    def baseline(self, *app: str) -> Iterator[tuple[str, Server, Redis]]:
        port = free_port()
        command = [sys.executable, "-m", "uvicorn", *app, "--app-dir", ROOT, *UVICORN.split()]
        command += "--port", port, "--workers", self.workers
        url = f"http://127.0.0.1:{port}"
        with self.redis() as store, Server(command, store.folder, {"REDIS_URL": store.url}) as app:
            app.start().wait_until(lambda: httpx.get(url, trust_env=False))
            yield url, app, store


def single_loads(users: int) -> dict[str, Load]:
    return {
        "new user": Load("/assign", NEW, users),
        "returning user": Load("/assign", RETURNING, users),
        "reward": Load("/reward", RECORDED, users),
    }


def measure_empty(setup: Setup) -> Rows:
    with setup.baseline("loadtests.baselines:empty") as (url, app, _):
        yield "any", drive(url, Load("/", "{}", setup.requests), app.family())


def measure_plain(setup: Setup) -> Rows:
    users = setup.requests // 10
    with setup.baseline("loadtests.baselines:plain", "--factory") as (url, app, store):
        for name, load in single_loads(users).items():
            yield name, drive(url, load, app.family() + store.family())
        counted = sum(map(int, store.client.hvals("bench:counts")))
        require_counted("units and conversions", counted, sent=2 * users)


def measure_banditd(setup: Setup) -> Rows:
    singles, batches, lone = setup.requests, 5 * setup.requests // BATCH, setup.requests // 10
    users = singles + batches * BATCH
    loads = single_loads(singles) | {
        f"{BATCH} new users": Load("/assign/batch", NEW, batches, BATCH, singles),
        f"{BATCH} rewards": Load("/reward/batch", RECORDED, batches, BATCH, singles),
        "new user, one connection": Load("/assign", NEW, lone, first_user=users, connections=1),
    }
    with setup.banditd() as (service, store):
        for name, load in loads.items():
            yield name, drive(service.url, load, service.family() + store.family())
        require_counted("units", service.report("bench")["units"], sent=users + lone)
        require_counted("conversions", sum(service.arms("bench", "conversions").values()), users)


def bytes_per_user(setup: Setup) -> float:
    with setup.banditd() as (service, store):
        before = store.client.info("memory")["used_memory"]
        drive(service.url, Load("/assign/batch", NEW, MILLION // BATCH, BATCH), [])
        require_counted("units", service.report("bench")["units"], sent=MILLION)
        return (store.client.info("memory")["used_memory"] - before) / MILLION


def require_counted(what: str, counted: int, sent: int) -> None:
    if counted != sent:
        sys.exit(f"{sent:,} {what} were acknowledged, but {counted:,} are counted.")


def main(
    requests: int = typer.Option(200_000, min=1_000, help="In each run; slow ones get a tenth."),
    rounds: int = typer.Option(3, min=1),
    workers: int = typer.Option(1, min=1),
    durable: bool = typer.Option(False, help="Set Redis up as the private one: fsync every write."),
) -> None:
    """Measure requests/s, latency and CPU per request (service plus Redis), and memory."""
    setup, console = Setup(requests, workers, durable), Console(width=110)
    servers = {"empty ASGI": measure_empty, "plain": measure_plain, "banditd": measure_banditd}
    runs = defaultdict(list)
    for number in range(1, rounds + 1):
        for server, measure in servers.items():
            with console.status(f"Round {number} of {rounds}: {server}"):
                for load, measurement in measure(setup):
                    runs[server, load].append(astuple(measurement))
    medians = {
        row: Measurement(*map(statistics.median, zip(*figures, strict=True)))
        for row, figures in runs.items()
    }

    headings = "Requests/s", "p50 ms", "p99 ms", "CPU µs", "Plain / this"
    table = Table("Server", "Request", *(Column(text, justify="right") for text in headings))
    for (server, load), found in medians.items():
        plain = medians.get(("plain", load)) if server == "banditd" else None
        table.add_row(
            server,
            load,
            f"{found.requests_per_second:,.0f}",
            f"{found.p50_ms:.2f}",
            f"{found.p99_ms:.2f}",
            f"{found.cpu_us:.1f}",
            f"{plain.cpu_us / found.cpu_us:.1f}x" if plain else "",
        )
    console.print(table)
    console.print(f"Redis memory at a million users: {bytes_per_user(setup):.1f} bytes a user.")
    console.print("Every request was counted, exactly once.")


if __name__ == "__main__":
    typer.run(main)
