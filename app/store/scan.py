"""Reading all of an experiment's units, in slices so small that no request waits long for one."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..redis_client.client import RedisClient
from .layout import HASH_NAMES, UNIT_HASHES, Keys
from .scripts import Script

SCAN = Script("scan_units")

UNITS_AT_ONCE = 100
MOST_HASHES_AT_ONCE = 256


async def scan_units(
    redis: RedisClient, keys: Keys, sums: Sequence[int]
) -> AsyncIterator[NDArray[Any]]:
    """Rows as lua/scan_units.lua packs them, with each unit's totals on the metrics in `sums`.

    A unit that is stored from start to end comes exactly once.
    """
    small = [(name, "<u2") for name in ("segments", "converted", "arm", "metrics")]
    row = np.dtype(
        [
            ("unit", "V8"),
            ("time", "<i8"),
            *small,
            ("weight", "<f8"),
            ("totals", "<f8", (len(sums),)),
        ]
    )
    for prefixes in zip(keys.unit_hashes, keys.event_hashes, strict=True):
        first, offered = 0, MOST_HASHES_AT_ONCE
        while first < UNIT_HASHES:
            names = HASH_NAMES[first : first + offered]
            hashes = [prefix + name for name in names for prefix in prefixes]
            read, rows = await redis.call(
                SCAN(hashes, sums, cell_weights=keys.cell_weights, enough=UNITS_AT_ONCE)
            )
            first, offered = first + read, min(2 * read, MOST_HASHES_AT_ONCE)
            yield np.frombuffer(rows, row)
