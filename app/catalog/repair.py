"""Repairing a catalog that has gone back in time, after a flush, a restore or a failover.

The entries say where each experiment's data is. On a cluster that data may be whole, on other
shards, so entries are put back as they were and not made anew.
"""

from collections.abc import Mapping
from datetime import UTC, datetime

from pydantic_core import to_json

from ..redis_client.client import RedisClient
from ..store.catalog import StoredCatalog, write_catalog
from ..store.periods import Header
from .document import Version
from .record import Record


async def put_back(
    redis: RedisClient, over: StoredCatalog, records: Mapping[str, Record], version: int
) -> None:
    """Store what a worker remembers as `version`, unless another worker is first."""
    listed = {name: record.definition for name, record in records.items() if not record.archived}
    record = Version(
        version=version,
        time=datetime.fromtimestamp(over.now, UTC),
        source="a worker's memory",
        changes=["put back after Redis lost data"],
    )
    await write_catalog(
        redis,
        over,
        version,
        {name: record.stored_form() for name, record in records.items()},
        record.model_dump_json().encode(),
        to_json({"experiments": listed}, indent=2, exclude_none=True),
    )


def overtaking(record: Record, header: Header, version: int) -> Record:
    """For periods that were opened under a config that nobody remembers."""
    lost_arms = [f"lost-{arm}" for arm in range(len(record.arms), len(header.weights))]
    return record.model_copy(update={"revision": version, "arms": record.arms + lost_arms})
