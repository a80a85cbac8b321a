"""The heaviest things that one caller can ask for, and what each does to another's /assign.

python -m loadtests.limits [forget] [rewards] [configs] [metrics] [history]

Each row is a fresh service, with default settings and a cap on its memory. It exits with 1 if
/assign was degraded or stalled, or if a request took too much memory or was refused slowly.
"""

import json
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import httpx
import numpy as np
import psutil

from banditd.stats.table import DAY
from banditd.store import layout
from harness.builders import REVENUE
from harness.servers import Banditd, Redis, eventually
from harness.time_travel import keys_of, prefix_of

from .rig import BENCH, fresh_banditd, print_markdown, run_sections

MEMORY_CAP = 1_200_000_000  # of address space
MOST_MEGABYTES = 100
MOST_SECONDS_TO_REFUSE = 1
MOST_SECONDS_TO_ASSIGN = 0.4  # what a page waits for Redis
HEADINGS = ["Request", "Status", "Answer", "Time", "Memory", "Slowest /assign", "Degraded"]

rows: list[list[str]] = []
misses: list[str] = []


@contextmanager
def serving(experiments: dict[str, Any]) -> Iterator[tuple[Banditd, Redis]]:
    with fresh_banditd(None) as (service, store):
        config = json.dumps({"experiments": {"bench": BENCH} | experiments})
        service.admin("PUT", "/config", content=config, timeout=120).raise_for_status()
        for name in ("bench", *list(experiments)[-1:]):
            eventually(lambda name=name: service.assign(name, "first")["status"] != "degraded")
        yield service, store


def measure(name: str, service: Banditd, send: Callable[[], list[httpx.Response]]) -> None:
    worker, done = psutil.Process(service.process.pid), Event()
    worker.rlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    with ThreadPoolExecutor(1) as pool:
        visiting = pool.submit(keep_assigning, service.url, done)
        time.sleep(0.3)
        Path(f"/proc/{worker.pid}/clear_refs").write_text("5")  # resets the peak
        before, started = peak_megabytes(worker), time.perf_counter()
        try:
            responses = send()
            seconds = time.perf_counter() - started
            time.sleep(0.5)  # for work that goes on after the answer
        finally:
            done.set()
    grown, (slowest, degraded) = peak_megabytes(worker) - before, visiting.result()
    statuses = sorted({response.status_code for response in responses})
    size = max(len(response.content) for response in responses)
    refused_slowly = statuses[0] >= 400 and seconds > MOST_SECONDS_TO_REFUSE
    disturbed = degraded or slowest > MOST_SECONDS_TO_ASSIGN
    if disturbed or refused_slowly or grown > MOST_MEGABYTES or 500 in statuses:
        misses.append(name)
    figures = f"{size / 1e3:,.0f} KB", f"{seconds:.2f} s", f"+{grown:.0f} MB"
    shown = ", ".join(map(str, statuses))
    rows.append([name, shown, *figures, f"{slowest * 1e3:.0f} ms", str(degraded)])


def keep_assigning(url: str, done: Event) -> tuple[float, int]:
    """A new user every 5 ms. Gives the slowest answer, and how many were degraded or refused."""
    slowest, degraded = 0.0, 0
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        while not done.wait(0.005):
            started = time.perf_counter()
            answer = http.post("/assign", json={"experiment": "bench", "user_id": str(started)})
            slowest = max(slowest, time.perf_counter() - started)
            degraded += answer.json().get("status") != "new"
    return slowest, degraded


