"""The way to Redis. Calls made together share a pipeline, and a failed node is not waited for."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from redis import exceptions

from ..errors import StoreFullError, StoreUnavailableError, StoreUnfitError
from ..log_events import about
from .batching import Batcher
from .calls import Call, Lua
from .connection import Command, Connection
from .replicas import DemotedError, Replicas
from .server_info import ServerInfo, parse_info
from .topology import ONLY_NODE, Cluster, topology_of

log = logging.getLogger(__name__)

# Redis refuses a script that may write, whenever it would refuse a write.
PROBE = Lua(b"#!lua\nreturn 1")

BACKGROUND_SECONDS = 5.0
PROBE_PAUSE_SECONDS = SECONDS_BETWEEN_RECONNECTS = 0.1
SECONDS_BETWEEN_REFUSAL_LOGS = 10
MOST_MOVES = 3

# Each lane has its own connection to each node, so that no request queues behind a large read.
# What callers are promised, "requests" and "admin", waits for replicas.
Lane = Literal["requests", "lookups", "admin", "background", "replicas"]

FAILURES = exceptions.RedisError, exceptions.RedisClusterException, OSError


@dataclass(frozen=True)
class RedisSettings:
    url: str
    timeout: float = 0.4  # for what a page is waiting for
    replicas: int | None = None  # how many must confirm a write; by default one, if there is one
    allow_volatile: bool = False


class RedisClient:
    def __init__(self, settings: RedisSettings, on_round_trip: Callable[[float], None]) -> None:
        self.settings, self._on_round_trip = settings, on_round_trip
        self._topology = topology_of(settings.url)
        self._pipelines: Batcher[tuple[str, Lane], Call, Any] = Batcher(self._run)
        self._connections: dict[tuple[str, Lane], Connection] = {}
        self._probes: dict[str, asyncio.Task[None]] = {}  # one for each node that is down
        self._unawaited: set[asyncio.Task[None]] = set()
        self._replicas: dict[str, Replicas] = {}
        self._quiet_until = self._last_request_at = self._reconnected_at = 0.0
        self.servers: list[ServerInfo] = []  # as of the last `inspect`

    @property
    def all_nodes_up(self) -> bool:
        return not self._probes

    @property
    def replicas(self) -> list[Replicas]:
        return list(self._replicas.values())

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
            return self._replicas_of(self._topology.node_for(key)).awaited
        return True

    async def inspect(self) -> None:
        """Find out what is at the URL, and ask each primary about itself."""
        try:
            if not isinstance(self._topology, Cluster):
                if not (server := await self._info(ONLY_NODE)).clustered:
                    self.servers = [server]
                    return
                self._topology = Cluster(self.settings.url)
            await self._topology.rediscover()
        except (exceptions.AuthenticationError, exceptions.NoPermissionError) as error:
            raise StoreUnfitError(f"Redis refused the credentials in its URL: {error}") from None
        except FAILURES as error:
            raise _unavailable(error) from error
        servers = []
        for node in self._topology.nodes():
            with suppress(*FAILURES):  # a shard that is down costs only its own experiments
                servers.append(await self._info(node))
        self.servers = servers

    async def look_for_replicas(self) -> None:
        nodes = self._topology.nodes()
        self._replicas = {node: each for node, each in self._replicas.items() if node in nodes}
        await asyncio.gather(*(self._look_at(node) for node in nodes if node not in self._probes))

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

    async def rediscover(self) -> None:
        with suppress(*FAILURES):
            if await self._topology.rediscover():
                self._reconnect(ONLY_NODE)

    async def close(self) -> None:
        for probe in self._probes.values():
            probe.cancel()
        for connection in self._connections.values():
            await connection.close()
        await self._topology.close()

    async def _run(self, target: tuple[str, Lane], calls: list[Call]) -> Sequence[Any]:
        node, lane = target
        if lane == "requests":
            self._last_request_at = time.monotonic()
        if node in self._probes:
            raise StoreUnavailableError(f"{node} is not answering")
        try:
            replies = await self._send(node, lane, calls, cached=True)
            if unknown := _indexes_of(exceptions.NoScriptError, replies):
                # These did not run. EVAL runs them, and fills this node's cache again.
                resent = await self._send(node, lane, [calls[i] for i in unknown], cached=False)
                _replace(replies, unknown, resent)
        except FAILURES as error:
            if node not in self._probes:
                cause = _describe(error)
                log.error("%s is not answering: %s", node, cause, extra=about("redis_down"))
                self._probes[node] = asyncio.create_task(self._probe(node))
            raise _unavailable(error) from error
        if any(isinstance(each, Exception) for each in replies):
            return await self._after_errors(node, replies)
        return replies

    async def _send(self, node: str, lane: Lane, calls: list[Call], cached: bool) -> list[Any]:
        connection, replicas = self._connection(node, lane), self._replicas_of(node)
        commands: list[Command] = [
            ("EVALSHA", script.sha, len(keys), *keys, *arguments)
            if cached
            else ("EVAL", script.source, len(keys), *keys, *arguments)
            for script, keys, arguments in calls
        ]
        if lane in ("requests", "admin") and replicas.awaited:
            commands += replicas.confirmation(connection.seconds)
        started = time.perf_counter()
        replies = await connection.exchange(commands)
        self._on_round_trip(time.perf_counter() - started)
        replies, confirmation = replies[: len(calls)], replies[len(calls) :]
        if confirmation and replicas.outcome(confirmation) == "missing":
            unconfirmed = DemotedError("too few replicas confirmed the write")
            return [each if isinstance(each, Exception) else unconfirmed for each in replies]
        return replies

    async def _following_moves(self, call: Call, lane: Lane) -> Any:
        """Go where a node says, since the one that is asked for the slots may not know yet."""
        try:
            node = self._topology.node_for(call.keys[0])
        except FAILURES as error:
            raise _unavailable(error) from error
        for _ in range(MOST_MOVES):
            try:
                return await self._pipelines.submit((node, lane), call)
            except exceptions.MovedError as moved:
                node = f"{moved.host or node.rpartition(':')[0]}:{moved.port}"
        raise self._refused(exceptions.ResponseError("the nodes disagree on who has a slot"))

    async def _after_errors(self, node: str, replies: list[Any]) -> list[Any]:
        moved = _indexes_of(exceptions.MovedError, replies)
        if moved:
            await self.rediscover()
        demoted = DemotedError, exceptions.ReadOnlyError, exceptions.MasterDownError
        lately = time.monotonic() - self._reconnected_at < SECONDS_BETWEEN_RECONNECTS
        if _indexes_of(demoted, replies) and not lately:
            self._reconnect(node)
        for index in set(_indexes_of(Exception, replies)).difference(moved):
            replies[index] = self._refused(replies[index])
        return replies

    async def _look_at(self, node: str) -> None:
        deadline = min(self.settings.timeout, BACKGROUND_SECONDS / 2)
        try:
            await self._replicas_of(node).look(self._connection(node, "replicas"), deadline)
        except DemotedError:
            self._reconnect(node)
        except FAILURES:
            pass  # calls will notice

    async def _probe(self, node: str) -> None:
        """Until the node answers again, or its slots have gone to another."""
        try:
            while node in self._topology.nodes():
                # Not PING, which a Redis that has paused its writes for a failover answers.
                with suppress(*FAILURES):
                    await self._ask(node, ("EVAL", PROBE.source, 0), seconds=1)
                    self._reconnect(node)
                    break
                await asyncio.sleep(PROBE_PAUSE_SECONDS)
                await self.rediscover()
            log.info("%s answers again, or has been replaced", node, extra=about("redis_up"))
        finally:
            del self._probes[node]

    def _replicas_of(self, node: str) -> Replicas:
        if node not in self._replicas:
            self._replicas[node] = Replicas(node, self._topology, self.settings.replicas)
        return self._replicas[node]

    def _connection(self, node: str, lane: Lane) -> Connection:
        if (node, lane) not in self._connections:
            for_pages = lane in ("requests", "lookups")
            seconds = self.settings.timeout if for_pages else BACKGROUND_SECONDS
            self._connections[node, lane] = self._new_connection_to(node, seconds)
        return self._connections[node, lane]

    def _reconnect(self, node: str) -> None:
        """A stable address may lead to a new primary, while open connections stay with the old."""
        self._reconnected_at = time.monotonic()
        for (own, _), connection in self._connections.items():
            connection.outdated |= own == node

    async def _info(self, node: str) -> ServerInfo:
        reply = await self._ask(node, ("INFO",), seconds=2)
        if isinstance(reply, Exception):
            raise reply
        return parse_info(reply)

    async def _ask(self, node: str, command: Command, seconds: float) -> Any:
        connection = self._new_connection_to(node, seconds)
        try:
            return (await connection.exchange([command]))[0]
        finally:
            await connection.close()

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._unawaited.discard(task)
        if not task.cancelled():
            task.exception()  # or asyncio logs a failure that came after the page stopped waiting

    def _new_connection_to(self, node: str, seconds: float) -> Connection:
        return Connection(
            partial(self._topology.new_connection, node), max(seconds, self.settings.timeout)
        )

    def _refused(self, error: Exception) -> StoreUnavailableError:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + SECONDS_BETWEEN_REFUSAL_LOGS
            if isinstance(error, exceptions.AskError | exceptions.TryAgainError):
                log.warning("Redis refuses calls while a slot moves", extra=about("redis_refuses"))
            else:
                log.error("Redis refuses calls: %s", _describe(error), extra=about("redis_refuses"))
        return _unavailable(error)


def _unavailable(error: Exception) -> StoreUnavailableError:
    full = isinstance(error, exceptions.OutOfMemoryError)
    return (StoreFullError if full else StoreUnavailableError)(_describe(error))


def _describe(error: Exception) -> str:
    return str(error) or "timed out"


def _indexes_of(
    kind: type[Exception] | tuple[type[Exception], ...], replies: list[Any]
) -> list[int]:
    return [index for index, reply in enumerate(replies) if isinstance(reply, kind)]


def _replace(replies: list[Any], indexes: list[int], newer: Sequence[Any]) -> None:
    for index, reply in zip(indexes, newer, strict=True):
        replies[index] = reply
