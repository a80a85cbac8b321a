"""banditd's speed beside an empty ASGI app, a plain baseline and, if installed, two peers.

Each round starts each server afresh, on a Redis of its own. Figures are medians over the rounds,
and a comparison is the median of the ratios within rounds.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import httpx
import numpy as np
import typer
from rich.console import Console

from harness.servers import BANDITD, ROOT, Redis, Server, eventually, free_port
from loadtests.rig import BENCH, fresh_banditd, fresh_redis, print_markdown, require_counted
from loadtests.wrk import NEW, RECORDED, RETURNING, USER, Load, Measurement, drive

BATCH = 100

# As `banditd serve` runs uvicorn.
UVICORN = (
    "--loop uvloop --http httptools --ws none --lifespan off --no-access-log "
    "--no-proxy-headers --no-server-header --no-date-header"
)

Rows = Iterator[tuple[str, Measurement]]


@dataclass(frozen=True)
class Setup:
    requests: int
    durable: bool
    peers: Path | None


@contextmanager
def other_server(
    command: list, port: int, store: Redis, **environment: str
) -> Iterator[Callable[[Load], Measurement]]:
    url = f"http://127.0.0.1:{port}"
    with Server(command, store.folder, environment) as server:
        server.start().wait_until(lambda: httpx.get(url, trust_env=False))
        yield lambda load: drive(url, load, server.family() + store.family())


def uvicorn(store: Redis, *application: str):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", *application, "--app-dir", ROOT, "--port", port]
    return other_server(command + UVICORN.split(), port, store, REDIS_URL=store.url)


def single_loads(users: int) -> dict[str, Load]:
    return {
        "new user": Load("/assign", NEW, users),
        "returning user": Load("/assign", RETURNING, users),
        "reward": Load("/reward", RECORDED, users),
    }


def measure_empty(setup: Setup) -> Rows:
    with fresh_redis() as store, uvicorn(store, "loadtests.baselines:empty") as measure:
        yield "any", measure(Load("/", "{}", setup.requests))


def measure_plain(setup: Setup) -> Rows:
    users = setup.requests // 20
    with (
        fresh_redis(setup.durable) as store,
        uvicorn(store, "loadtests.baselines:plain", "--factory") as measure,
    ):
        yield from ((name, measure(load)) for name, load in single_loads(users).items())
        counted = sum(map(int, store.client.hvals("bench:counts")))
        require_counted("units and conversions", counted, sent=2 * users)


def measure_sixpack(setup: Setup) -> Rows:
    users, port = setup.requests // 40, free_port()
    program = [setup.peers / "sixpack/bin/gunicorn", "-k", "gevent", "-b", f"127.0.0.1:{port}"]
    visit = (
        f"/participate?experiment=e&alternatives=a&alternatives=b&alternatives=c&client_id={USER}"
    )
    paths = visit, visit, f"/convert?experiment=e&client_id={USER}"
    with fresh_redis(setup.durable) as store:
        settings = {"REDIS_HOST": "127.0.0.1", "REDIS_PORT": str(store.port)}
        environment = {f"SIXPACK_CONFIG_{name}": value for name, value in settings.items()}
        command = [*program, "sixpack.server:create_app()"]
        with other_server(command, port, store, SIXPACK_METRICS="False", **environment) as measure:
            for (name, load), path in zip(single_loads(users).items(), paths, strict=True):
                yield name, measure(replace(load, expected='"ok"', template=path))


def measure_growthbook(setup: Setup) -> Rows:
    users, port = setup.requests // 2, free_port()
    modules = str(setup.peers / "growthbook/node_modules")
    with fresh_redis(setup.durable) as store:
        command = ["node", Path(__file__).with_name("growthbook-server.cjs"), port, store.url]
        with other_server(command, port, store, NODE_PATH=modules) as measure:
            measure(Load("/", '"arm"', 20_000, first_user=users))  # so that its compiler is warm
            yield from (
                (name, measure(Load("/", '"arm"', users)))
                for name in ("new user", "returning user")
            )
            eventually(lambda: store.client.dbsize() == users + 20_000)


def measure_banditd(setup: Setup, program: str = BANDITD) -> Rows:
    singles, batches = setup.requests, 3 * setup.requests // BATCH
    loads = single_loads(singles) | {
        f"{BATCH} new users": Load("/assign/batch", NEW, batches, BATCH, singles),
        f"{BATCH} rewards": Load("/reward/batch", RECORDED, batches, BATCH, singles),
    }
    with fresh_banditd({"bench": BENCH}, setup.durable, program=program) as (service, store):
        for name, load in loads.items():
            yield name, drive(service.url, load, service.family() + store.family())
        users = singles + batches * BATCH
        require_counted("units", service.report("bench")["units"], users)
        require_counted("conversions", sum(service.arms("bench", "conversions").values()), users)


def main(
    requests: Annotated[int, typer.Option(min=4_000, help="In a run; fewer if slow.")] = 200_000,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    durable: Annotated[bool, typer.Option(help="Have Redis fsync every write.")] = False,
    peers: Annotated[Path | None, typer.Option(help="From loadtests/install-peers.")] = None,
    before: Annotated[str | None, typer.Option(help="Another version's `banditd`.")] = None,
) -> None:
    """Measure requests/s, latency and CPU per request (server plus Redis)."""
    setup = Setup(requests, durable, peers and peers.absolute())
    servers = {"banditd": measure_banditd, "empty ASGI app": measure_empty, "plain": measure_plain}
    if before:
        servers["Before"] = partial(measure_banditd, program=before)
    if peers:
        servers |= {"GrowthBook's evaluator": measure_growthbook, "Sixpack": measure_sixpack}
    runs = defaultdict(list)
    for number in range(1, rounds + 1):
        for server, measure in servers.items():
            with Console(stderr=True).status(f"Round {number} of {rounds}: {server}"):
                for load, measurement in measure(setup):
                    runs[server, load].append(astuple(measurement))

    def ratio(dearer: tuple[str, str], cheaper: tuple[str, str], items: int = 1) -> str:
        ratios = items * np.array(runs[dearer])[:, -1] / np.array(runs[cheaper])[:, -1]
        return f"{np.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"

    def row(server: str, load: str) -> list[str]:
        rate, p50, p99, redis_cpu, cpu = np.median(runs[server, load], axis=0)
        comparable = server != "banditd" and ("banditd", load) in runs
        return [
            f"{server}: {load}",
            f"{rate:,.0f}",
            *(f"{each:.1f}" for each in (p50, p99, cpu, redis_cpu)),
            ratio((server, load), ("banditd", load)) if comparable else "",
        ]

    headings = ["", "Requests/s", "p50 ms", "p99 ms", "CPU µs", "Redis's part", "Against banditd"]
    print_markdown(headings, (row(*key) for key in runs))
    for load in (f"{BATCH} new users", f"{BATCH} rewards"):
        times = ratio(("empty ASGI app", "any"), ("banditd", load), BATCH)
        print(f"\nThe empty app's request against one of {load}: {times}")
    print("\nEvery request to banditd was counted, exactly once.")


if __name__ == "__main__":
    typer.run(main)
