"""A worker's open connections: how many fit, which gives way to a new one, and what was dropped."""

import asyncio
import logging
import resource
import time
from collections import Counter, OrderedDict
from contextlib import suppress
from typing import Literal, Protocol, get_args

from ..log_events import about

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 10_000
RESERVED_DESCRIPTORS = 256  # for Redis, files, and the spare connections
SPARE_CONNECTIONS = 32  # for probes, while all the others are being answered
MOST_UNREAD_BYTES = 64 * 1024 * 1024  # of all answers together
MOST_SENDERS_SPARED = 64
SECONDS_BETWEEN_LOGS = 10

Reason = Literal["gave_way", "refused", "slow_request", "large_headers", "not_reading", "not_http"]


class Connection(Protocol):
    @property
    def is_being_answered(self) -> bool: ...

    @property
    def is_sending(self) -> bool: ...

    def count_a_second(self) -> None: ...

    def abort(self) -> None: ...


def allow_enough_descriptors() -> int:
    """Raises the soft limit on open files as far as it helps. Gives the connections that fit."""
    wanted = MOST_CONNECTIONS + RESERVED_DESCRIPTORS
    soft, hard = (
        wanted if limit == resource.RLIM_INFINITY else min(limit, wanted)
        for limit in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    if soft < hard:
        with suppress(ValueError, OSError):  # macOS has a lower limit than it reports
            ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, ceiling))
            soft = hard
    return max(soft - RESERVED_DESCRIPTORS, soft // 2)


class Connections:
    def __init__(self, capacity: int, dropped: Counter[str]) -> None:
        self.capacity, self.dropped = capacity, dropped
        dropped.update(dict.fromkeys(get_args(Reason), 0))  # so that Prometheus sees the first rise
        self.by_activity: OrderedDict[Connection, None] = OrderedDict()  # the longest silent first
        self.unread: dict[Connection, int] = {}  # bytes, of those that lag; the oldest first
        self._logged: Counter[str] = Counter()
        self._next_log = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def admit(self, connection: Connection) -> bool:
        if self._timer is None:
            self._every_second()
        while len(self.by_activity) >= self.capacity and (other := self._least_needed()):
            self.drop(other, "gave_way")
        if len(self.by_activity) >= self.capacity + SPARE_CONNECTIONS:
            self.dropped["refused"] += 1
            return False
        self.by_activity[connection] = None
        return True

    def forget(self, connection: Connection) -> None:
        self.by_activity.pop(connection, None)
        self.unread.pop(connection, None)

    def drop(self, connection: Connection, reason: Reason) -> None:
        self.dropped[reason] += 1
        self.forget(connection)
        connection.abort()

    def note_unread(self, connection: Connection, size: int) -> None:
        self.unread[connection] = size
        while sum(self.unread.values()) > MOST_UNREAD_BYTES:
            self.drop(next(iter(self.unread)), "not_reading")

    def _least_needed(self) -> Connection | None:
        """The longest idle; failing that, the longest silent in the middle of its request."""
        answered, senders, idle = [], [], None
        for connection in self.by_activity:
            if connection.is_being_answered:
                answered.append(connection)
            elif connection.is_sending:
                senders.append(connection)
                if len(senders) == MOST_SENDERS_SPARED:
                    break
            else:
                idle = connection
                break
        for connection in answered:  # so that the next search need not pass them again
            self.by_activity.move_to_end(connection)
        return idle or next(iter(senders), None)

    def _every_second(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(1, self._every_second)
        for connection in list(self.by_activity):
            connection.count_a_second()
        if time.monotonic() >= self._next_log and (news := self.dropped - self._logged):
            log.warning(
                "Dropped connections: %s. This worker holds %d, and has room for %d",
                ", ".join(f"{count} {reason}" for reason, count in news.most_common()),
                len(self.by_activity),
                self.capacity,
                extra=about("connections_dropped"),
            )
            self._logged = self.dropped.copy()
            self._next_log = time.monotonic() + SECONDS_BETWEEN_LOGS
