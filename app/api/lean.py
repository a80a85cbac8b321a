"""The fast path for the client routes.

FastAPI's middleware, routing and dependency solving cost several times the work of an assignment.
A lean route is declared like any other, so it is in the OpenAPI schema, but it is served by this
short ASGI handler: one pydantic call in, the endpoint, one pydantic call out.
"""

from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from ..service.errors import RefusedError
from .access import Access, Role
from .errors import TooLargeError, error_response, first_cause

JSON = b"content-type", b"application/json"


class LeanRoute:
    """Serves `endpoint(body, caller)`. The body is JSON whatever the Content-Type says."""

    def __init__(self, endpoint: Callable[..., Awaitable[Any]], access: Access, limit: int) -> None:
        model: type[BaseModel] = get_type_hints(endpoint)["body"]
        self._validate = model.__pydantic_validator__.validate_json
        self._endpoint, self._access, self._limit = endpoint, access, limit

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        try:
            caller = self._access.identify(headers.get(b"authorization"))
            if not caller.is_client:
                raise caller.refusal(Role.CLIENT, "This route")
            if int(headers.get(b"content-length", 0)) > self._limit:
                raise self._too_large()
            try:
                body = self._validate(await self._read(receive))
            except ValidationError as invalid:
                raise first_cause(invalid) from None
            answer = to_json(await self._endpoint(body, caller))
        except RefusedError as error:
            await error_response(error)(scope, receive, send)
        except ClientDisconnect:
            pass
        else:
            length = b"content-length", b"%d" % len(answer)
            await send({"type": "http.response.start", "status": 200, "headers": [JSON, length]})
            await send({"type": "http.response.body", "body": answer})

    async def _read(self, receive: Receive) -> bytearray:
        body = bytearray()
        while True:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            body += message["body"]
            if len(body) > self._limit:
                raise self._too_large()
            if not message.get("more_body"):
                return body

    def _too_large(self) -> TooLargeError:
        limit = f"{self._limit >> 20} MB" if self._limit >> 20 else f"{self._limit >> 10} KB"
        return TooLargeError(f"The body is over the limit of {limit}.")
