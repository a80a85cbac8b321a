"""The two clients. They differ only in how they wait."""

import asyncio
import os
import ssl
from collections.abc import Callable, Collection, Coroutine, Mapping
from concurrent.futures import wait
from datetime import datetime
from decimal import Decimal
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar
from uuid import UUID, uuid4

import httpx

from .background import spawn
from .connection import Connection
from .results import Assignment, Receipt
from .traffic import Call, Traffic

Id = str | int | UUID
P = ParamSpec("P")
T = TypeVar("T")

SECONDS_FOR_A_LATE_ANSWER = 5.0


class BaseClient:
    """Its calls start the work and return at once."""

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        timeout: float = 0.6,
        remember: int = 20_000,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        """`timeout` is the most seconds that a call takes; `remember` is a number of people."""
        if (address := httpx.URL(url)).scheme not in ("http", "https") or not address.host:
            raise ValueError(f"url must look like http://localhost:8000, not {url!r}")
        self._new_http = partial(
            httpx.AsyncClient,
            base_url=address,
            headers={"authorization": f"Bearer {token.strip()}"} if token else {},
            verify=ssl_context or httpx.create_ssl_context(),
            timeout=None,
        )
        self._timeout, self._remember = timeout, remember
        self._by_process: dict[int, Traffic] = {}
        self._traffic()  # so that the first call does not pay for httpx's imports

    def _traffic(self) -> Traffic:
        """A forked child starts afresh, and leaves its parent's sockets and kept calls alone."""
        if traffic := self._by_process.get(os.getpid()):
            return traffic
        connection = Connection(self._new_http(), self._timeout + SECONDS_FOR_A_LATE_ANSWER)
        traffic = Traffic(connection, self._timeout, self._remember)
        return self._by_process.setdefault(os.getpid(), traffic)

    def _assign(
        self,
        experiment: str,
        *,
        default: str = "control",
        user_id: Id | None = None,
        session_id: Id | None = None,
        cluster_id: Id | None = None,
        previous_id: Id | None = None,
        segments: Collection[str] | None = None,
        context: Mapping[str, str] | None = None,
        enroll: bool = True,
        force: str | None = None,
        user_agent: str | None = None,
    ) -> Call[Assignment]:
        """The arm to show: the service's, or else this person's last one, or else `default`."""
        item = {
            "experiment": experiment,
            "user_id": user_id,
            "session_id": session_id,
            "cluster_id": cluster_id,
            "previous_id": previous_id,
            "segments": segments,
            "context": context,
            "enroll": enroll,
            "force": force,
            "user_agent": user_agent,
        }
        return self._traffic().assign(item, default)

    def _reward(
        self,
        experiment: str | None = None,
        *,
        metric: str | None = None,
        value: float | Decimal | None = None,
        event_id: Id | None = None,
        at: datetime | float | str | None = None,
        user_id: Id | None = None,
        session_id: Id | None = None,
        cluster_id: Id | None = None,
        previous_id: Id | None = None,
        assignment_id: str | None = None,
    ) -> Call[Receipt]:
        """Credit `experiment`, or all that have `metric`. It is retried until it is confirmed."""
        item = {
            "experiment": experiment,
            "metric": metric,
            "value": value,
            "event_id": uuid4().hex if event_id is None else event_id,
            "at": at.timestamp() if isinstance(at, datetime) else at,
            "user_id": user_id,
            "session_id": session_id,
            "cluster_id": cluster_id,
            "previous_id": previous_id,
            "assignment_id": assignment_id,
        }
        return self._traffic().reward(item)

    def _flush(self, timeout: float = 5.0) -> Call[bool]:
        """Send what is kept now. True if all of it was confirmed within `timeout` seconds."""
        return _confirmation(self._traffic().outbox.flush(timeout), timeout)

    def _close(self, timeout: float = 5.0) -> Call[bool]:
        """Flush, give up on what is left, and close the connections."""
        traffic = self._traffic()
        self._by_process.pop(os.getpid(), None)
        return _confirmation(traffic.outbox.close(timeout), timeout)


def _confirmation(work: Coroutine[Any, Any, bool], timeout: float) -> Call[bool]:
    future = spawn(work)
    return Call(future, [timeout + 0.1], lambda: future.done() and bool(future.result()))


def _blocking(
    start: Callable[Concatenate[BaseClient, P], Call[T]],
) -> Callable[Concatenate[BaseClient, P], T]:
    @wraps(start)
    def method(self: BaseClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = start(self, *args, **kwargs)
        for seconds in call.waits:
            if wait([call.future], seconds).done:
                break
        return call.result()

    return method


def _awaiting(
    start: Callable[Concatenate[BaseClient, P], Call[T]],
) -> Callable[Concatenate[BaseClient, P], Coroutine[Any, Any, T]]:
    @wraps(start)
    async def method(self: BaseClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = start(self, *args, **kwargs)
        done = asyncio.wrap_future(call.future)
        try:
            for seconds in call.waits:
                await asyncio.wait([done], timeout=seconds)
                if done.done():
                    break
        finally:
            done.cancel()  # this loop may have closed by the time that the work ends
        return call.result()

    return method


class Client(BaseClient):
    """Make one for your program, and share it between threads. It survives a fork."""

    assign = _blocking(BaseClient._assign)
    reward = _blocking(BaseClient._reward)
    flush = _blocking(BaseClient._flush)
    close = _blocking(BaseClient._close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(BaseClient):
    """The same calls, for asyncio. It belongs to no one event loop."""

    assign = _awaiting(BaseClient._assign)
    reward = _awaiting(BaseClient._reward)
    flush = _awaiting(BaseClient._flush)
    close = _awaiting(BaseClient._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
