"""HTTP. Calls that are made at the same time share a request."""

import asyncio
import json
import logging
import math
import numbers
import time
from collections import defaultdict, deque
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any, Literal, NamedTuple, get_args
from uuid import UUID

import httpx

from .background import spawn
from .results import Json

Route = Literal["assign", "withdraw", "reward"]

MOST_ITEMS = 500
MOST_BYTES = 512 * 1024
REQUESTS_FOR_A_ROUTE = 4
REFUSALS = 401, 403, 413, 422  # any other error may be a proxy's, and may pass

log = logging.getLogger("banditd_client")


class Queued(NamedTuple):
    body: bytes
    answer: asyncio.Future[Json | None]
    expires: float


class Connection:
    """Used only in the background thread."""

    def __init__(self, http: httpx.AsyncClient, deadline: float) -> None:
        self._http, self._deadline = http, deadline
        self._urls = {route: http.base_url.join(f"{route}/batch") for route in get_args(Route)}
        self._queues: dict[Route, deque[Queued]] = defaultdict(deque)
        self._senders: dict[Route, int] = defaultdict(int)
        self._answering = True
        self.timeouts = 0  # callers who have given up since the last response
        self.last_unavailable = -math.inf  # when the service last said that Redis was away

    async def send(self, route: Route, item: Json) -> Json | None:
        """The answer, which has a `detail` if the item is refused; or None if there was none."""
        try:
            body = _encode(item)
        except (TypeError, ValueError) as error:
            answer: Json | None = {"detail": f"It cannot be sent as JSON: {error}."}
        else:
            answered = asyncio.get_running_loop().create_future()
            queue = self._queues[route]
            queue.append(Queued(body, answered, time.monotonic() + self._deadline))
            if len(queue) == 1 and self._senders[route] < REQUESTS_FOR_A_ROUTE:
                self._senders[route] += 1
                spawn(self._drain(route))
            answer = await asyncio.shield(answered)
        if answer and "detail" in answer:
            log.warning("banditd refused a call to /%s: %s", route, answer["detail"])
            if "unknown field" in str(answer["detail"]):
                return None  # a newer worker may know it
        return answer

    async def close(self) -> None:
        await self._http.aclose()

    async def _drain(self, route: Route) -> None:
        while batch := _next_batch(self._queues[route]):
            answers = await self._post(route, [queued.body for queued in batch])
            for queued, answer in zip(batch, answers, strict=True):
                queued.answer.set_result(answer)
        self._senders[route] -= 1

    async def _post(self, route: Route, bodies: list[bytes]) -> list[Json | None]:
        try:
            async with asyncio.timeout(self._deadline):  # httpx's would start anew at every byte
                content = b'{"items":[%b]}' % b",".join(bodies)
                response = await self._http.post(self._urls[route], content=content)
            self.timeouts = 0
            if response.status_code == httpx.codes.SERVICE_UNAVAILABLE:
                self.last_unavailable = time.monotonic()
            answers = _answers(route, response, len(bodies))
        except Exception as error:  # whatever went wrong, the caller's page must go on
            if self._answering:
                log.warning("banditd is not answering, so calls fall back or wait: %r", error)
            self._answering = False
            return [None] * len(bodies)
        self._answering = True
        return answers


def _next_batch(queue: deque[Queued]) -> list[Queued]:
    while queue and queue[0].expires < time.monotonic():
        queue.popleft().answer.set_result(None)
    batch: list[Queued] = []
    size = 0
    while queue and len(batch) < MOST_ITEMS:
        size += len(queue[0].body)
        if batch and size > MOST_BYTES:
            break
        batch.append(queue.popleft())
    return batch


def _answers(route: Route, response: httpx.Response, count: int) -> list[Json | None]:
    if response.status_code in REFUSALS:
        return [{"detail": response.json()["detail"]}] * count
    answers: list[Any] = response.raise_for_status().json()["items"]
    needed = ["experiment", "arm", "status"] if route == "assign" else ["status"]
    if len(answers) != count or not all(
        a.get("detail") or all(map(a.get, needed)) for a in answers
    ):
        raise ValueError("the answer is not one of banditd's")
    return answers


def _as_json(value: object) -> object:
    match value:
        case UUID():
            return str(value)
        case numbers.Integral():
            return int(value)
        case numbers.Real() | Decimal():
            return float(value)
        case Mapping():
            return dict(value)
        case Set():
            return list(value)
    raise TypeError(f"{type(value).__name__} is not text or a number")


_ENCODER = json.JSONEncoder(default=_as_json, allow_nan=False, ensure_ascii=False)


def _encode(item: Json) -> bytes:
    return _ENCODER.encode({k: v for k, v in item.items() if v is not None}).encode()
