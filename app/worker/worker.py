"""One worker's service: its parts wired together, and the loops that keep them current."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ..catalog.cache import Snapshot
from ..catalog.config_file import ConfigFile
from ..catalog.deleting import Eraser
from ..catalog.document import Applied, Configurer
from ..errors import ConflictError, StoreError
from ..redis_client.client import RedisClient, RedisSettings
from ..reports.reporter import Reporter
from ..store.periods import Header, read_header
from ..traffic.assigning import Assigner
from ..traffic.experiments import LiveExperiment
from ..traffic.rewarding import Rewarder
from .health import Readiness
from .measurements import Measurements, Reading
from .prometheus import Scrape

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25


class Worker:
    def __init__(
        self,
        settings: RedisSettings,
        config_path: Path | None,
        measurements_folder: Path | None = None,
    ) -> None:
        self.measurements = Measurements(measurements_folder)
        self._redis = redis = RedisClient(settings, self.measurements.round_trips.append)
        self.configurer = Configurer(redis)
        self.snapshot = snapshot = Snapshot(redis)
        self.assigner = Assigner(redis, snapshot, self.measurements)
        self.rewarder = Rewarder(redis, snapshot)
        self.reporter = Reporter(redis, snapshot)
        self.eraser = Eraser(redis, snapshot, self.reporter)
        self._file = ConfigFile(config_path, self.configurer) if config_path else None
        self.readiness = Readiness(redis, snapshot, self.configurer, self._file)

    async def put_config(
        self, content: bytes, source: str, dry_run: bool, over: int | None, going_back: bool
    ) -> Applied:
        if self._file and not dry_run:
            raise ConflictError("This service follows its --config file; change that file instead.")
        applied = await self.configurer.apply(
            await self.configurer.parse(content, source), dry_run, over, going_back
        )
        with suppress(StoreError):  # it is applied, and the next tick will load it
            await self.snapshot.refresh()
        return applied

    async def metrics(self) -> bytes:
        async def with_header(experiment: LiveExperiment) -> tuple[LiveExperiment, Header | None]:
            with suppress(StoreError):
                return experiment, await read_header(self._redis, experiment.keys)
            return experiment, None

        known = self.snapshot.experiments() if self.snapshot.loaded else []
        experiments = await asyncio.gather(*map(with_header, known))
        workers = [
            self._share_reading().model_copy(deep=True),
            *self.measurements.of_other_workers(),
        ]
        well = self.readiness.health().redis.well
        scrape = Scrape(workers, experiments, well, self.snapshot.version)
        return await asyncio.to_thread(scrape.render)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.readiness.follow_config()
        # One that replaces a dead worker in an outage leaves requests to those that can answer.
        while not self.snapshot.loaded and any(
            e.loaded and e.alive for e in self.measurements.of_other_workers()
        ):
            await asyncio.sleep(TICK_SECONDS)
            await self.readiness.follow_config()
        loops = [  # apart, so that one that waits for a slow shard holds up no other
            asyncio.create_task(_repeat(step, seconds))
            for step, seconds in (
                (self.readiness.follow_config, TICK_SECONDS),
                (self.snapshot.publish_due_periods, TICK_SECONDS),
                (self._publish_reading, TICK_SECONDS),
                (self.readiness.check_writes, 1),
                (self._redis.rediscover, self._redis.seconds_between_looks),
                (self.readiness.inspect_redis_again, 30),
                (self._finish_deletions, 30),
            )
        ]
        try:
            yield
        finally:
            for loop in loops:
                loop.cancel()
            await asyncio.wait(loops)
            self.measurements.publish(loaded=False, refreshed_at=time.time(), config_error=False)
            await self._redis.close()

    async def _finish_deletions(self) -> None:
        if self.snapshot.loaded:
            await self.eraser.finish_deletions()

    async def _publish_reading(self) -> None:
        self._share_reading()

    def _share_reading(self) -> Reading:
        return self.measurements.publish(
            self.snapshot.loaded, self.snapshot.refreshed_at, bool(self._file and self._file.error)
        )


async def _repeat(step: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await step()
        except StoreError:
            pass  # the link has logged it
        except Exception:  # a loop must outlive a bug, or every experiment's weights would freeze
            log.exception("A background step failed")
