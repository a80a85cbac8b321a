"""One worker's service: its parts wired together, and the loop that keeps them current."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from ..config.errors import ConfigError
from ..config.loading import load_config
from ..policies import Config
from ..store.catalog import read_catalog
from ..store.errors import StoreUnavailableError, StoreUnfitError
from ..store.link import Link, ServerInfo
from ..store.server_program import OLDEST_MAJOR_VERSION
from .applying import apply_config
from .assigning import Assigner
from .errors import StartupError
from .reporting.reporter import Reporter
from .rewarding import Rewarder
from .snapshot import Snapshot

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5


class RedisHealth(BaseModel):
    well: bool
    durable: bool | None


class Health(BaseModel):
    ready: bool
    redis: RedisHealth
    config_version: int
    config_error: str | None


class Service:
    def __init__(self, redis_url: str, config_path: Path | None) -> None:
        self._link = link = Link(redis_url)
        self._snapshot = snapshot = Snapshot(link)
        self.assigner = Assigner(link, snapshot)
        self.rewarder = Rewarder(link, snapshot)
        self.reporter = Reporter(link, snapshot)
        self._config_path = config_path
        self._config_error: str | None = None
        self._server: ServerInfo | None = None
        self._trouble: str | None = None

    def health(self) -> Health:
        return Health(
            ready=self._snapshot.loaded,
            redis=RedisHealth(
                well=self._snapshot.loaded and self._trouble is None,
                durable=self._server.durable if self._server else None,
            ),
            config_version=self._snapshot.version,
            config_error=self._config_error,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._tick()
        loop = asyncio.create_task(self._tick_forever())
        try:
            yield
        finally:
            loop.cancel()
            with suppress(asyncio.CancelledError):
                await loop
            await self._link.close()

    async def check_setup(self) -> None:
        """Raise StartupError if workers could never serve. A Redis that is away may yet come."""
        try:
            await self._set_up()
        except (StoreUnfitError, ConfigError) as error:
            raise StartupError(str(error)) from None
        except StoreUnavailableError:
            try:
                if self._config_path:
                    load_config(self._config_path, Config)
            except ConfigError as error:
                raise StartupError(str(error)) from None
        finally:
            await self._link.close()

    async def _set_up(self) -> None:
        self._server = await self._link.info()
        _require_fit(self._server)
        stored = await read_catalog(self._link)
        if self._config_path:
            try:
                await apply_config(self._link, load_config(self._config_path, Config), self._server)
            except ConfigError as error:
                if not stored.version:
                    raise
                self._config_error = str(error)

    async def _tick_forever(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await self._tick()

    async def _tick(self) -> None:
        try:
            if not self._snapshot.loaded or (self._config_path and not self._snapshot.version):
                await self._set_up()
                self._log_setup()
            await self._snapshot.refresh()
            await self._snapshot.publish_due_periods()
        except (StoreUnavailableError, StoreUnfitError, ConfigError) as error:
            self._note_trouble(str(error))
        except Exception:  # the loop must outlive a bug, or every experiment's weights would freeze
            log.exception("Could not refresh the config and the weights")
        else:
            self._note_trouble(None)

    def _log_setup(self) -> None:
        if self._config_error:
            log.error("Serving the last good config instead of this one:\n%s", self._config_error)
        if self._server and not self._server.durable:
            log.warning("Redis has appendonly off, so its crash would lose acknowledged writes")

    def _note_trouble(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            log.error("Cannot use Redis: %s", trouble)
        elif self._trouble and not trouble:
            log.info("Redis is well again")
        self._trouble = trouble


def _require_fit(server: ServerInfo) -> None:
    if int(server.version.split(".")[0]) < OLDEST_MAJOR_VERSION:
        raise StoreUnfitError(
            f"Redis is {server.version}; banditd needs {OLDEST_MAJOR_VERSION}.0+."
        )
    if server.clustered:
        raise StoreUnfitError("This Redis is part of a cluster; banditd needs a single server.")
    if server.eviction_policy.startswith("allkeys-"):
        raise StoreUnfitError(
            f"Redis has maxmemory-policy {server.eviction_policy}, under which it would evict "
            "assignments and counts when full; set it to noeviction."
        )
