"""What must hold before a worker serves: a fit Redis, and a config in it."""

import logging

from ..catalog.catalog import Catalog
from ..catalog.config_file import ConfigFile
from ..config.errors import ConfigError
from ..errors import StartupError, StoreUnavailableError, StoreUnfitError
from ..log_events import about

log = logging.getLogger(__name__)


class Startup:
    def __init__(self, catalog: Catalog, file: ConfigFile | None) -> None:
        self._catalog, self._redis, self._file = catalog, catalog.redis, file

    async def check_setup(self) -> bool:
        """Raise StartupError if workers could never serve. False if Redis is away."""
        try:
            try:
                await self.set_up()
            except StoreUnavailableError:
                if self._file:
                    self._file.load()
                return False
        except (StoreUnfitError, ConfigError) as error:
            raise StartupError(str(error)) from None
        finally:
            await self._redis.close()
        return True

    async def set_up(self) -> None:
        await self._redis.inspect()
        await self._catalog.refresh()
        volatile = any(server.volatile for server in self._redis.servers)
        if volatile and not (
            self._catalog.position.sequence or self._redis.settings.allow_volatile
        ):
            raise StoreUnfitError(
                "This Redis has neither an append-only file nor a replica, so any crash would lose "
                "what banditd had acknowledged. Give it 'appendonly yes' and 'appendfsync always', "
                "or a replica. If the data may be lost, set BANDITD_ALLOW_VOLATILE_REDIS=true."
            )
        await self._redis.look_for_replicas()
        if self._file:
            await self._file.apply_at_start()

    def log_warnings(self) -> None:
        if self._file:
            self._file.log_error()
        if not all(server.durable for server in self._redis.servers):
            message = "Redis has appendonly off, so its crash could lose acknowledged writes"
            log.warning(message, extra=about("redis_not_durable"))
