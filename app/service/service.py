"""One worker's service: its parts wired together, and the loops that keep them current."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from ..config.errors import ConfigError
from ..store.catalog import read_catalog, require_writable
from ..store.errors import StoreError, StoreUnavailableError, StoreUnfitError
from ..store.link import Link, RedisSettings
from ..store.periods import Head, read_head
from .assigning import Assigner
from .config_file import ConfigFile
from .configuring import Applied, Configurer
from .erasing import Eraser
from .errors import ConflictError, StartupError
from .events import about
from .live import LiveExperiment
from .meters import Meters, Reading
from .monitoring import Scrape
from .reporting.reporter import Reporter
from .rewarding import Rewarder
from .snapshot import Snapshot

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25


class RedisHealth(BaseModel):
    well: bool
    durable: bool | None


class Health(BaseModel):
    ready: bool
    redis: RedisHealth
    config_version: int
    config_error: str | None


class Service:
    def __init__(
        self, redis: RedisSettings, config_path: Path | None, meters_folder: Path | None = None
    ) -> None:
        self.meters = Meters(meters_folder)
        self._link = link = Link(redis, self.meters.round_trips.append)
        self.configurer = Configurer(link)
        self.snapshot = snapshot = Snapshot(link)
        self.assigner = Assigner(link, snapshot, self.meters)
        self.rewarder = Rewarder(link, snapshot)
        self.reporter = Reporter(link, snapshot)
        self.eraser = Eraser(link, snapshot, self.reporter)
        self._file = ConfigFile(config_path, self.configurer) if config_path else None
        self._durable: bool | None = None
        self._writable = False
        self._stale = False

    def health(self) -> Health:
        error = self._file.error if self._file else None
        well = self.snapshot.loaded and self._writable and self._link.all_nodes_up
        return Health(
            ready=self.snapshot.loaded,
            redis=RedisHealth(well=well and not self._stale, durable=self._durable),
            config_version=self.snapshot.version,
            config_error=str(error) if error else None,
        )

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
        async def with_head(experiment: LiveExperiment) -> tuple[LiveExperiment, Head | None]:
            with suppress(StoreError):
                return experiment, await read_head(self._link, experiment.keys)
            return experiment, None

        known = self.snapshot.experiments() if self.snapshot.loaded else []
        experiments = await asyncio.gather(*map(with_head, known))
        workers = [self._reading().model_copy(deep=True), *self.meters.of_other_workers()]
        scrape = Scrape(workers, experiments, self.health().redis.well, self.snapshot.version)
        return await asyncio.to_thread(scrape.render)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._follow_config()
        # One that replaces a dead worker in an outage leaves requests to those that can answer.
        while not self.snapshot.loaded and any(
            e.loaded and e.alive for e in self.meters.of_other_workers()
        ):
            await asyncio.sleep(TICK_SECONDS)
            await self._follow_config()
        loops = [  # apart, so that one that waits for a slow shard holds up no other
            asyncio.create_task(_repeat(step, seconds))
            for step, seconds in (
                (self._follow_config, TICK_SECONDS),
                (self.snapshot.publish_due_periods, TICK_SECONDS),
                (self._publish_reading, TICK_SECONDS),
                (self._check_writes, 1),
                (self._link.rediscover, 1),
                (self._inspect_redis_again, 30),
                (self._finish_deletions, 30),
            )
        ]
        try:
            yield
        finally:
            for loop in loops:
                loop.cancel()
            await asyncio.wait(loops)
            self.meters.publish(loaded=False, refreshed_at=time.time(), config_error=False)
            await self._link.close()

    async def check_setup(self) -> bool:
        """Raise StartupError if workers could never serve. False if Redis is away."""
        try:
            try:
                await self._set_up()
            except StoreUnavailableError:
                if self._file:
                    self._file.load()
                return False
        except (StoreUnfitError, ConfigError) as error:
            raise StartupError(str(error)) from None
        finally:
            await self._link.close()
        return True

    async def _set_up(self) -> None:
        await self._inspect_redis()
        stored = await read_catalog(self._link)
        if self._file:
            await self._file.apply_now(store_is_empty=not stored.version)

    async def _inspect_redis(self) -> None:
        servers = await self._link.connect()
        self._durable = all(server.durable for server in servers)
        policies = {server.eviction_policy for server in servers} - {"noeviction"}
        self.configurer.eviction_policy = min(policies, default="noeviction")

    async def _inspect_redis_again(self) -> None:
        """Its settings can change under us. Pages go on, but it is no longer called durable."""
        try:
            if self.snapshot.loaded:
                await self._inspect_redis()
        except StoreUnfitError as error:
            self._durable = False
            log.error("%s", error, extra=about("redis_not_durable"))

    async def _follow_config(self) -> None:
        try:
            if not self.snapshot.loaded:
                await self._set_up()
                self._log_setup()
                await self._check_writes()
            await self.snapshot.refresh()
            if self._file:
                await self._file.apply_if_changed()
        except (StoreError, ConfigError) as error:
            if not self._stale:
                log.error(
                    "Cannot load the config from Redis: %s", error, extra=about("snapshot_stale")
                )
            self._stale = True
        else:
            self._stale = False

    def _log_setup(self) -> None:
        if self._file:
            self._file.log_error()
        if not self._durable:
            log.warning(
                "Redis has appendonly off, so its crash would lose acknowledged writes",
                extra=about("redis_not_durable"),
            )

    async def _check_writes(self) -> None:
        try:
            if self._durable is not None:  # it is set up
                await require_writable(self._link)
                self._writable = True
        except StoreError:
            self._writable = False

    async def _finish_deletions(self) -> None:
        if self.snapshot.loaded:
            await self.eraser.finish_deletions()

    async def _publish_reading(self) -> None:
        self._reading()

    def _reading(self) -> Reading:
        return self.meters.publish(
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
