"""How a worker and its Redis are doing."""

import logging
import time
from collections.abc import Iterator

from ..catalog.catalog import Catalog
from ..errors import StoreError, StoreUnfitError
from ..log_events import about
from ..schemas.health import Health, RedisHealth
from ..store.catalog import CATALOG_ONLY, WHOLE_STORE, require_writable
from .notifying import Notifier

log = logging.getLogger(__name__)

MOST_NAMES = 10
SECONDS_TO_BE_STALE = 1


class HealthWatch:
    def __init__(self, catalog: Catalog, notifier: Notifier | None) -> None:
        self._catalog, self._redis, self._notifier = catalog, catalog.redis, notifier
        self._writable = False
        self._stale: str | None = None  # why the catalog cannot be read
        self._read_at = 0.0
        self._unfit: str | None = None

    def report(self, ready: bool, config_version: int, config_error: str | None) -> Health:
        redis = self._redis
        states = {each.state for each in redis.replicas}
        well = self._writable and redis.all_nodes_up and not self._stale and "missing" not in states
        durable = not self._unfit and all(server.durable for server in redis.servers)
        return Health(
            ready=ready,
            redis=RedisHealth(
                well=ready and well,
                durable=durable if redis.servers else None,
            ),
            waits_for_replicas=states == {"confirming"},
            config_version=config_version,
            config_error=config_error,
            data_loss=bool(self._catalog.losses),
            warnings=[*filter(None, self._warnings())],
        )

    def note_catalog(self, error: Exception | None) -> None:
        """How the last attempt to read it went."""
        if error is None:
            self._stale, self._read_at = None, time.monotonic()
        elif not self._stale and time.monotonic() - self._read_at > SECONDS_TO_BE_STALE:
            log.error("Cannot load the config from Redis: %s", error, extra=about("snapshot_stale"))
            # This is shown to anyone, and redis-py's messages have addresses in them.
            unfit = isinstance(error, StoreUnfitError)
            self._stale = str(error) if unfit else "The config cannot be read from Redis."

    async def check_writes(self) -> None:
        try:
            await require_writable(self._redis)
            self._writable = True
        except StoreError:
            self._writable = False

    async def inspect_redis(self) -> None:
        """Its settings can change under us. Pages go on, but it is no longer called durable."""
        try:
            await self._redis.inspect()
            self._unfit = None
        except StoreUnfitError as error:
            self._unfit = str(error)
            log.error("%s", error, extra=about("redis_not_durable"))

    def _warnings(self) -> Iterator[str | None]:
        catalog = self._catalog
        yield from (self._stale, self._unfit, *(each.warning for each in self._redis.replicas))
        if self._notifier:
            yield self._notifier.warning
        if catalog.losses:
            accounts = [catalog.losses.get(each) for each in (WHOLE_STORE, CATALOG_ONLY)]
            if names := catalog.losses.keys() - {WHOLE_STORE, CATALOG_ONLY}:
                accounts.append(f"Redis has lost data of {_some(names)}.")
            yield " ".join(filter(None, [*accounts, "DELETE /data-loss clears this."]))
        if catalog.unreadable:
            yield f"These need a newer banditd, and are left alone: {_some(catalog.unreadable)}."
        if newer := {name for name, record in catalog.records.items() if record.unknown}:
            yield f"These have unknown settings, from a newer banditd: {_some(newer)}."


def _some(names: set[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(sorted(names)[:MOST_NAMES]) + more