def peak_megabytes(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1e3


def forget() -> None:
    with serving({"shop": BENCH | {"metrics": [REVENUE]}}) as (service, store):
        unit = bytes.fromhex(service.assign("shop", "whale")["assignment_id"])
        # As store format 1 has them, which set no limit: the unit, the metric, the event's digest.
        (events,) = layout.hash_keys(keys_of(store, "shop").event_hashes, [unit])
        for start in range(0, 1_000_000, 10_000):
            fields = (unit + b"\0" + number.to_bytes(8) for number in range(start, start + 10_000))
            store.client.hset(events, mapping=dict.fromkeys(fields, ""))
        measure(
            "`/forget` of a user with a million event ids",
            service,
            lambda: [service.admin("POST", "/forget", json={"user_id": "whale"})],
        )
        if left := store.client.hlen(events):
            misses.append(f"/forget left {left:,} event ids")


def rewards() -> None:
    experiments = {f"e{number}": BENCH | {"metrics": ["click"]} for number in range(100)}
    batches = [[{"user_id": f"{b}-{n}", "metric": "click"} for n in range(1_000)] for b in range(5)]
    with serving(experiments) as (service, _), ThreadPoolExecutor(len(batches)) as pool:

        def post(items: list[dict[str, str]]) -> httpx.Response:
            return service.http.post("/reward/batch", json={"items": items})

        name = "5 batches of 1,000 rewards, each for any of 100 experiments"
        measure(name, service, lambda: list(pool.map(post, batches)))


def configs() -> None:
    nested = (f"&l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 9))
    for name, payload in (
        (
            "9 aliases of 9 aliases, 9 deep",
            f"[&l0 [x, x, x, x, x, x, x, x, x], {', '.join(nested)}]",
        ),
        ("100,000 aliases of 50 KB", f"[&s {'x' * 50_000}{', *s' * 100_000}]"),
    ):
        bomb = f"experiments: {{e: {{window: 1d, arms: [{{name: a, payload: {payload}}}]}}}}"
        with serving({}) as (service, _):
            put = lambda bomb=bomb: [service.admin("PUT", "/config", content=bomb)]  # noqa: E731
            measure(f"A config with {name}", service, put)


def metrics() -> None:
    arms, names = [f"arm-{n}" for n in range(100)], [f"metric-{n}" for n in range(8)]
    widest = {"window": "1d", "arms": arms, "metrics": names, "policy": "fixed"}
    experiments = {f"experiment-{number}": widest for number in range(999)}
    with serving(experiments) as (service, store):
        counters = [f"units:{arm}" for arm in range(100)]
        counters += [f"recorded:{metric}:{arm}" for metric in range(8) for arm in range(100)]
        for name in experiments:
            header = prefix_of(store, name) + "head"
            eventually(lambda header=header: store.client.exists(header))
            store.client.hset(header, mapping=dict.fromkeys(counters, 12_345))
        name = "`/metrics` of 1,000 busy experiments with 100 arms and 8 metrics"
        measure(name, service, lambda: [service.admin("GET", "/metrics")])


def history() -> None:
    periods, arms, rng = 21_000, 100, np.random.default_rng(1)
    with serving({"old": BENCH | {"arms": list(range(arms))}}) as (service, store):
        starts = np.zeros(periods, layout.PERIOD)
        starts["start"] = time.time() - np.linspace(3_650 * DAY, 60, periods)
        starts["first_cell"], starts["revision"] = arms * np.arange(periods), 1
        weights = np.zeros((periods, arms), layout.WEIGHTS)
        weights["weight"], weights["arm"] = rng.dirichlet([5] * arms, periods), range(arms)
        weights["metrics"], weights["listed"] = 1, True
        units = rng.multinomial(2_000, weights["weight"]).astype(layout.UNITS)
        sums = np.zeros((periods, arms), layout.REWARDS)
        sums["conversions"] = sums["totals"] = sums["squares"] = rng.binomial(units, 0.05)
        prefix = prefix_of(store, "old")
        tables = {"periods": starts, "plan": weights, "units:0": units, "rewards:0:0": sums}
        store.client.mset({prefix + key: cells.tobytes() for key, cells in tables.items()})
        last = {
            "period": periods,
            "first_cell": arms * (periods - 1),
            "plan": weights[-1].tobytes(),
        }
        store.client.hset(prefix + "head", mapping=last)
        name = "`/history` of 21,000 periods of 100 arms"
        measure(name, service, lambda: [service.admin("GET", "/experiments/old/history")])


if __name__ == "__main__":
    run_sections(forget, rewards, configs, metrics, history)
    print_markdown(HEADINGS, rows)
    sys.exit(f"Over a limit: {'; '.join(misses)}." if misses else 0)
