"""Closing connections that never finish their request, or never read their answer.

uvicorn times only the pause between requests, and an ASGI application hears of a request only once
its headers are complete. So this hooks the callbacks that asyncio and httptools define.
"""

import asyncio
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# uvicorn's 5 s is shorter than load balancers keep idle connections, which causes 502s.
KEEP_ALIVE_SECONDS = 75
PATIENCE_SECONDS = 10
MOST_HEADER_BYTES = 64 * 1024
MOST_UNREAD_BYTES = 64 * 1024 * 1024  # of all answers together


class ImpatientProtocol(HttpToolsProtocol):
    # The seconds left to connections that owe us a request, and to those that have stopped reading.
    _sending: ClassVar[dict["ImpatientProtocol", int]] = {}
    _reading: ClassVar[dict["ImpatientProtocol", int]] = {}
    _timer: ClassVar[asyncio.TimerHandle | None] = None

    _header_bytes: int | None = 0  # None once the headers are complete
    _unread = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._sending[self] = KEEP_ALIVE_SECONDS
        if ImpatientProtocol._timer is None:
            self._count_down()

    def connection_lost(self, error: Exception | None) -> None:
        self._sending.pop(self, None)
        self._reading.pop(self, None)
        super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        HttpToolsProtocol.data_received(self, data)
        if self._header_bytes is not None:
            if self._header_bytes > MOST_HEADER_BYTES:
                self.transport.abort()
            self._header_bytes += len(data)

    def on_message_begin(self) -> None:
        self._sending[self], self._header_bytes = PATIENCE_SECONDS, 0
        HttpToolsProtocol.on_message_begin(self)

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        HttpToolsProtocol.on_headers_complete(self)

    def on_message_complete(self) -> None:
        self._sending.pop(self, None)
        HttpToolsProtocol.on_message_complete(self)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._reading[self], self._unread = PATIENCE_SECONDS, self.transport.get_write_buffer_size()
        while sum(each._unread for each in self._reading) > MOST_UNREAD_BYTES:
            longest_waiting = next(iter(self._reading))
            del self._reading[longest_waiting]
            longest_waiting.transport.abort()

    def resume_writing(self) -> None:
        self._reading.pop(self, None)
        super().resume_writing()

    @classmethod
    def _count_down(cls) -> None:
        for connection in cls._reading:
            unread = connection.transport.get_write_buffer_size()
            if unread < connection._unread:  # slow, but not stalled
                cls._reading[connection] = PATIENCE_SECONDS
            connection._unread = unread
        for seconds_left in (cls._sending, cls._reading):
            for connection in list(seconds_left):
                seconds_left[connection] -= 1
                if seconds_left[connection] < 0:
                    connection.transport.abort()
        cls._timer = asyncio.get_running_loop().call_later(1, cls._count_down)
