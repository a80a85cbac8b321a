"""Everything else that users call, small and large. Name sections to run only those."""

import json
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from banditd.stats.table import DAY
from banditd.store import layout
from harness.servers import BANDITD, TOKENS, Banditd, Redis, bearer
from harness.time_travel import prefix_of
from loadtests.paced import assign_at
from loadtests.rig import (
    BENCH,
    fresh_banditd,
    megabytes,
    print_markdown,
    require_counted,
    run_sections,
)
from loadtests.wrk import NEW, RECORDED, RETURNING, USER, Load, cpu_seconds, drive

MILLION = 1_000_000
VISITS = Load("/assign", NEW, 100_000)
SEGMENTS = [f"s{number}" for number in range(8)]
THOUSAND = {f"e{number}": BENCH for number in range(999)} | {"bench": BENCH}
BROWSER = (
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36",
    "Accept: */*",
    "Accept-Encoding: gzip, deflate, br, zstd",
    "Accept-Language: en-GB,en;q=0.9",
    "Origin: https://shop.example",
    "Referer: https://shop.example/checkout",
    "Sec-Fetch-Dest: empty",
    "Sec-Fetch-Mode: cors",
    "Sec-Fetch-Site: same-origin",
    f"Cookie: session={'x' * 400}",
)


def body(**fields: Any) -> str:
    return json.dumps({"experiment": "bench", "user_id": USER} | fields)


def timed(experiments: dict, loads: dict[str, Load], **options: Any) -> Iterator[list[str]]:
    with fresh_banditd(experiments, **options) as (service, store):
        for name, load in loads.items():
            found = drive(service.url, load, service.family() + store.family())
            if not name.startswith("("):  # those only prepare
                figures = found.p50_ms, found.p99_ms, found.cpu_us
                yield [
                    name,
                    f"{found.requests_per_second:,.0f}",
                    *(f"{each:.1f}" for each in figures),
                ]


def request_rows() -> Iterator[list[str]]:
    lone, rewards = (
        replace(VISITS, requests=10_000, connections=1),
        Load("/reward", RECORDED, 100_000),
    )
    flag = json.dumps({"context": {"targetingKey": USER}})
    yield from timed(
        {"bench": BENCH, "flag": BENCH},
        {
            "New user": VISITS,
            "New user, one connection": replace(lone, first_user=MILLION),
            "OFREP": replace(VISITS, path="/ofrep/v1/evaluate/flags/flag", template=flag),
        },
    )
    page = Load("/assign/batch", NEW, 100_000, 1, template=body(session_id="s"), headers=BROWSER)
    login = replace(page, expected=RETURNING, template=body(user_id=f"a{USER}", previous_id=USER))
    yield from timed(
        {
            "bench": BENCH,
            "large": BENCH | {"arms": [{"name": "a", "payload": list(range(3_000))}]},
        },
        {
            "As the browser client sends it": page,
            "The same, logging in": login,
            "The same, logged in": login,
            "A payload of 14 KB": replace(VISITS, template=body(experiment="large")),
        },
    )
    yield from timed({"bench": BENCH}, {"Two workers": VISITS}, workers=2)
    durable = {
        "fsync on every write": VISITS,
        "The same, one connection": replace(lone, requests=2_000, first_user=MILLION),
    }
    yield from timed({"bench": BENCH}, durable, durable=True)
    yield from timed(
        {"bench": BENCH | {"arms": list(range(100))}},
        {"100 arms": VISITS, "100 arms: reward": rewards},
    )
    spread = replace(VISITS, requests=50_000, template=body(experiment="e##"), experiments=999)
    yield from timed(
        THOUSAND, {"One of 1,000 experiments": VISITS, "Spread over all 1,000": spread}
    )

    sums = [
        {"name": f"m{number}", "kind": "sum", "max": 99, "source": "any"} for number in range(8)
    ]
    yield from timed(
        {"bench": BENCH | {"metrics": sums, "segments": SEGMENTS}},
        {
            "8 metrics, in 8 segments": replace(VISITS, template=body(segments=SEGMENTS)),
            "The same: a sum's reward": replace(
                rewards, template=body(value=9.5, event_id="order")
            ),
        },
    )
    in_all = {
        f"({n})": Load("/assign/batch", NEW, 200, 100, template=body(experiment=f"e{n}"))
        for n in range(20)
    }
    to_all = replace(rewards, requests=20_000, template=body(experiment=None, metric="conversion"))
    yield from timed(
        {f"e{n}": BENCH for n in range(20)}, in_all | {"A reward to 20 experiments": to_all}
    )


def requests() -> None:
    print_markdown(["", "Requests/s", "p50 ms", "p99 ms", "CPU µs"], request_rows())


