"""Requests at a fixed rate, whether or not the answers keep up, which wrk cannot do."""

import asyncio
import time
from collections import Counter, deque
from dataclasses import dataclass, field

import uvloop

from loadtests.wrk import USER


@dataclass
class Answers:
    milliseconds: list[float] = field(default_factory=list)  # from when each request was due
    statuses: Counter[int] = field(default_factory=Counter)


class _Connection(asyncio.Protocol):
    def __init__(self, idle: deque["_Connection"], answers: Answers) -> None:
        self._idle, self._answers = idle, answers
        self._received, self._due = b"", 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        self._idle.append(self)

    def send(self, request: bytes, due: float) -> None:
        self._due = due
        self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if self._received.endswith(b"}"):
            self._answers.milliseconds.append(1000 * (time.perf_counter() - self._due))
            self._answers.statuses[int(self._received[9:12])] += 1
            self._received = b""
            self._idle.append(self)


def assign_at(
    port: int, rate: float, seconds: float, first_user: int = 0, connections: int = 256
) -> Answers:
    """Assign new users of `bench`. A request that finds no idle connection waits, on the clock."""
    return uvloop.run(_assign_at(port, rate, seconds, first_user, connections))


async def _assign_at(
    port: int, rate: float, seconds: float, first_user: int, connections: int
) -> Answers:
    loop, idle, answers = asyncio.get_running_loop(), deque(), Answers()
    for _ in range(connections):
        await loop.create_connection(lambda: _Connection(idle, answers), "127.0.0.1", port)
    body = f'{{"experiment": "bench", "user_id": "{USER}"}}'.encode()
    head = b"POST /assign HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % len(body % 0)
    sent, total, started = 0, int(rate * seconds), time.perf_counter()
    async with asyncio.timeout(seconds + 60):
        while len(answers.milliseconds) < total:
            due = min(total, int((time.perf_counter() - started) * rate))
            while sent < due and idle:
                idle.pop().send(head + body % (first_user + sent), started + sent / rate)
                sent += 1
            await asyncio.sleep(0.001)
    for connection in idle:
        connection.transport.close()
    return answers
