"""One worker's copy of the catalog. Bringing it up to date costs only as much as has changed."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn, TypeVar

from ..config.neighbours import Neighbours
from ..errors import NotFoundError, UnavailableError, quoted
from ..log_events import about
from ..redis_client.client import RedisClient
from ..store.catalog import UNKNOWN, WHOLE_STORE, Update, read_update
from .record import Record
from .repair import put_back

log = logging.getLogger(__name__)

ResultT = TypeVar("ResultT")

# How often to start again because a period or a record has moved on meanwhile.
ATTEMPTS = 5


class Catalog:
    def __init__(self, redis: RedisClient) -> None:
        self.redis = redis
        self.position = UNKNOWN
        self.records: dict[str, Record] = {}
        self.active: set[str] = set()
        self.neighbours = Neighbours()
        self.unreadable: set[str] = set()
        self.losses: dict[str, str] = {}
        self.refreshed_at = time.time()
        self._changing = asyncio.Lock()  # so that this worker's own writers do not race each other
        self._stored: dict[str, bytes] = {}
        self._news: set[str] = set()
        self._refreshing = asyncio.Lock()
        self._clock_offset = 0.0

    @property
    def loaded(self) -> bool:
        return self.position is not UNKNOWN

    def now(self) -> float:
        """Redis's time, which all workers share."""
        return time.monotonic() + self._clock_offset

    def find(self, name: str) -> Record:
        return self.records.get(name) or self.refuse(name)

    def refuse(self, name: str) -> NoReturn:
        """Say why there is no record of this name."""
        self.require_loaded()
        if name in self.unreadable:
            raise UnavailableError(f"'{name}' needs a newer banditd than this one")
        raise NotFoundError(f"There is no experiment {quoted(name)}.")

    def require_loaded(self) -> None:
        if not self.loaded:
            raise UnavailableError

    def has_lost_data(self, name: str) -> bool:
        return name in self.losses or WHOLE_STORE in self.losses

    def take_news(self) -> set[str]:
        """The names that have changed since the last call."""
        news, self._news = self._news, set()
        return news

    async def change(self, attempt: Callable[[], Awaitable[ResultT | None]]) -> ResultT:
        """Make attempts on a fresh copy, until one has not been overtaken and so gives a result."""
        async with self._changing:
            while True:
                await self.refresh()
                if (result := await attempt()) is not None:
                    return result

    async def refresh(self) -> None:
        async with self._refreshing:
            update = await read_update(self.redis, self.position)
            while update.position.is_behind(self.position):
                await put_back(self.redis, update, self.position, self._stored, self.records)
                self._news |= self._stored.keys()  # their data may have gone back too
                update = await read_update(self.redis, UNKNOWN)
            self._adopt(update)

    def _adopt(self, update: Update) -> None:
        missing = self._stored.keys() - update.records if update.complete else ()
        for name, stored in (dict.fromkeys(missing) | update.records).items():
            if stored != self._stored.get(name):
                self._drop(name)
                if stored:
                    self._add(name, stored)
                self._news.add(name)
        self.position, self.losses = update.position, update.losses
        self._clock_offset, self.refreshed_at = update.now - time.monotonic(), time.time()

    def _drop(self, name: str) -> None:
        self._stored.pop(name, None)
        self.unreadable.discard(name)
        self.active.discard(name)
        if (record := self.records.pop(name, None)) and record.claims:
            self.neighbours.remove(name, record.claims)

    def _add(self, name: str, stored: bytes) -> None:
        self._stored[name] = stored
        try:
            record = self.records[name] = Record.read(name, stored)
        except ValueError:
            self.unreadable.add(name)
            message = "%s needs a newer banditd, so this worker leaves it alone"
            log.error(message, name, extra=about("newer_record", name))
            return
        if record.unknown:
            message = "%s has settings that this banditd does not know and ignores, under: %s"
            log.warning(message, name, list(record.unknown), extra=about("newer_record", name))
        if record.active:
            self.active.add(name)
        if record.claims:
            self.neighbours.add(name, record.claims)
