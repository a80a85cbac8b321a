"""The thread that does all the network's work, so that a caller can leave at its deadline."""

import asyncio
import os
import selectors
import socket
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        # A forked child would share an epoll set with its parent, and could change it.
        super().__init__(getattr(selectors, "PollSelector", selectors.SelectSelector)())
        self.tasks: set[asyncio.Task[Any]] = set()

    async def getaddrinfo(self, host: Any, port: Any, **options: Any) -> Any:
        try:
            return await super().getaddrinfo(host, port, **options)
        except RuntimeError:  # Python is exiting, and its thread pools take no more work
            return socket.getaddrinfo(host, port, **options)


_loops: dict[int, _Loop] = {}  # by process id, since a thread does not survive a fork


def _loop() -> _Loop:
    if (loop := _loops.get(os.getpid())) is None:
        made = _Loop()
        if (loop := _loops.setdefault(os.getpid(), made)) is made:
            threading.Thread(target=loop.run_forever, name="banditd-client", daemon=True).start()
        else:
            made.close()
    return loop


def spawn(work: Coroutine[Any, Any, T]) -> Future[T | None]:
    """Run it in the background. Whoever waits cannot cancel it; it gives None if it was ended."""
    loop = _loop()
    future: Future[T | None] = Future()
    future.set_running_or_notify_cancel()

    def start() -> None:
        task = loop.create_task(work)
        loop.tasks.add(task)
        task.add_done_callback(finish)

    def finish(task: asyncio.Task[T]) -> None:
        loop.tasks.discard(task)
        result = None
        try:
            result = None if task.cancelled() else task.result()
        finally:
            future.set_result(result)

    loop.call_soon_threadsafe(start)
    return future
