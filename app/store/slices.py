"""Reading a table a slice of its periods at a time, so that a long one need not fit in memory."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..redis_client.client import RedisClient
from . import layout
from .layout import Keys
from .periods import READ, Counts, Header
from .scripts import Script

READ_CELLS = Script("read_cells")
CELLS_IN_A_SLICE = 50_000


@dataclass(frozen=True)
class Timeline:
    header: Header
    periods: NDArray[Any]


async def read_timeline(redis: RedisClient, keys: Keys) -> Timeline:
    time, fields, periods = await redis.call(READ([keys.periods], header=keys.header))
    return Timeline(Header(time, fields), np.frombuffer(periods, layout.PERIOD))


async def read_slices(
    redis: RedisClient, keys: Keys, timeline: Timeline, metric: int, table: int, arms: int
) -> AsyncIterator[tuple[slice, Counts]]:
    """From the newest to the oldest. Each has the timeline's header, and its own latest counts."""
    tables = [keys.cell_weights, keys.unit_tables[table], keys.reward_tables(metric)[table]]
    sizes = [each.itemsize for each in (layout.WEIGHTS, layout.UNITS, layout.REWARDS)]
    firsts = timeline.periods["first_cell"].tolist()
    edges = [*firsts, firsts[-1] + len(timeline.header.weights)]
    length = CELLS_IN_A_SLICE // arms
    for after in range(len(firsts), 0, -length):
        first = max(0, after - length)
        periods = timeline.periods[first:after].copy()
        periods["first_cell"] -= edges[first]
        cells = await redis.call(READ_CELLS(tables, sizes, first=edges[first], after=edges[after]))
        strings = [periods.tobytes(), *cells]
        yield slice(first, after), Counts(timeline.header, strings, metric, table, arms)
