"""Coalescing without a timer."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence, Sized
from typing import Generic, TypeVar

KeyT = TypeVar("KeyT", bound=Hashable)
ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

# At up to four keys an item, a call stays under the 3,999 arguments that some hosts allow.
MAX_BATCH = 900

ITEMS_WHEN_BUSY = 8
TURNS_TO_JOIN = 3  # of the event loop, for a request at the socket to be read and queued
MOST_SECONDS_TO_JOIN = 0.001


class Batcher(Generic[KeyT, ItemT, ResultT]):
    """While one batch of a key's items is in flight, the next gathers.

    A lone item waits for nothing. Under load, many share one round trip and one fsync. The
    handler returns a result or an exception for each item, in order.
    """

    def __init__(
        self,
        handler: Callable[[KeyT, list[ItemT]], Awaitable[Sequence[ResultT | BaseException]]],
        gathers: bool = False,
    ) -> None:
        """If it `gathers`, a batch that shows the worker to be busy first lets others join it."""
        self._handler, self._gathers = handler, gathers
        self._loop = asyncio.get_running_loop()
        self._queues: dict[KeyT, tuple[list[ItemT], list[asyncio.Future[ResultT]]]] = {}
        self._tasks: dict[KeyT, asyncio.Task[None]] = {}  # the loop holds tasks only weakly

    def submit(self, key: KeyT, item: ItemT) -> asyncio.Future[ResultT]:
        queue = self._queues.get(key)
        if queue is None:
            queue = self._queues[key] = [], []
            self._tasks[key] = self._loop.create_task(self._drain(key))
        future = self._loop.create_future()
        queue[0].append(item)
        queue[1].append(future)
        return future

    async def _drain(self, key: KeyT) -> None:
        items, futures = self._queues[key]
        try:
            while items:
                if self._gathers and len(items) >= ITEMS_WHEN_BUSY:
                    await _let_others_join(items)
                batch, waiting = items[:MAX_BATCH], futures[:MAX_BATCH]
                del items[:MAX_BATCH], futures[:MAX_BATCH]
                try:
                    results = await self._handler(key, batch)
                except Exception as error:
                    results = [error] * len(batch)
                for future, result in zip(waiting, results, strict=True):
                    if future.cancelled():
                        continue
                    if isinstance(result, BaseException):
                        future.set_exception(result)
                    else:
                        future.set_result(result)
        finally:
            del self._queues[key], self._tasks[key]


async def _let_others_join(items: Sized) -> None:
    """Work on the requests that are at the sockets already. This never sits idle."""
    count, deadline = 0, time.monotonic() + MOST_SECONDS_TO_JOIN
    while count < len(items) < MAX_BATCH and time.monotonic() < deadline:
        count = len(items)
        for _ in range(TURNS_TO_JOIN):
            await asyncio.sleep(0)
