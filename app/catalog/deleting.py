"""Deleting an experiment: first its record, and then its data."""

import logging

from ..errors import ConflictError
from ..log_events import about
from ..redis_client.client import RedisClient
from ..store import catalog as stored
from ..store.erasure import erase_experiment
from .catalog import Catalog
from .record import Record

log = logging.getLogger(__name__)


def require_deletable(record: Record) -> None:
    if not record.archived:
        cure = "archive it" if record.owner == "api" else "remove it from the config"
        raise ConflictError(f"'{record.name}' is still listed; {cure} first.")


async def delete_record(catalog: Catalog, record: Record, kept_results: bytes) -> None:
    name = record.name

    async def attempt() -> bool | None:
        if catalog.find(name) is not record:
            raise ConflictError(f"'{name}' was just changed by someone else.")
        redis, over = catalog.redis, catalog.position
        return await stored.remove_record(redis, over, name, record.store_id, kept_results) or None

    await catalog.change(attempt)
    log.info("Deleted %s", name, extra=about("experiment_deleted", name))


async def finish_deletions(redis: RedisClient) -> None:
    for stored_form in await stored.read_unfinished_deletions(redis):
        try:
            record = Record.read("", stored_form)
        except ValueError:  # a newer worker deleted it, and knows its keys
            continue
        await erase_experiment(redis, record.keys, len(record.metrics))
        await stored.finish_deletion(redis, record.store_id)
