"""One worker's service: its parts wired together, and the loops that keep them current."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from ..catalog.catalog import Catalog
from ..catalog.config_file import ConfigFile
from ..catalog.deleting import delete_record, finish_deletions
from ..catalog.document import apply_document, parse_document
from ..catalog.record import Record
from ..config.errors import ConfigError
from ..errors import ConflictError, StoreError
from ..redis_client.client import RedisClient
from ..redis_client.settings import RedisSettings
from ..reports.reporter import Reporter
from ..schemas.catalog import Applied
from ..schemas.events import Event
from ..schemas.health import Health
from ..schemas.traffic import Erasure, ForgetRequest
from ..store.events import read_events
from ..traffic.assigning import Assigner
from ..traffic.forgetting import forget
from ..traffic.newcomers import Newcomers
from ..traffic.rewarding import Rewarder
from ..traffic.served import ServedExperiments
from .data_loss import LossWatch
from .deciding import Decider
from .following import Follower
from .health import HealthWatch
from .measurements import Measurements, Reading
from .notifying import Notifier, Webhook
from .prometheus import scrape
from .startup import log_warnings, set_up

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25


class Worker:
    def __init__(
        self,
        settings: RedisSettings,
        config_path: Path | None,
        measurements_folder: Path | None = None,
        webhook: Webhook | None = None,
    ) -> None:
        self.measurements = Measurements(measurements_folder)
        self._redis = redis = RedisClient(settings, self.measurements.round_trips.append)
        self.catalog = catalog = Catalog(redis)
        self.served = served = ServedExperiments(catalog)
        self.losses = LossWatch(catalog)
        self._follower = follower = Follower(catalog, served, self.losses)
        self.assigner = Assigner(redis, served, follower.catch_up, self.measurements.degraded)
        self.rewarder = Rewarder(
            redis, served, follower.catch_up, self.measurements.unmatched_rewards
        )
        self.newcomers = Newcomers(redis, served, follower.refresh)
        self.reporter = Reporter(catalog, follower.catch_up_by_name)
        self.decider = Decider(catalog, served, follower.catch_up_by_name, self.delete)
        self._file = ConfigFile(config_path, catalog) if config_path else None
        self._notifier = Notifier(redis, webhook) if webhook else None
        self._health = HealthWatch(catalog, self._notifier)

    def health(self) -> Health:
        error = self._file.error if self._file else None
        return self._health.report(self.served.loaded, self._follower.version, error)

    async def put_config(
        self, content: bytes, source: str, dry_run: bool, over: int | None, going_back: bool
    ) -> Applied:
        if self._file and not dry_run:
            raise ConflictError("This service follows its --config file; change that file instead.")
        document = await parse_document(content, source)
        applied = await apply_document(self.catalog, document, dry_run, over, going_back)
        await self.serve_changes()
        return applied

    async def delete(self, record: Record) -> None:
        await delete_record(self.catalog, record, await self.reporter.results_to_keep(record.name))
        await self._follower.refresh()
        await finish_deletions(self._redis)

    async def forget(self, request: ForgetRequest) -> Erasure:
        await self._follower.refresh()
        for name in self.catalog.unreadable:  # the person would silently stay in it
            self.catalog.refuse(name)
        return await forget(self._redis, self.served.by_name.values(), request)

    async def events(self, after: int, most: int) -> list[Event]:
        return [Event.read(*each) for each in await read_events(self._redis, after, most)]

    async def serve_changes(self) -> None:
        """So that whoever has made a change finds it served."""
        with suppress(StoreError):  # it is stored, and the next tick will load it
            await self._follower.refresh()

    async def metrics(self) -> bytes:
        own = self._share_reading().model_copy(deep=True)
        workers = [own, *self.measurements.of_other_workers()]
        return await scrape(self.catalog, workers, self.health())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._follow_config()
        # One that replaces a dead worker in an outage leaves requests to those that can answer.
        while not self.served.loaded and any(
            e.loaded and e.alive for e in self.measurements.of_other_workers()
        ):
            await asyncio.sleep(TICK_SECONDS)
            await self._follow_config()
        loops = [asyncio.create_task(loop) for loop in self._loops()]
        try:
            yield
        finally:
            for loop in loops:
                loop.cancel()
            await asyncio.wait(loops)
            self.measurements.publish(loaded=False, refreshed_at=time.time(), config_error=False)
            await self._redis.close()

    def _loops(self) -> Iterator[Coroutine[Any, Any, None]]:
        """Apart, so that one that waits for a slow shard holds up no other."""
        yield _repeat(self._follow_config, TICK_SECONDS)
        yield _repeat(self._publish_reading, TICK_SECONDS)
        once_loaded = partial(_repeat, only_if=lambda: self.served.loaded)
        yield once_loaded(self._follower.publish_due_periods, TICK_SECONDS)
        yield once_loaded(self.decider.look_at_those_due, TICK_SECONDS)
        yield once_loaded(self._health.check_writes, 1)
        yield once_loaded(self._watch_primaries, 1)
        yield once_loaded(self._redis.rediscover, self._redis.seconds_between_looks)
        yield once_loaded(self._health.inspect_redis, 30)
        yield once_loaded(partial(finish_deletions, self._redis), 30)
        if self._notifier:
            yield once_loaded(self._notifier.deliver_all, 0.5)

    async def _follow_config(self) -> None:
        try:
            if not self.served.loaded:
                await set_up(self.catalog, self._file)
                log_warnings(self._redis, self._file)
                await self._health.check_writes()
            await self._follower.refresh()
            if self._file:
                await self._file.apply_if_changed()
        except (StoreError, ConfigError) as error:
            self._health.note_catalog(error)
        else:
            self._health.note_catalog(None)

    async def _watch_primaries(self) -> None:
        """One that has restarted or been replaced may lack data, also of idle experiments."""
        known = {each.replication_id for each in self._redis.replicas}
        await self._redis.look_for_replicas()
        if {each.replication_id for each in self._redis.replicas} != known:
            self._follower.review_all_soon()

    async def _publish_reading(self) -> None:
        self._share_reading()

    def _share_reading(self) -> Reading:
        return self.measurements.publish(
            self.served.loaded, self.catalog.refreshed_at, bool(self._file and self._file.error)
        )


async def _repeat(
    step: Callable[[], Awaitable[None]], seconds: float, only_if: Callable[[], bool] = lambda: True
) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            if only_if():
                await step()
        except StoreError:
            pass  # the client has logged it
        except Exception:  # a loop must outlive a bug, or every experiment's weights would freeze
            log.exception("A background step failed")
