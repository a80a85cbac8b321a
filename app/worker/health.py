"""Bringing a worker to the current config on a fit Redis, and knowing whether it still is."""

import logging

from pydantic import BaseModel

from ..catalog.catalog import Catalog
from ..catalog.config_file import ConfigFile
from ..config.errors import ConfigError
from ..errors import StartupError, StoreError, StoreUnavailableError, StoreUnfitError
from ..log_events import about
from ..store.catalog import require_writable
from ..traffic.served import ServedExperiments
from .following import Follower

log = logging.getLogger(__name__)


class RedisHealth(BaseModel):
    well: bool
    durable: bool | None


class Health(BaseModel):
    ready: bool
    redis: RedisHealth
    config_version: int
    config_error: str | None


class Readiness:
    def __init__(
        self,
        catalog: Catalog,
        served: ServedExperiments,
        follower: Follower,
        file: ConfigFile | None,
    ) -> None:
        self._redis, self._catalog, self._served = catalog.redis, catalog, served
        self._follower, self._file = follower, file
        self._durable: bool | None = None
        self._writable = False
        self._stale = False

    def health(self) -> Health:
        error = self._file.error if self._file else None
        well = self._served.loaded and self._writable and self._redis.all_nodes_up
        return Health(
            ready=self._served.loaded,
            redis=RedisHealth(well=well and not self._stale, durable=self._durable),
            config_version=self._follower.version,
            config_error=str(error) if error else None,
        )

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
            await self._redis.close()
        return True

    async def follow_config(self) -> None:
        try:
            if not self._served.loaded:
                await self._set_up()
                self._log_setup()
                await self.check_writes()
            await self._follower.refresh()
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

    async def check_writes(self) -> None:
        try:
            if self._durable is not None:  # it is set up
                await require_writable(self._redis)
                self._writable = True
        except StoreError:
            self._writable = False

    async def inspect_redis_again(self) -> None:
        """Its settings can change under us. Pages go on, but it is no longer called durable."""
        try:
            if self._served.loaded:
                await self._inspect_redis()
        except StoreUnfitError as error:
            self._durable = False
            log.error("%s", error, extra=about("redis_not_durable"))

    async def _set_up(self) -> None:
        await self._inspect_redis()
        await self._catalog.refresh()
        if self._file:
            await self._file.apply_at_start()

    async def _inspect_redis(self) -> None:
        servers = await self._redis.connect()
        self._durable = all(server.durable for server in servers)
        policies = {server.eviction_policy for server in servers} - {"noeviction"}
        self._redis.eviction_policy = min(policies, default="noeviction")

    def _log_setup(self) -> None:
        if self._file:
            self._file.log_error()
        if not self._durable:
            log.warning(
                "Redis has appendonly off, so its crash would lose acknowledged writes",
                extra=about("redis_not_durable"),
            )
