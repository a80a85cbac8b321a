"""Driving a server with wrk, and measuring what that cost it."""

import json
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

SCRIPT = Path(__file__).with_name("requests.lua")
USER = "00000000-0000-4000-8000-%012d"  # as long as a UUID
NEW, RETURNING, RECORDED = '"new"', '"returning"', '"recorded"'
LONGEST_RUN = "300s"


@dataclass(frozen=True)
class Load:
    path: str
    expected: str  # text that every answer must have
    requests: int
    items: int = 0  # in a batch
    first_user: int = 0
    connections: int = 64
    template: str = json.dumps({"experiment": "bench", "user_id": USER})
    experiments: int = 1
    may_be_refused: bool = False
    headers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Measurement:
    requests_per_second: float
    p50_ms: float
    p99_ms: float
    redis_cpu_us: float  # per request
    cpu_us: float  # the same, with the server's


def drive(url: str, load: Load, processes: Sequence[psutil.Process]) -> Measurement:
    """Send exactly the load's requests. CPU is that of `processes`, user and system."""
    if not shutil.which("wrk"):
        sys.exit("This benchmark needs wrk: apt-get install wrk, or brew install wrk.")
    options = f"-t1 -c{load.connections} -d{LONGEST_RUN} --timeout {LONGEST_RUN}".split()
    options += (f"--header={header}" for header in load.headers)
    arguments = (
        load.requests,
        load.items,
        load.template,
        load.expected,
        load.first_user,
        load.experiments,
    )
    command = ["wrk", *options, "-s", str(SCRIPT), url + load.path, "--", *map(str, arguments)]
    groups = processes, [each for each in processes if each.name().endswith("-server")]
    before, started = [cpu_seconds(group) for group in groups], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        assert wrk.stdout
        finished = "finished\n" in wrk.stdout
        seconds = time.perf_counter() - started
        cpu, redis_cpu = (cpu_seconds(g) - start for g, start in zip(groups, before, strict=True))
        wrk.send_signal(signal.SIGINT)
        summary = wrk.stdout.read()
    if not finished:
        sys.exit(f"{load.path}: wrk did not get all its answers.")
    result = json.loads(summary.splitlines()[-1])
    if result["wrong"] and not load.may_be_refused:
        sys.exit(f"{load.path}: {result['wrong']} answers were not 200 with {load.expected}.")
    return Measurement(
        requests_per_second=load.requests / seconds,
        p50_ms=result["p50"] / 1000,
        p99_ms=result["p99"] / 1000,
        redis_cpu_us=redis_cpu / load.requests * 1e6,
        cpu_us=cpu / load.requests * 1e6,
    )


def cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes)
