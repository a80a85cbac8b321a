"""What waiting for a replica costs: the same primary and replica, with and without the wait."""

from dataclasses import astuple

import numpy as np

from .rig import BENCH, fresh_banditd, print_markdown
from .wrk import NEW, Load, drive

ROUNDS = 3
LOADS = {
    "64 connections": Load("/assign", NEW, 30_000),
    "One connection": Load("/assign", NEW, 3_000, connections=1, first_user=30_000),
}


def main() -> None:
    runs = {}
    for _ in range(ROUNDS):
        for name, replicas in (("no wait", "0"), ("the default", "")):
            environment = {"BANDITD_REDIS_REPLICAS": replicas}
            with fresh_banditd({"bench": BENCH}, replica=True, environment=environment) as both:
                service, store = both
                service.wait_until(
                    lambda s=service, r=replicas: r or s.get("/readyz")["waits_for_replicas"]
                )
                for load_name, load in LOADS.items():
                    found = drive(service.url, load, service.family() + store.family())
                    runs.setdefault(f"{load_name}, {name}", []).append(astuple(found))
    medians = {name: np.median(rounds, axis=0) for name, rounds in sorted(runs.items())}
    print_markdown(
        ["New users", "Requests/s", "p50 ms", "p99 ms", "CPU µs"],
        (
            [name, f"{rate:,.0f}", f"{p50:.2f}", f"{p99:.2f}", f"{cpu:.0f}"]
            for name, (rate, p50, p99, _, cpu) in medians.items()
        ),
    )


if __name__ == "__main__":
    main()
