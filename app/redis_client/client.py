"""The way to Redis. Calls that are made together share a pipeline to their primary."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions

from ..errors import StoreUnavailableError, StoreUnfitError
from ..log_events import about
from .batching import Batcher
from .calls import Call
from .cluster import Cluster
from .failures import FAILURES, unavailable
from .primary import Lane, Primary
from .replicas import Replicas
from .sentinel import Sentinel
from .server_info import ServerInfo
from .settings import RedisSettings
from .topology import ONLY_NODE, Topology

log = logging.getLogger(__name__)

SECONDS_BETWEEN_REFUSAL_LOGS = 10
MOST_MOVES = 3


class RedisClient:
    def __init__(self, settings: RedisSettings, on_round_trip: Callable[[float], None]) -> None:
        self.settings, self._on_round_trip = settings, on_round_trip
        self._topology = topology_of(settings.url)
        self._pipelines: Batcher[tuple[str, Lane], Call, Any] = Batcher(self._run)
        self._primaries: dict[str, Primary] = {}
        self._unawaited: set[asyncio.Task[None]] = set()
        self._quiet_until = self._last_request_at = 0.0
        self.servers: list[ServerInfo] = []  # as of the last `inspect`

    @property
    def all_nodes_up(self) -> bool:
        return not any(primary.is_down for primary in self._primaries.values())

    @property
    def replicas(self) -> list[Replicas]:
        return [primary.replicas for primary in self._primaries.values()]

    @property
    def eviction_policy(self) -> str:
        policies = {server.eviction_policy for server in self.servers} - {"noeviction"}
        return min(policies, default="noeviction")

    @property
    def seconds_between_looks(self) -> float:
        return self._topology.seconds_between_looks

    @property
    def serving_pages(self) -> bool:
        return time.monotonic() - self._last_request_at < 0.1

    def awaits_replicas(self, key: bytes) -> bool:
        """If so, what can be read at this key may never have been acknowledged."""
        with suppress(*FAILURES):
            return self._primary(self._topology.node_for(key)).replicas.awaited > 0
        return True

    def call(self, call: Call, lane: Lane = "background") -> Awaitable[Any]:
        if isinstance(self._topology, Cluster):
            return self._following_moves(call, lane)
        return self._pipelines.submit((ONLY_NODE, lane), call)

    async def within_timeout(self, work: Coroutine[Any, Any, None]) -> None:
        """Wait for background work no longer than a page can. It goes on either way."""
        task = asyncio.create_task(work)
        self._unawaited.add(task)
        task.add_done_callback(self._forget)
        async with asyncio.timeout(self.settings.timeout):
            await asyncio.shield(task)

    async def inspect(self) -> None:
        """Find out what is at the URL, and ask each primary about itself."""
        try:
            if not isinstance(self._topology, Cluster):
                if not (server := await self._primary(ONLY_NODE).info()).clustered:
                    self.servers = [server]
                    return
                self._topology = Cluster(self.settings.url)
            await self._topology.rediscover()
        except (exceptions.AuthenticationError, exceptions.NoPermissionError) as error:
            raise StoreUnfitError(f"Redis refused the credentials in its URL: {error}") from None
        except FAILURES as error:
            raise unavailable(error) from error
        servers = []
        for node in self._topology.nodes():
            with suppress(*FAILURES):  # a shard that is down costs only its own experiments
                servers.append(await self._primary(node).info())
        self.servers = servers

    async def rediscover(self) -> None:
        with suppress(*FAILURES):
            if await self._topology.rediscover():
                self._primary(ONLY_NODE).reconnect()

    async def look_for_replicas(self) -> None:
        nodes = self._topology.nodes()
        for former in self._primaries.keys() - nodes:
            await self._primaries.pop(former).close()
        primaries = [*map(self._primary, nodes)]
        await asyncio.gather(*(each.look_for_replicas() for each in primaries if not each.is_down))

    async def close(self) -> None:
        for primary in list(self._primaries.values()):
            await primary.close()
        await self._topology.close()

    def _primary(self, node: str) -> Primary:
        if node not in self._primaries:
            self._primaries[node] = Primary(node, self._topology, self.settings, self.rediscover)
        return self._primaries[node]

    async def _following_moves(self, call: Call, lane: Lane) -> Any:
        """Go where a node says, since the one that is asked for the slots may not know yet."""
        try:
            node = self._topology.node_for(call.keys[0])
            for _ in range(MOST_MOVES):
                try:
                    return await self._pipelines.submit((node, lane), call)
                except exceptions.MovedError as moved:
                    node = f"{moved.host or node.rpartition(':')[0]}:{moved.port}"
        except FAILURES as error:
            raise unavailable(error) from error
        raise StoreUnavailableError("the nodes disagree on who has a slot")

    async def _run(self, target: tuple[str, Lane], calls: list[Call]) -> Sequence[Any]:
        node, lane = target
        primary, started = self._primary(node), time.monotonic()
        if lane == "requests":
            self._last_request_at = started
        replies = await primary.run(calls, lane)
        self._on_round_trip(time.monotonic() - started)
        moved = False
        for index, reply in enumerate(replies):
            if isinstance(reply, exceptions.MovedError):
                moved = True
            elif isinstance(reply, Exception):
                primary.note_refusal(reply)
                self._log_refusal(reply)
                replies[index] = unavailable(reply)
        if moved:
            await self.rediscover()
        return replies

    def _log_refusal(self, error: Exception) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + SECONDS_BETWEEN_REFUSAL_LOGS
            if isinstance(error, exceptions.AskError | exceptions.TryAgainError):
                log.warning("Redis refuses calls while a slot moves", extra=about("redis_refuses"))
            else:
                log.error("Redis refuses calls: %s", error, extra=about("redis_refuses"))

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._unawaited.discard(task)
        if not task.cancelled():
            task.exception()  # or asyncio logs a failure that came after the page stopped waiting


def topology_of(url: str) -> Topology:
    """Raises ValueError or TypeError for a malformed URL. A cluster looks like one server here."""
    sentinel = urlsplit(url).scheme in ("redis+sentinel", "rediss+sentinel")
    topology = Sentinel(url) if sentinel else Topology(url)
    topology.new_connection(ONLY_NODE)  # it does not connect, but it does refuse unknown options
    return topology
