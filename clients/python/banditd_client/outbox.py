"""Calls that are kept, and sent again, until the service confirms them."""

import asyncio
import atexit
import os
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakSet

from .background import spawn
from .connection import Connection, Route, log
from .results import Json

T = TypeVar("T")

MOST_KEPT_FOR_A_ROUTE = 20_000
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 5.0
SECONDS_AT_EXIT = 2.0


class Backoff:
    """In an outage one call at a time tries again, and its success wakes the others."""

    def __init__(self) -> None:
        self._turn, self._woken = asyncio.Lock(), asyncio.Event()
        self._pause = 0.0

    def note_failure(self) -> None:
        self._pause = self._pause or FIRST_PAUSE

    async def wait_for_turn(self) -> None:
        async with self._turn:
            if pause := self._pause:
                self._pause = min(2 * pause, LONGEST_PAUSE)
                self._woken.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._woken.wait(), pause * random.uniform(0.5, 1))

    def wake(self) -> None:
        self._pause = 0.0
        self._woken.set()


class Outbox:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.process_id = os.getpid()
        self.unfinished: set[Future[Any]] = set()
        self._kept: Counter[Route] = Counter()
        self._backoffs: dict[Route, Backoff] = defaultdict(Backoff)
        self._closed = False
        _outboxes.add(self)

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T | None]:
        """From any thread. A flush waits for this work."""
        future = spawn(work)
        self.unfinished.add(future)
        future.add_done_callback(self.unfinished.discard)
        return future

    async def deliver(
        self, route: Route, item: Callable[[], Json], after: Collection[Future[Any]] = ()
    ) -> Json | None:
        """The answer, however long it takes; or None if the call cannot be kept."""
        answer = None if after else await self._attempt(route, item())
        if answer:
            return answer
        if self._kept[route] >= MOST_KEPT_FOR_A_ROUTE:
            log.error("A call to /%s is lost: %d are already waiting.", route, self._kept[route])
            return None
        self._kept[route] += 1
        if after:
            await asyncio.gather(*map(asyncio.wrap_future, after))
            answer = await self._attempt(route, item())
        while not answer and not self._closed:
            await self._backoffs[route].wait_for_turn()
            answer = await self._attempt(route, item())
        self._kept[route] -= 1
        self._backoffs[route].wake()
        return answer

    async def flush(self, seconds: float) -> bool:
        self._wake_all()
        if waiting := [asyncio.wrap_future(future) for future in self.unfinished.copy()]:
            await asyncio.wait(waiting, timeout=seconds)
        return all(future.done() for future in waiting)

    async def close(self, seconds: float) -> bool:
        if not (flushed := await self.flush(seconds)):
            log.error("Closing with %d calls that banditd has not confirmed.", len(self.unfinished))
        self._closed = True
        self._wake_all()
        await self._connection.close()
        return flushed

    async def _attempt(self, route: Route, item: Json) -> Json | None:
        if self._closed:
            return None
        answer = await self._connection.send(route, item)
        if answer and answer.get("status") != "degraded":
            return answer
        self._backoffs[route].note_failure()
        return None

    def _wake_all(self) -> None:
        for backoff in self._backoffs.values():
            backoff.wake()


_outboxes: WeakSet[Outbox] = WeakSet()


@atexit.register
def _flush_at_exit() -> None:
    busy = [each for each in _outboxes if each.unfinished and each.process_id == os.getpid()]
    wait([spawn(outbox.flush(SECONDS_AT_EXIT)) for outbox in busy], SECONDS_AT_EXIT)
    if count := sum(len(outbox.unfinished) for outbox in busy):
        log.error("Exiting with %d calls that banditd has not confirmed.", count)
