"""Reading a request's body, within a limit."""

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from .errors import TooLargeError


async def read_body(receive: Receive, declared_length: bytes | str | None, limit: int) -> bytes:
    if declared_length and int(declared_length) > limit:
        raise _too_large(limit)
    earlier = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk: bytes = message["body"]
        if len(earlier) + len(chunk) > limit:
            raise _too_large(limit)
        if not message.get("more_body"):
            return bytes(earlier + chunk) if earlier else chunk
        earlier += chunk


def _too_large(limit: int) -> TooLargeError:
    size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} KB"
    return TooLargeError(f"The body is over the limit of {size}.")
