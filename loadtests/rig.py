"""What the benchmarks that time real servers share."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import psutil

from banditd.server.private_redis import SETTINGS as PRIVATE_REDIS
from harness.servers import DEFAULT_TIMEOUT, Banditd, Redis, eventually

ARMS = ["a", "b", "c"]
BENCH = {"arms": ARMS, "window": "1d"}


@contextmanager
def fresh_redis(durable: bool = False) -> Iterator[Redis]:
    """With Redis's default settings, or set up as the private one."""
    settings = PRIVATE_REDIS if durable else {}
    with tempfile.TemporaryDirectory() as folder, Redis(Path(folder), **settings) as store:
        yield store.start()


@contextmanager
def fresh_banditd(
    experiments: dict[str, Any] | None, durable: bool = False, replica: bool = False, **options: Any
) -> Iterator[tuple[Banditd, Redis]]:
    with ExitStack() as stack:
        store = stack.enter_context(fresh_redis(durable))
        if replica:
            store.client.config_set("repl-diskless-sync-delay", 0)
            follower = stack.enter_context(fresh_redis(durable)).client
            follower.replicaof("127.0.0.1", store.port)
            eventually(lambda: follower.info("replication")["master_link_status"] == "up")
        options["environment"] = DEFAULT_TIMEOUT | options.get("environment", {})
        service = Banditd(store.folder, experiments, redis_url=store.url, **options)
        yield stack.enter_context(service).serve(), store


def megabytes(processes: Iterable[psutil.Process]) -> float:
    return sum(process.memory_info().rss for process in processes) / 1e6


def require_counted(what: str, counted: float, sent: float) -> None:
    if counted != sent:
        sys.exit(f"{sent:,} {what} were acknowledged, but {counted:,} are counted.")


def print_markdown(headings: list[str], rows: Iterable[list[str]]) -> None:
    print()
    for row in chain([headings, ["---", *["--:"] * (len(headings) - 1)]], rows):
        print("|", " | ".join(row), "|", flush=True)


def run_sections(*sections: Callable[[], None]) -> None:
    """Those that the command line names, or else all."""
    by_name = {section.__name__: section for section in sections}
    if not set(sys.argv[1:]) <= by_name.keys():
        sys.exit(f"The sections are: {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
