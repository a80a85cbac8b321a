"""The fast path for the client routes.

FastAPI's middleware, routing and dependency solving cost several times the work of an assignment.
A lean route is declared like any other, so it is in the OpenAPI schema, but it is served by this
short ASGI handler: one pydantic call in, the endpoint, one orjson call out.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from inspect import signature
from time import perf_counter
from typing import Any, ClassVar, get_args, get_type_hints

import orjson
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from ..errors import RefusedError, UnavailableError
from ..worker.measurements import Measurements
from .access import Access, Caller, Identified, Role
from .bodies import read_body
from .errors import HEADERS, STATUSES, first_cause
from .origins import PREFLIGHT, Headers, Origins
from .queries import check_query

JSON = b"content-type", b"application/json"

# Bounds the queues, and so memory and waiting: about 3,500 lone requests, or 50,000 items.
MOST_BYTES_IN_FLIGHT = 4 * 1024 * 1024
BYTES_PER_REQUEST = 1024


@dataclass
class Admission:
    """What all lean routes share."""

    access: Access
    origins: Origins
    measurements: Measurements
    bytes_in_flight: int = 0


class LeanRoute:
    """Serves `endpoint(body, caller, user_agent)`. A body is JSON whatever its Content-Type."""

    PARAMETERS: ClassVar[tuple[str, ...]] = "body", "caller", "user_agent"

    def __init__(self, route: APIRoute, admission: Admission, limit: int) -> None:
        self._require_nothing_skipped(route)
        self._path, self._admission, self._limit = route.path, admission, limit
        self._endpoint: Callable[..., Awaitable[Any]] = route.endpoint
        self._validate = TypeAdapter(get_type_hints(route.endpoint)["body"]).validator.validate_json

    def _require_nothing_skipped(self, route: APIRoute) -> None:
        """A check of access that was declared and never ran would leave the route open."""
        _, identify = get_args(Identified)
        calls = (each.call for each in route.dependant.dependencies)
        if skipped := [call for call in calls if call is not identify.dependency]:
            raise TypeError(f"{route.path} is a lean route, which would skip {skipped[0]}")
        if tuple(signature(route.endpoint).parameters) != self.PARAMETERS:
            raise TypeError(f"{route.path} is a lean route, which takes only {self.PARAMETERS}")

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, admission, request = perf_counter(), self._admission, dict(scope["headers"])
        status, weight = 200, 0
        headers: Headers = []
        try:
            if (origin := request.get(b"origin")) is not None:
                headers = admission.origins.admit(origin, request)
            if scope["method"] == "OPTIONS":
                answer, headers = {}, headers + PREFLIGHT
            else:
                caller = admission.access.identify(request)
                if not caller.is_client:
                    raise caller.refusal(Role.CLIENT, "This route")
                if scope["query_string"]:
                    check_query(scope["query_string"], ())
                content = await read_body(receive, request.get(b"content-length"), self._limit)
                weight = BYTES_PER_REQUEST + len(content)
                admission.bytes_in_flight += weight
                if admission.bytes_in_flight > MOST_BYTES_IN_FLIGHT:
                    raise UnavailableError("This worker is overloaded")
                try:
                    parsed = self._validate(content)
                except ValidationError as invalid:
                    raise first_cause(invalid) from None
                answer = await self.call(parsed, caller, request.get(b"user-agent", b""), scope)
        except RefusedError as error:
            status, answer = self.refuse(error, scope)
            headers += [(k.encode(), v.encode()) for k, v in HEADERS.get(status, {}).items()]
        except ClientDisconnect:
            return
        finally:
            admission.bytes_in_flight -= weight
        body = orjson.dumps(answer)
        headers += JSON, (b"content-length", b"%d" % len(body))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})
        admission.measurements.requests[self._path, status].append(perf_counter() - started)

    def call(self, body: Any, caller: Caller, user_agent: bytes, scope: Scope) -> Awaitable[Any]:
        return self._endpoint(body, caller, user_agent)

    def refuse(self, error: RefusedError, scope: Scope) -> tuple[int, Any]:
        return STATUSES[type(error)], {"detail": str(error)}
