"""One primary: its connections, its replicas, and not waiting for it once it has failed."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from redis import exceptions

from ..errors import StoreUnavailableError
from ..log_events import about
from .calls import Call, Lua
from .connection import Command, Connection
from .failures import FAILURES, unavailable
from .replicas import DemotedError, Replicas, confirmed_by
from .server_info import ServerInfo, parse_info
from .settings import RedisSettings
from .topology import Topology

log = logging.getLogger(__name__)

# Redis refuses a script that may write, whenever it would refuse a write.
PROBE = Lua(b"#!lua\nreturn 1")

BACKGROUND_SECONDS = 5.0
PROBE_PAUSE_SECONDS = SECONDS_BETWEEN_RECONNECTS = 0.1
SIGNS_OF_DEMOTION = DemotedError, exceptions.ReadOnlyError, exceptions.MasterDownError

# Each lane has its own connection, so that no request queues behind a large read.
# What callers are promised, "requests" and "admin", waits for replicas.
Lane = Literal["requests", "lookups", "admin", "background", "replicas"]


class Primary:
    def __init__(
        self,
        name: str,
        topology: Topology,
        settings: RedisSettings,
        rediscover: Callable[[], Awaitable[None]],
    ) -> None:
        self.name, self._topology, self._timeout = name, topology, settings.timeout
        self.replicas = Replicas(name, topology, settings.replicas)
        self._rediscover = rediscover
        self._connections: dict[Lane, Connection] = {}
        self._probe: asyncio.Task[None] | None = None
        self._reconnected_at = 0.0

    @property
    def is_down(self) -> bool:
        return self._probe is not None

    async def run(self, calls: list[Call], lane: Lane) -> list[Any]:
        """A reply for each call, which may be an error of redis-py's."""
        if self._probe:
            raise StoreUnavailableError(f"{self.name} is not answering")
        try:
            replies = await self._send(calls, lane, cached=True)
            unknown = [i for i, r in enumerate(replies) if isinstance(r, exceptions.NoScriptError)]
            if unknown:  # these did not run; EVAL runs them, and fills the cache again
                resent = await self._send([calls[index] for index in unknown], lane, cached=False)
                for index, reply in zip(unknown, resent, strict=True):
                    replies[index] = reply
        except FAILURES as error:
            failure = unavailable(error)
            if not self.is_down:
                log.error("%s is not answering: %s", self.name, failure, extra=about("redis_down"))
                self._probe = asyncio.create_task(self._probe_until_up())
            raise failure from error
        return replies

    def note_refusal(self, error: Exception) -> None:
        lately = time.monotonic() - self._reconnected_at < SECONDS_BETWEEN_RECONNECTS
        if isinstance(error, SIGNS_OF_DEMOTION) and not lately:
            self.reconnect()

    def reconnect(self) -> None:
        """A stable address may lead to a new primary, while open connections stay with the old."""
        self._reconnected_at = time.monotonic()
        for connection in self._connections.values():
            connection.outdated = True

    async def look_for_replicas(self) -> None:
        deadline = min(self._timeout, BACKGROUND_SECONDS / 2)
        connection, known = self._connection("replicas"), self.replicas.replication_id
        # One that is alone may have been replaced, and only a new connection would show it.
        connection.outdated |= self.replicas.state == "gone"
        try:
            await self.replicas.look(connection, deadline)
        except FAILURES as error:  # if it is down, calls will notice
            self.note_refusal(error)
        if known not in ("", self.replicas.replication_id):
            self.reconnect()

    async def info(self) -> ServerInfo:
        reply = await self._ask(("INFO",), seconds=2)
        if isinstance(reply, Exception):
            raise reply
        return parse_info(reply)

    async def close(self) -> None:
        if self._probe:
            self._probe.cancel()
        for connection in list(self._connections.values()):
            await connection.close()

    async def _send(self, calls: list[Call], lane: Lane, cached: bool) -> list[Any]:
        connection = self._connection(lane)
        commands: list[Command] = [
            ("EVALSHA", script.sha, len(keys), *keys, *arguments)
            if cached
            else ("EVAL", script.source, len(keys), *keys, *arguments)
            for script, keys, arguments in calls
        ]
        if not ((awaited := self.replicas.awaited) and lane in ("requests", "admin")):
            return await connection.exchange(commands)
        commands += self.replicas.confirmation(awaited, connection.seconds)
        replies = await connection.exchange(commands)
        replies, confirming = replies[: len(calls)], confirmed_by(replies[len(calls) :])
        if confirming is not None and confirming < awaited:
            unconfirmed = DemotedError("too few replicas confirmed the write")
            return [each if isinstance(each, Exception) else unconfirmed for each in replies]
        return replies

    async def _probe_until_up(self) -> None:
        """Or until its slots have gone to another."""
        try:
            while self.name in self._topology.nodes():
                # Not PING, which a Redis that has paused its writes for a failover answers.
                with suppress(*FAILURES):
                    await self._ask(("EVAL", PROBE.source, 0), seconds=1)
                    self.reconnect()
                    break
                await asyncio.sleep(PROBE_PAUSE_SECONDS)
                await self._rediscover()
            log.info("%s answers again, or has been replaced", self.name, extra=about("redis_up"))
        finally:
            self._probe = None

    async def _ask(self, command: Command, seconds: float) -> Any:
        connection = self._new_connection(seconds)
        try:
            return (await connection.exchange([command]))[0]
        finally:
            await connection.close()

    def _connection(self, lane: Lane) -> Connection:
        if lane not in self._connections:
            seconds = self._timeout if lane in ("requests", "lookups") else BACKGROUND_SECONDS
            self._connections[lane] = self._new_connection(seconds)
        return self._connections[lane]

    def _new_connection(self, seconds: float) -> Connection:
        return Connection(
            partial(self._topology.new_connection, self.name), max(seconds, self._timeout)
        )
