"""A CSV row for every stored unit, a slice of the store at a time."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..catalog.catalog import Catalog
from ..catalog.record import Record
from ..store.scan import scan_units
from .spreadsheet import as_text, csv_lines

# Without a letter in front, a spreadsheet would read digests such as 12e4... as numbers.
DIGEST_PREFIX = "u"
PAUSE_FOR_PAGES = 0.003  # several times what a slice takes


async def export_units(catalog: Catalog, name: str) -> AsyncIterator[bytes]:
    """The first chunk waits for Redis, so that a failure there can still be answered with 503."""
    redis, record = catalog.redis, catalog.find(name)
    segments = (f"segment:{segment}" for segment in record.segments)
    rewards = (f"reward:{metric}" for metric in record.metrics)
    heading = csv_lines([["digest", "arm", "time", "probability", *segments, *rewards]])
    sums = [index for index, metric in enumerate(record.metrics.values()) if metric.kind == "sum"]
    arms = [as_text(arm) for arm in record.arms]
    async for units in scan_units(redis, record.keys, sums):
        if units["arm"].max(initial=0) >= len(arms):  # one was added meanwhile
            await catalog.refresh()
            arms = [as_text(arm) for arm in catalog.find(name).arms]
        yield heading + _rows(record, units, arms, sums)
        heading = b""
        if redis.serving_pages:
            await asyncio.sleep(PAUSE_FOR_PAGES)


def _rows(record: Record, units: NDArray[Any], arms: list[str], sums: list[int]) -> bytes:
    times = (units["time"] * 10).astype("datetime64[ms]")
    columns = [
        [DIGEST_PREFIX + unit.hex() for unit in units["unit"].tolist()],
        [arms[arm] for arm in units["arm"].tolist()],
        np.datetime_as_string(times, timezone="UTC").tolist(),
        units["weight"].tolist(),
        *((units["segments"] >> index & 1).tolist() for index in range(len(record.segments))),
    ]
    for index in range(len(record.metrics)):
        rewards = (
            units["totals"][:, sums.index(index)]
            if index in sums
            else units["converted"] >> index & 1
        )
        columns.append(np.where(units["metrics"] >> index & 1, rewards.astype(object), "").tolist())
    return csv_lines(zip(*columns, strict=True))
