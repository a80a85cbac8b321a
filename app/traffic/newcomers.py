"""Serving an experiment that was made through another worker since this one last polled."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from ..errors import StoreError
from ..redis_client.batching import Batcher
from ..redis_client.client import RedisClient
from .experiments import LiveExperiment
from .served import ServedExperiments

AnswerT = TypeVar("AnswerT")
Refresh = Callable[[], Coroutine[Any, Any, None]]


class Newcomers:
    def __init__(self, redis: RedisClient, served: ServedExperiments, refresh: Refresh) -> None:
        self._redis, self._served, self._refresh = redis, served, refresh
        self._misses = Batcher(self._refresh_for)

    async def find(self, name: str) -> LiveExperiment:
        """An unknown name waits for one refresh, which begins after it was asked for."""
        if name not in self._served.by_name:
            await self._misses.submit(None, name)
        return self._served.find(name)

    def retry(
        self, queue: Callable[..., Awaitable[AnswerT]], request: Any, *more: Any
    ) -> Awaitable[AnswerT]:
        """For a request whose experiment was not found. It starts now, so a batch waits once."""

        async def once_found() -> AnswerT:
            await self.find(request["experiment"])
            return await queue(request, *more)

        return asyncio.create_task(once_found())

    async def _refresh_for(self, _: None, names: list[str]) -> list[str]:
        with suppress(StoreError, TimeoutError):
            await self._redis.within_timeout(self._refresh())
        return names
