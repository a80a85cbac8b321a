"""Closing connections that never finish their request.

uvicorn times only the pause between requests, and an ASGI application hears of a request only once
its headers are complete. So this hooks the callbacks that asyncio and httptools define.
"""

import asyncio
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# uvicorn's 5 s is shorter than load balancers keep idle connections, which causes 502s.
KEEP_ALIVE_SECONDS = 75
SECONDS_TO_SEND_A_REQUEST = 10
MOST_HEADER_BYTES = 64 * 1024


class ImpatientProtocol(HttpToolsProtocol):
    # Seconds left, for each connection that owes us a request. One timer counts them all down.
    _owing: ClassVar[dict["ImpatientProtocol", int]] = {}
    _timer: ClassVar[asyncio.TimerHandle | None] = None

    _header_bytes = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._owing[self] = KEEP_ALIVE_SECONDS
        if ImpatientProtocol._timer is None:
            self._count_down()

    def connection_lost(self, error: Exception | None) -> None:
        self._owing.pop(self, None)
        super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        HttpToolsProtocol.data_received(self, data)
        if self in self._owing and self._header_bytes >= 0:
            self._header_bytes += len(data)
            if self._header_bytes > MOST_HEADER_BYTES + len(data):
                self.transport.abort()

    def on_message_begin(self) -> None:
        self._owing[self], self._header_bytes = SECONDS_TO_SEND_A_REQUEST, 0
        HttpToolsProtocol.on_message_begin(self)

    def on_headers_complete(self) -> None:
        self._header_bytes = -1
        HttpToolsProtocol.on_headers_complete(self)

    def on_message_complete(self) -> None:
        self._owing.pop(self, None)
        HttpToolsProtocol.on_message_complete(self)

    @staticmethod
    def _count_down() -> None:
        owing = ImpatientProtocol._owing
        for connection in list(owing):
            owing[connection] -= 1
            if owing[connection] < 0:
                connection.transport.abort()
        loop = asyncio.get_running_loop()
        ImpatientProtocol._timer = loop.call_later(1, ImpatientProtocol._count_down)