def enrol(service: Banditd, first: int, last: int) -> None:
    drive(
        service.url,
        Load("/assign/batch", NEW, (last - first) // 500, 500, first, connections=8),
        [],
    )


def memory() -> None:
    def rows() -> Iterator[list[str]]:
        with fresh_banditd({"bench": BENCH}) as (service, store):
            empty, enrolled = store.client.info("memory")["used_memory"], 0
            for users in (10_000, 100_000, MILLION, 10 * MILLION):
                enrol(service, enrolled, enrolled := users)
                require_counted("units", service.report("bench")["units"], users)
                used = store.client.info("memory")["used_memory"] - empty
                load = Load("/assign", RETURNING, min(users, 100_000))
                cpu = drive(service.url, load, service.family() + store.family()).cpu_us
                yield [f"{users:,}", f"{used / users:.1f}", f"{cpu:.0f}"]

    print_markdown(["Users", "Redis bytes a user", "CPU µs, returning user"], rows())


def give_a_year(store: Redis, name: str, arms: int) -> None:
    """Write the 2,100 periods and 40 million units that a busy year would have left."""
    rng, periods, prefix = np.random.default_rng(1), 2_100, prefix_of(store, name)
    rows, plan = np.zeros(periods, layout.PERIOD), np.zeros((periods, arms), layout.WEIGHTS)
    rows["start"] = time.time() - 365 * DAY + np.geomspace(1e5, 365 * DAY, periods) - 1e5
    rows["first_cell"], rows["revision"] = arms * np.arange(periods), 1
    plan["weight"], plan["arm"] = rng.dirichlet([5] * arms, periods), range(arms)
    plan["metrics"], plan["listed"] = 1, True
    units, rewards = (
        rng.multinomial(20_000, plan["weight"]),
        np.zeros((periods, arms), layout.REWARDS),
    )
    rewards["conversions"] = rewards["totals"] = rewards["squares"] = rng.binomial(
        units, np.linspace(0.04, 0.06, arms)
    )
    tables = {
        "periods": rows,
        "plan": plan,
        "units:0": units.astype(layout.UNITS),
        "rewards:0:0": rewards,
    }
    store.client.mset({prefix + key: cells.tobytes() for key, cells in tables.items()})
    head = {"period": periods, "first_cell": arms * (periods - 1), "plan": plan[-1].tobytes()}
    store.client.hset(prefix + "head", mapping=head)


def export(service: Banditd) -> int:
    """By curl, so that reading it takes no time from the load generator."""
    curl = f"curl -sf -H 'Authorization: Bearer {TOKENS['analyst']}'"
    return (
        int(
            subprocess.check_output(
                f"{curl} {service.url}/experiments/big/units | wc -l", shell=True
            )
        )
        - 1
    )


def analysts() -> None:
    config = {"bench": BENCH, "big": BENCH} | {
        f"year{n}": BENCH | {"arms": list(range(n))} for n in (10, 100)
    }
    with fresh_banditd(config) as (service, store):
        processes, rows = service.family() + store.family(), []
        for arms, polls in ((10, 50), (100, 5)):
            give_a_year(store, f"year{arms}", arms)
            for route in ("report", "history"):
                before = cpu_seconds(processes)
                for _ in range(polls):
                    service.http.get(
                        f"/experiments/year{arms}/{route}", headers=bearer("analyst")
                    ).raise_for_status()
                rows.append(
                    [
                        f"The {route} of a year, {arms} arms",
                        f"{(cpu_seconds(processes) - before) / polls * 1000:.0f} ms of CPU",
                    ]
                )

        drive(
            service.url,
            Load("/assign/batch", NEW, 2_000, 500, connections=8, template=body(experiment="big")),
            [],
        )
        before, started = megabytes(service.family()), time.perf_counter()
        require_counted("rows", export(service), MILLION)
        grown = megabytes(service.family()) - before
        rows.append(
            ["Export of a million units", f"{time.perf_counter() - started:.1f} s, {grown:+.0f} MB"]
        )
        print_markdown(["", "Takes"], rows)
        print_markdown(["/assign at half its capacity", "p50 ms", "p99 ms"], _latency_rows(service))


def _latency_rows(service: Banditd) -> Iterator[list[str]]:
    def poll() -> None:
        service.report("year10")
        time.sleep(1)

    def keep(doing: Callable[[], object]) -> None:
        while not done.is_set():
            doing()

    rate = drive(service.url, VISITS, []).requests_per_second / 2
    cases = {
        f"{rate:,.0f} a second": [],
        "With a report each second": [poll],
        "With a report each second and an export": [poll, lambda: export(service)],
    }
    for number, (name, work) in enumerate(cases.items(), 1):
        done = threading.Event()
        threads = [threading.Thread(target=keep, args=[each]) for each in work]
        for thread in threads:
            thread.start()
        answers = assign_at(service.port, rate, seconds=10, first_user=number * MILLION)
        done.set()
        for thread in threads:
            thread.join()
        require_counted("answers", answers.statuses[200], len(answers.milliseconds))
        yield [name, *(f"{each:.1f}" for each in np.percentile(answers.milliseconds, [50, 99]))]


def process_rows() -> Iterator[list[str]]:
    started = time.perf_counter()
    for _ in range(5):
        subprocess.check_output([BANDITD, "--help"])
    yield ["`banditd --help`", f"{(time.perf_counter() - started) / 5:.2f} s"]
    for label, config in (("one experiment", {"bench": BENCH}), ("1,000 experiments", THOUSAND)):
        started = time.perf_counter()
        with fresh_banditd(config) as (service, _):
            yield [f"Start to ready, {label}", f"{time.perf_counter() - started:.1f} s"]
            before, seconds = cpu_seconds(service.family()), 65 if len(config) > 1 else 10
            time.sleep(seconds)  # a minute includes the review of every idle experiment
            share = (cpu_seconds(service.family()) - before) / seconds
            yield [
                f"An idle worker, {label}",
                f"{share:.1%} of a core, {megabytes(service.family()):.0f} MB",
            ]


def processes() -> None:
    print_markdown(["", "Takes"], process_rows())


if __name__ == "__main__":
    run_sections(requests, memory, analysts, processes)
