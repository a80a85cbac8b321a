"""One connection's round trips, under a deadline."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from hiredis import pack_command
from redis import exceptions
from redis.asyncio.connection import AbstractConnection

Command = tuple[bytes | str | int | float, ...]

# A deadline passes in steps, each of which needs a turn of the event loop. So a worker that is
# itself busy or paused gets to read a reply that has arrived, and does not blame Redis.
STEPS = 8
BYTES_PER_EXTRA_STEP = 100_000


class Connection:
    def __init__(self, new_connection: Callable[[], AbstractConnection], seconds: float) -> None:
        self._new_connection, self.seconds, self._step = new_connection, seconds, seconds / STEPS
        self._connection: AbstractConnection | None = None
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self.outdated = False  # reconnect before the next use

    async def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """A reply for each command, which may be a ResponseError. Raises if Redis is not there."""
        request = b"".join(map(pack_command, commands))  # type: ignore[arg-type]
        try:
            async with asyncio.timeout(None) as deadline:
                self._count_down(deadline, STEPS + len(request) // BYTES_PER_EXTRA_STEP)
                if self._connection and not self.outdated:
                    # It may have been closed while idle. All our scripts are safe to run twice.
                    with suppress(exceptions.ConnectionError):
                        return await _round_trip(self._connection, request, len(commands))
                await self.close()
                self._connection, self.outdated = self._new_connection(), False
                await self._connection.connect()  # type: ignore[no-untyped-call]
                return await _round_trip(self._connection, request, len(commands))
        except BaseException:
            self.outdated = True  # replies may be left unread
            raise
        finally:
            if self._timer:
                self._timer.cancel()

    async def close(self) -> None:
        if self._connection:
            await self._connection.disconnect(nowait=True)

    def _count_down(self, deadline: asyncio.Timeout, steps: int) -> None:
        if steps:
            self._timer = self._loop.call_later(self._step, self._count_down, deadline, steps - 1)
        else:
            deadline.reschedule(0)


async def _round_trip(connection: AbstractConnection, request: bytes, count: int) -> list[Any]:
    await connection.send_packed_command(request, check_health=False)
    replies = []
    for _ in range(count):
        try:
            replies.append(await connection.read_response())
        except exceptions.ResponseError as error:
            replies.append(error)
    return replies
