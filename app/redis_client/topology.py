"""Where Redis is: one server. Sentinel and Cluster build on this."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection, parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException

from .connection import Connection

ONLY_NODE = "Redis"  # its name, where there is one primary
LONGEST_SILENCE_MS = 3_000  # servers ping each other about every second
TAGS_TO_TRY = 200_000  # these reach every slot

# The client keeps its own deadlines and decides what is safe to send again.
BARE: dict[str, Any] = {
    "protocol": 2,
    "socket_timeout": None,
    "retry": Retry(NoBackoff(), 0),
    "driver_info": None,  # it would send CLIENT SETINFO, which Redis 7.0 lacks and ACLs must allow
}
DISCOVERY: dict[str, Any] = BARE | {"socket_timeout": 1, "socket_connect_timeout": 1}


class Topology:
    """One server. A node is a primary's name."""

    seconds_between_looks = 1.0

    def __init__(self, url: str) -> None:
        self._pool = ConnectionPool(**(options_of(url) | BARE))

    def node_for(self, key: bytes) -> str:
        return ONLY_NODE

    def nodes(self) -> list[str]:
        return [ONLY_NODE]

    def new_connection(self, node: str) -> AbstractConnection:
        connection: AbstractConnection = self._pool.make_connection()  # type: ignore[no-untyped-call]
        return connection

    async def rediscover(self) -> bool:
        """Ask where the primaries are. True if open connections may lead to a former one."""
        return False

    async def may_replace_primary(self, primary: Connection, now: float) -> bool:
        """Whether a failover is to be feared although the primary answers and has no replica."""
        return False

    def key_on(self, node: str, name: str) -> bytes:
        """A key of the node's own. On a cluster, that takes a hash tag in one of its slots."""
        for tag in range(TAGS_TO_TRY):
            key = f"banditd:{{node{tag}}}:{name}".encode()
            with suppress(RedisClusterException):  # a slot that nobody has
                if self.node_for(key) == node:
                    return key
        raise ConnectionError(f"{node} has no slots")

    async def close(self) -> None:
        pass


@contextmanager
def cancellable() -> Iterator[None]:
    """With a socket timeout, redis-py writes under `wait_for`, which in Python 3.11 can swallow a
    cancellation. The task would then outlive its deadline, or the shutdown that waits for it.
    """
    try:
        yield
    finally:
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError


def options_of(url: str) -> dict[str, Any]:
    options, parts = dict(parse_url(url)), urlsplit(url)
    if parts.fragment or (parts.scheme != "unix" and not re.fullmatch(r"(/\d*)?", parts.path)):
        raise ValueError("the path is not a database's number")
    if "decode_responses" in options:
        raise ValueError("the store is binary")
    return options
