"""The connection to Redis. Scripts that are called together travel in one pipeline."""

import hashlib
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from redis import exceptions
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from .batching import Batcher
from .errors import StoreUnavailableError, StoreUnfitError

TIMEOUT_SECONDS = 2.0

# A lane has its own connection, so that no request queues behind a large read.
Lane = Literal["requests", "background"]
Argument = bytes | str | int | float


class Script:
    def __init__(self, name: str) -> None:
        folder = files(__package__) / "lua"
        shebang, body = (folder / f"{name}.lua").read_bytes().split(b"\n", 1)
        self.source = b"\n".join([shebang, (folder / "common.lua").read_bytes(), body])
        self.sha = hashlib.sha1(self.source, usedforsecurity=False).hexdigest()


class Call(NamedTuple):
    script: Script
    keys: Sequence[bytes]
    arguments: Sequence[Argument] = ()


@dataclass(frozen=True)
class ServerInfo:
    version: str
    clustered: bool
    durable: bool
    eviction_policy: str  # "noeviction" also when there is no memory limit to trigger one


class Link:
    def __init__(self, url: str) -> None:
        # A retry would hide an outage behind a long wait; callers decide what is safe to repeat.
        self._redis = Redis.from_url(
            url,
            protocol=2,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )
        self._pipelines: Batcher[Lane, Call, Any] = Batcher(self._run)

    def call(self, call: Call, lane: Lane = "background") -> Awaitable[Any]:
        return self._pipelines.submit(lane, call)

    async def info(self) -> ServerInfo:
        """Read from INFO, because managed Redis blocks CONFIG."""
        try:
            info = await self._redis.info()
        except (exceptions.AuthenticationError, exceptions.NoPermissionError) as error:
            raise StoreUnfitError(f"Redis refused the credentials in its URL: {error}") from None
        except exceptions.RedisError as error:
            raise StoreUnavailableError(str(error)) from error
        return ServerInfo(
            version=str(info["redis_version"]),
            clustered=bool(info.get("cluster_enabled")),
            durable=bool(info.get("aof_enabled")),
            eviction_policy=info["maxmemory_policy"] if info.get("maxmemory") else "noeviction",
        )

    async def close(self) -> None:
        await self._redis.aclose()

    async def _run(self, _: Lane, calls: list[Call]) -> list[Any]:
        replies = await self._pipeline(calls, cached=True)
        unknown = [i for i, r in enumerate(replies) if isinstance(r, exceptions.NoScriptError)]
        if unknown:  # these did not run; EVAL runs them and fills the cache again
            resent = await self._pipeline([calls[index] for index in unknown], cached=False)
            for index, reply in zip(unknown, resent, strict=True):
                replies[index] = reply
        return [StoreUnavailableError(str(r)) if isinstance(r, Exception) else r for r in replies]

    async def _pipeline(self, calls: list[Call], cached: bool) -> list[Any]:
        pipeline = self._redis.pipeline(transaction=False)
        for script, keys, arguments in calls:
            command = ("EVALSHA", script.sha) if cached else ("EVAL", script.source)
            pipeline.execute_command(*command, len(keys), *keys, *arguments)
        try:
            return await pipeline.execute(raise_on_error=False)
        except exceptions.RedisError as error:
            return [error] * len(calls)


def seconds_of(time_reply: Sequence[bytes]) -> float:
    return int(time_reply[0]) + int(time_reply[1]) / 1e6


def mapping_of(hgetall_reply: Sequence[bytes]) -> dict[str, bytes]:
    return dict(zip(map(bytes.decode, hgetall_reply[::2]), hgetall_reply[1::2], strict=True))
