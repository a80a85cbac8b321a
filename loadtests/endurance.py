"""Config changes, outages, overload and a soak, under load. Name sections to run only those."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack

import httpx
import numpy as np

from harness.ledger import EXPERIMENTS, VIOLATIONS, audit, clients_of
from harness.servers import DEFAULT_TIMEOUT, Banditd, eventually
from loadtests.paced import assign_at
from loadtests.rig import (
    BENCH,
    fresh_banditd,
    megabytes,
    print_markdown,
    require_counted,
    run_sections,
)
from loadtests.wrk import Load, drive

POLICIES = "thompson", "ucb1", "softmax", "epsilon_greedy", "fixed"


def rollout() -> None:
    """One instance follows the file, and the other only Redis. Each has two workers."""
    with ExitStack() as stack:
        first, store = stack.enter_context(fresh_banditd(EXPERIMENTS, workers=2))
        second = Banditd(store.folder, redis_url=store.url, workers=2, environment=DEFAULT_TIMEOUT)
        services, delays = [first, stack.enter_context(second).serve()], []
        workers = [each for service in services for each in _one_client_a_worker(service, stack)]
        with clients_of(services) as clients:
            for change in range(1, 21):
                keys = {
                    "policy": POLICIES[change % 5],
                    "arms": ["a", "b", *(f"new{n}" for n in range(change))],
                }
                first.write_config({name: each | keys for name, each in EXPERIMENTS.items()})
                started = time.monotonic()
                for worker in workers:
                    eventually(
                        lambda w=worker, v=change + 1: (
                            w.get("/readyz").json()["config_version"] == v
                        )
                    )
                delays.append(time.monotonic() - started)
        found = audit(first, clients)
    wrong = {name: count for name, count in (+found).items() if name != "operations"}
    print(
        f"\n20 saved changes reached all 4 workers in a median {np.median(delays):.2f} s, "
        f"at most {max(delays):.2f} s."
    )
    print(
        f"{found['operations']:,} operations; failed, degraded, lost or moved: {wrong or 'none'}."
    )
    if wrong.keys() & set(VIOLATIONS):
        sys.exit(1)


def _one_client_a_worker(service: Banditd, stack: ExitStack) -> Iterator[httpx.Client]:
    """Each connects while the other worker is paused, and then keeps its connection."""
    for paused in service.worker_processes():
        client = httpx.Client(base_url=service.url, limits=httpx.Limits(keepalive_expiry=60))
        paused.suspend()
        stack.enter_context(client).get("/healthz")
        paused.resume()
        yield client


def outage() -> None:
    rows = []
    for name, how in (("Frozen", signal.SIGSTOP), ("Killed", signal.SIGKILL)):
        with fresh_banditd({"bench": BENCH}) as (service, store):
            threading.Timer(1, store.process.send_signal, [how]).start()
            answers = assign_at(service.port, rate=2_000, seconds=4, connections=900)
            require_counted("answers", answers.statuses[200], 8_000)
            later = np.percentile(answers.milliseconds[4_000:], 99)
            rows.append([name, f"{max(answers.milliseconds):.0f}", f"{later:.1f}"])
            store.process.send_signal(signal.SIGCONT)
    print_markdown(["Redis", "Slowest /assign, ms", "p99 from a second later, ms"], rows)


def overload() -> None:
    """Full batches on more and more connections. The next follows a refusal at once."""
    rows = []
    with fresh_banditd({"bench": BENCH | {"unit": "request", "window": "1h"}}) as (service, _):
        for connections in (40, 400, 800):
            load = Load(
                "/assign/batch",
                "",
                12 * connections,
                1_000,
                connections=connections,
                may_be_refused=True,
            )
            before, peak, done = service.report("bench")["units"], [0.0], threading.Event()

            def watch(peak: list[float] = peak, done: threading.Event = done) -> None:
                while not done.wait(0.05):
                    peak.append(megabytes(service.family()))

            threading.Thread(target=watch).start()
            found = drive(service.url, load, [])
            done.set()
            served = (service.report("bench")["units"] - before) / 1_000
            offered = f"{load.requests / served:.0f}x"
            rows.append([f"{connections}", offered, f"{found.p99_ms:.0f}", f"{max(peak):.0f}"])
    print_markdown(["Connections", "Offered over served", "p99 ms", "Worker's peak MB"], rows)


def soak() -> None:
    def rows() -> Iterator[list[str]]:
        with fresh_banditd({"bench": BENCH | {"unit": "request", "window": "5s"}}) as (
            service,
            store,
        ):
            for step in range(1, 6):
                peak = 0
                for _ in range(12):
                    assign_at(service.port, rate=10_000, seconds=1, connections=64)
                    peak = max(peak, store.client.info("memory")["used_memory"])
                require_counted("units", service.report("bench")["units"], step * 120_000)
                yield [
                    f"{step * 120_000:,}",
                    f"{peak / 1e6:.1f}",
                    f"{megabytes(service.family()):.0f}",
                ]

    print_markdown(["Request units so far", "Redis's peak MB", "Worker's MB"], rows())


if __name__ == "__main__":
    run_sections(rollout, outage, overload, soak)
