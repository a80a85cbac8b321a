"""What must hold before a worker serves: a fit Redis, and a config in it."""

import logging
from pathlib import Path

from ..catalog.catalog import Catalog
from ..catalog.config_file import ConfigFile
from ..config.errors import ConfigError
from ..errors import StartupError, StoreUnavailableError, StoreUnfitError
from ..log_events import about
from ..redis_client.client import RedisClient
from ..redis_client.settings import RedisSettings

log = logging.getLogger(__name__)


async def check_setup(settings: RedisSettings, config_path: Path | None) -> bool:
    """Raise StartupError if workers could never serve. False if Redis is away."""
    catalog = Catalog(RedisClient(settings, on_round_trip=lambda seconds: None))
    file = ConfigFile(config_path, catalog) if config_path else None
    try:
        try:
            await set_up(catalog, file)
        except StoreUnavailableError:
            if file:
                file.load()
            return False
    except (StoreUnfitError, ConfigError) as error:
        raise StartupError(str(error)) from None
    finally:
        await catalog.redis.close()
    return True


async def set_up(catalog: Catalog, file: ConfigFile | None) -> None:
    redis = catalog.redis
    await redis.inspect()
    await catalog.refresh()
    is_empty = not catalog.position.sequence
    if is_empty and not redis.settings.allow_volatile and any(s.volatile for s in redis.servers):
        raise StoreUnfitError(
            "This Redis has neither an append-only file nor a replica, so any crash would lose "
            "what banditd had acknowledged. Give it 'appendonly yes' and 'appendfsync always'. "
            "If the data may be lost, set BANDITD_ALLOW_VOLATILE_REDIS=true."
        )
    await redis.look_for_replicas()
    if file:
        await file.apply_at_start()


def log_warnings(redis: RedisClient, file: ConfigFile | None) -> None:
    if file:
        file.log_error()
    if not all(server.durable for server in redis.servers):
        message = "Redis has appendonly off, so its crash could lose acknowledged writes"
        log.warning(message, extra=about("redis_not_durable"))
