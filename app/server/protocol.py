"""Closing connections that never finish their request, or never read their answer.

uvicorn times only the pause after an answer, and an ASGI application hears of a request only once
its headers are complete. So this counts what arrives, and looks at every connection once a second.
"""

import asyncio
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .transport import JoiningTransport

# uvicorn's 5 s is shorter than load balancers keep idle connections, which causes 502s.
KEEP_ALIVE_SECONDS = 75
PATIENCE_SECONDS = 10
MOST_HEADER_BYTES = 64 * 1024
MOST_UNREAD_BYTES = 64 * 1024 * 1024  # of all answers together


class ImpatientProtocol(HttpToolsProtocol):
    # With any more attributes in its dict, CPython would look up uvicorn's own the slow way.
    __slots__ = ("_received", "_seconds_idle", "_seconds_not_reading", "_seconds_sending")

    _open: ClassVar[set["ImpatientProtocol"]] = set()
    _unread: ClassVar[dict["ImpatientProtocol", int]] = {}  # of those that lag, the oldest first
    _timer: ClassVar[asyncio.TimerHandle | None] = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(JoiningTransport(transport))
        self._received = 0  # bytes since the last complete request
        self._seconds_sending = self._seconds_idle = self._seconds_not_reading = 0
        self._open.add(self)
        if self._timer is None:
            self._look_at_all()

    def connection_lost(self, error: Exception | None) -> None:
        self._open.discard(self)
        self._unread.pop(self, None)
        super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        HttpToolsProtocol.data_received(self, data)
        if self._received > MOST_HEADER_BYTES and self._owes_headers:
            self.transport.abort()

    def eof_received(self) -> None:
        self.transport.close()  # as asyncio would, but with what the transport still holds

    def on_message_complete(self) -> None:
        self._received = self._seconds_sending = self._seconds_idle = 0
        HttpToolsProtocol.on_message_complete(self)

    def on_response_complete(self) -> None:
        if self.pipeline:
            super().on_response_complete()
        else:  # without the timer that uvicorn would set, since we time idle connections already
            self.flow.resume_reading()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._unread[self], self._seconds_not_reading = self.transport.get_write_buffer_size(), 0
        while sum(self._unread.values()) > MOST_UNREAD_BYTES:
            longest_waiting = next(iter(self._unread))
            del self._unread[longest_waiting]
            longest_waiting.transport.abort()

    def resume_writing(self) -> None:
        self._unread.pop(self, None)
        super().resume_writing()

    @property
    def _owes_headers(self) -> bool:
        """A request's scope gets its method once they are complete."""
        return self.scope is not None and "method" not in self.scope

    @property
    def _owes_body(self) -> bool:
        if self.cycle is not None and self.cycle.more_body:  # it stays set after an early answer
            return self._received > 0 or not self.cycle.response_complete
        return False

    @classmethod
    def _look_at_all(cls) -> None:
        for connection in list(cls._open):
            if connection._is_stalled_a_second_later():
                connection.transport.abort()
        cls._timer = asyncio.get_running_loop().call_later(1, cls._look_at_all)

    def _is_stalled_a_second_later(self) -> bool:
        if self in self._unread:
            before, self._unread[self] = self._unread[self], self.transport.get_write_buffer_size()
            slow_but_moving = self._unread[self] < before
            self._seconds_not_reading = 0 if slow_but_moving else self._seconds_not_reading + 1
            return self._seconds_not_reading > PATIENCE_SECONDS
        if self._owes_headers or self._owes_body:
            self._seconds_sending += 1
        elif self.cycle is None or self.cycle.response_complete:
            self._seconds_idle += 1
        return self._seconds_sending > PATIENCE_SECONDS or self._seconds_idle > KEEP_ALIVE_SECONDS
