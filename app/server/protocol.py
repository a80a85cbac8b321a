"""uvicorn's HTTP protocol, made to answer every ordinary client and to wait for none for ever.

uvicorn times only the pause after an answer, and an ASGI application hears of a request only once
its headers are complete. So this counts what arrives, and looks at every connection once a second.
"""

from typing import Any, ClassVar

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .connections import Connections
from .transport import JoiningTransport

# uvicorn's 5 s is shorter than load balancers keep idle connections, which causes 502s.
KEEP_ALIVE_SECONDS = 75
STALLED_SECONDS = 10
MOST_HEADER_BYTES = 64 * 1024

NO_ROOM = (
    b"HTTP/1.1 503 Service Unavailable\r\n"
    b"content-type: application/json\r\nretry-after: 1\r\nconnection: close\r\n\r\n"
    b'{"detail":"This worker has no room for another connection; it is safe to send this again."}'
)


class HttpProtocol(HttpToolsProtocol):
    # With any more attributes in its dict, CPython would look up uvicorn's own the slow way.
    __slots__ = ("_received", "_seconds_idle", "_seconds_not_reading", "_seconds_sending")

    open: ClassVar[Connections]  # set once for the worker

    def connection_made(self, transport: Any) -> None:
        super().connection_made(JoiningTransport(transport))
        self._received = 0  # bytes since the last complete request
        self._seconds_sending = self._seconds_idle = self._seconds_not_reading = 0
        if not self.open.admit(self):
            self.transport.write(NO_ROOM)
            self.transport.close()

    def connection_lost(self, error: Exception | None) -> None:
        self.open.forget(self)
        super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        try:
            self.open.by_activity.move_to_end(self)
        except KeyError:  # it was dropped in this turn of the event loop
            return
        try:
            try:
                self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                self._decline_upgrades(memoryview(data)[upgrade.args[0] :])
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.open.dropped["not_http"] += 1
            self.send_400_response("Invalid HTTP request received.")
        if self._received > MOST_HEADER_BYTES and self._owes_headers:
            self.open.drop(self, "large_headers")

    def _should_upgrade(self) -> bool:
        """So that uvicorn leaves every request that asks for one to `_decline_upgrades`."""
        return True

    def _decline_upgrades(self, rest: memoryview) -> None:
        """The parser skips the body of a request that offers HTTP/2, as Java's client does.

        So it reads the request again without the offer, which a server is free to ignore.
        """
        while True:
            version = self.parser.get_http_version().encode()
            lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
            lines += (b"%s: %s" % header for header in self.headers if header[0] != b"upgrade")
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
            self.parser.feed_data(b"\r\n".join([*lines, b"", b""]))  # CONNECT raises again
            try:
                return self.parser.feed_data(rest)
            except httptools.HttpParserUpgrade as upgrade:
                rest = rest[upgrade.args[0] :]

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client that has closed only its own side still gets the answers that it is owed."""
        if self._awaits_answer:
            self.cycle.keep_alive = False
        else:
            self.transport.close()  # as asyncio would, but with what the transport still holds
        return True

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
        self._seconds_not_reading = 0
        self.open.note_unread(self, self.transport.get_write_buffer_size())

    def resume_writing(self) -> None:
        self.open.unread.pop(self, None)
        super().resume_writing()

    def abort(self) -> None:
        self.transport.abort()

    @property
    def is_being_answered(self) -> bool:
        return self._awaits_answer or self.transport.get_write_buffer_size() > 0

    @property
    def is_sending(self) -> bool:
        return self._owes_headers or self._owes_body

    def count_a_second(self) -> None:
        if (before := self.open.unread.get(self)) is not None:
            self.open.unread[self] = now = self.transport.get_write_buffer_size()
            self._seconds_not_reading = 0 if now < before else self._seconds_not_reading + 1
            if self._seconds_not_reading > STALLED_SECONDS:
                self.open.drop(self, "not_reading")
        elif self.is_sending:
            self._seconds_sending += 1
            if self._seconds_sending > STALLED_SECONDS:
                self.open.drop(self, "slow_request")
        elif not self._awaits_answer:
            self._seconds_idle += 1
            if self._seconds_idle > KEEP_ALIVE_SECONDS:
                self.abort()

    @property
    def _awaits_answer(self) -> bool:
        """`cycle` is the latest request; in a pipeline, complete ones come before it."""
        if self.cycle is None or self.cycle.response_complete:
            return False
        return bool(self.pipeline) or not self.cycle.more_body

    @property
    def _owes_headers(self) -> bool:
        """A request's scope gets its method once they are complete."""
        return self.scope is not None and "method" not in self.scope

    @property
    def _owes_body(self) -> bool:
        if self.cycle is not None and self.cycle.more_body:  # it stays set after an early answer
            return self._received > 0 or not self.cycle.response_complete
        return False
