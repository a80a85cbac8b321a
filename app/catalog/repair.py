"""Repairing a catalog that has gone back in time, after a flush, a restore or a failover.

The entries say where each experiment's data is. On a cluster that data may be whole, on other
shards, so entries are put back as they were and not made anew.
"""

from collections.abc import Mapping
from datetime import UTC, datetime

from pydantic_core import to_json

from ..redis_client.client import Link
from ..store.catalog import StoredCatalog, write_catalog
from ..store.periods import Head
from .document import Version
from .record import Entry


async def put_back(
    link: Link, over: StoredCatalog, entries: Mapping[str, Entry], version: int
) -> None:
    """Store what a worker remembers as `version`, unless another worker is first."""
    listed = {name: entry.definition for name, entry in entries.items() if not entry.archived}
    record = Version(
        version=version,
        time=datetime.fromtimestamp(over.now, UTC),
        source="a worker's memory",
        changes=["put back after Redis lost data"],
    )
    await write_catalog(
        link,
        over,
        version,
        {name: entry.stored_form() for name, entry in entries.items()},
        record.model_dump_json().encode(),
        to_json({"experiments": listed}, indent=2, exclude_none=True),
    )


def overtaking(entry: Entry, head: Head, version: int) -> Entry:
    """For periods that were opened under a config that nobody remembers."""
    lost_arms = [f"lost-{arm}" for arm in range(len(entry.arms), len(head.weights))]
    return entry.model_copy(update={"revision": version, "arms": entry.arms + lost_arms})
