"""Noticing that Redis has lost what it acknowledged.

Every script that counts something raises `writes` in the experiment's header. So it never falls,
unless data is lost.
"""

import math
from dataclasses import dataclass

from ..redis_client.client import RedisClient
from .layout import Keys
from .scripts import Script

READ_FIELD = Script("catalog/read_hash")
SKIP_AHEAD = Script("skip_ahead")


@dataclass
class Progress:
    """What one worker knows of one experiment."""

    acknowledged: int = 0  # the highest `writes` that Redis has acknowledged
    had_units: bool = False
    asked_at: float = -math.inf  # when `confirmed_writes` was last read
    lost: bool = False  # and nobody has been told yet

    def note(self, expected: int, found: int, left: int) -> None:
        """`expected` is `acknowledged` as a script was sent, and the others are its `writes`."""
        self.lost |= found < expected
        self.acknowledged = max(self.acknowledged, left)


async def skip_ahead(redis: RedisClient, keys: Keys) -> None:
    """After a loss, so that no other worker reports the same one when it has been cleared."""
    await redis.call(SKIP_AHEAD(header=keys.header))


async def confirmed_writes(redis: RedisClient, keys: Keys) -> int:
    """What the replicas have too."""
    return int(await redis.call(READ_FIELD(hash=keys.header, field="writes"), "admin") or 0)
