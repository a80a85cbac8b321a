"""Faults that follow one another while clients keep a ledger."""

import itertools
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from enum import StrEnum
from functools import partial
from pathlib import Path

import psutil

from banditd.server.private_redis import SETTINGS as DURABLE
from harness.ledger import EXPERIMENTS, audit, clients_of
from harness.partitions import cut_off
from harness.servers import DEFAULT_TIMEOUT, Banditd, Redis, Server, eventually, free_port
from harness.time_travel import prefix_of
from harness.topologies import Cluster, Group, Sentinels

Faults = list[Callable[[], None]]


class Topology(StrEnum):
    SINGLE = "single"
    SENTINEL = "sentinel"
    CLUSTER = "cluster"


def kill(server: Server, seconds: float) -> None:
    server.stop(signal.SIGKILL)
    time.sleep(seconds)
    server.start()


def freeze(process: psutil.Process, seconds: float) -> None:
    process.suspend()
    time.sleep(seconds)
    process.resume()


def one_redis(stack: ExitStack, folder: Path) -> tuple[str, Faults]:
    store, port = stack.enter_context(Redis(folder, **DURABLE)).start(), free_port()
    command = [sys.executable, Path(__file__).with_name("relay.py"), port, store.port]
    relay = stack.enter_context(Server(command, folder)).start()
    return f"redis://127.0.0.1:{port}", [
        lambda: kill(store, 0.2),
        lambda: freeze(store.family()[0], 0.8),
        lambda: kill(relay, 0.2),
        lambda: freeze(relay.family()[0], 0.8),
        lambda: store.client.script_flush(),
    ]


def failovers(group: Group, primary: Callable[[], Redis]) -> Faults:
    def fail_over(by_killing: bool) -> None:
        """For long enough that a replica takes over."""
        victim = primary()
        kill(victim, 5) if by_killing else freeze(victim.family()[0], 5)
        eventually(group.is_settled, seconds=90)

    def partition() -> None:
        with cut_off(primary()):
            time.sleep(6)
        eventually(group.is_settled, seconds=90)

    return [partition, partial(fail_over, by_killing=True), partial(fail_over, by_killing=False)]


def sentinels(stack: ExitStack, folder: Path, replicas: int) -> tuple[str, Faults]:
    group = stack.enter_context(Sentinels(folder, replicas, **DURABLE)).start()

    def planned() -> None:
        group.fail_over()
        eventually(group.is_settled, seconds=90)

    return group.url, [planned, *failovers(group, group.primary)]


def shards(stack: ExitStack, folder: Path, replicas: int) -> tuple[str, Faults]:
    group = stack.enter_context(Cluster(folder, replicas, **DURABLE)).start()

    def some_key() -> str:
        return prefix_of(group.owner_of("{catalog}"), random.choice(list(EXPERIMENTS)))

    def reshard() -> None:
        group.move_slot_of(some_key())
        eventually(group.is_settled)

    def planned(*how: str) -> None:
        group.fail_over(group.owner_of(some_key()), *how)
        eventually(group.is_settled)

    unplanned = failovers(group, lambda: group.owner_of(some_key()))
    return group.url, [planned, partial(planned, "FORCE"), *unplanned, reshard]


def worker_faults(service: Banditd) -> Faults:
    def a_worker() -> psutil.Process:
        return random.choice(eventually(service.worker_processes))

    def kill_a_worker() -> None:
        started = service.log.count("startup complete")
        a_worker().kill()
        eventually(lambda: service.log.count("startup complete") > started)

    return [kill_a_worker, lambda: freeze(a_worker(), 0.6)]


def has_replicas_again(service: Banditd) -> bool:
    return service.get("/readyz")["waits_for_replicas"]


def run_chaos(topology: Topology, faults: int, operations: int, replicas: int = 1) -> Counter[str]:
    random.seed(1)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        if topology is Topology.SINGLE:
            url, kinds = one_redis(stack, folder)
        else:
            url, kinds = (sentinels if topology == "sentinel" else shards)(stack, folder, replicas)
        service = Banditd(
            folder, EXPERIMENTS, redis_url=url, workers=2, environment=DEFAULT_TIMEOUT
        )
        stack.enter_context(service).serve()
        if topology is Topology.SINGLE:
            kinds += worker_faults(service)
        with clients_of([service]) as clients:
            for done, fault in enumerate(itertools.cycle(kinds)):
                time.sleep(random.uniform(0.5, 1))
                if done >= faults and sum(c.tally["operations"] for c in clients) >= operations:
                    break
                fault()
                if topology is not Topology.SINGLE:  # or the next would be a second fault at once
                    eventually(partial(has_replicas_again, service), seconds=90)
        eventually(lambda: all(service.get("/readyz")["redis"]["well"] for _ in range(10)))
        found = audit(service, clients)
        found["faults"], found["tracebacks logged"] = done, service.log.count("Traceback")
        found["false alarms of data loss"] = service.get("/readyz")["data_loss"]
        return found
