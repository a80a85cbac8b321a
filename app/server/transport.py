"""One packet for each answer.

uvicorn writes an answer's head and its body apart. Sent that way, they take two system calls and
two packets, which is a tenth of all that a request costs.
"""

import asyncio
from typing import Any, ClassVar


class JoiningTransport(asyncio.Transport):
    """Holds what is written until the event loop's next turn, and then sends it in one piece."""

    _holding: ClassVar[list["JoiningTransport"]] = []

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._held: list[bytes | bytearray | memoryview] = []

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self._held:
            if not self._holding:
                asyncio.get_running_loop().call_soon(self._send_all)
            self._holding.append(self)
        self._held.append(data)

    def close(self) -> None:
        self._send()
        self._transport.close()

    def abort(self) -> None:
        self._transport.abort()

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def pause_reading(self) -> None:
        self._transport.pause_reading()

    def resume_reading(self) -> None:
        self._transport.resume_reading()

    def get_write_buffer_size(self) -> int:
        return self._transport.get_write_buffer_size()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._transport.get_extra_info(name, default)

    def _send(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(b"".join(self._held))
        self._held.clear()

    @classmethod
    def _send_all(cls) -> None:
        holding = cls._holding.copy()
        cls._holding.clear()
        for each in holding:
            each._send()
