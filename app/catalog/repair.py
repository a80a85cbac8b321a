"""Repairing a catalog that has gone back in time, after a flush, a restore or a failover.

The records say where each experiment's data is. On a cluster that data may be whole, on other
shards, so records are put back as they were and not made anew.
"""

from collections.abc import Mapping

from pydantic_core import to_json

from ..log_events import log_data_loss
from ..redis_client.client import RedisClient
from ..store.catalog import CATALOG_ONLY, Position, Update, noting_loss, write_records
from ..store.periods import Header
from .record import Record
from .versions import in_document, new_version


async def put_back(
    redis: RedisClient,
    found: Update,
    remembered: Position,
    stored_forms: Mapping[str, bytes],
    records: Mapping[str, Record],
) -> None:
    """Store what a worker remembers, unless another worker is first."""
    document = None
    if found.position.version < remembered.version:
        listed = {name: record.definition for name, record in in_document(records).items()}
        document = new_version(
            remembered.version + 1,
            found.now,
            source="a worker's memory",
            changes=["put back after Redis lost data"],
            text=to_json({"experiments": listed}, indent=2, exclude_none=True),
            replacing=None,
        )
    over = found.position._replace(sequence=max(remembered.sequence, found.position.sequence))
    if await write_records(redis, over, stored_forms, document):
        account = (
            "The catalog had gone back; it was put back, but events and versions may be missing."
        )
        await redis.call(noting_loss(CATALOG_ONLY, account))
        log_data_loss("the catalog had gone back, and this worker has put it back from memory")


async def overtake(redis: RedisClient, over: Position, record: Record, header: Header) -> None:
    """For periods that were opened under a definition that nobody remembers."""
    lost_arms = [f"lost-{arm}" for arm in range(len(record.arms), len(header.weights))]
    ahead = record.changed(revision=header.revision + 1, arms=record.arms + lost_arms)
    if await write_records(redis, over, {record.name: ahead.stored_form()}):
        log_data_loss(f"the config that {record.name} last ran with is gone", record.name)
