"""Crediting rewards to the cells in which their units were enrolled."""

import struct
from collections.abc import Awaitable, Sequence
from typing import NamedTuple

from ..redis_client.calls import Call
from ..redis_client.client import RedisClient
from .batches import send
from .layout import KEY_SIZE, Keys, hash_keys
from .progress import Progress
from .scripts import Script

REWARD = Script("reward", uses=["batch", "sums", "cells"])

# The best first. KEPT_OUT is a unit that is known but does not count; FULL has too many events.
RECORDED, DUPLICATE, LATE, EARLY, UNASSIGNED, KEPT_OUT, FULL = range(7)
# A reward names the experiment or goes to all, and then its id may be one that would be admitted.
NAMED, TO_ALL, TO_ALL_ADMITTED = range(3)

# A reward: the unit, the value, the time at which it happened (infinite for now), how it was
# addressed, the event, and last the event as a switchback's cluster remembers it.
pack_reward = struct.Struct("<8sddB8s8s").pack
Credit = tuple[int, int]  # outcome, and the unit's arm or NO_ARM
_CREDIT = struct.Struct("<BH")
_RULES = struct.Struct("<B?dddddd")


class Rules(NamedTuple):
    """How one metric counts. A limit that does not apply is infinite."""

    metric: int
    is_sum: bool
    event_max: float
    unit_max: float
    most_events: float
    window: float
    grace: float
    cluster_memory: float  # the seconds for which a switchback remembers events; otherwise 0


def credit(
    redis: RedisClient,
    keys: Keys,
    progress: Progress,
    revision: int,
    rules: Rules,
    rewards: Sequence[bytes],
) -> Awaitable[list[Credit] | None]:
    """None if the experiment's config is no longer at `revision`."""
    prefixes = keys.unit_hashes + keys.event_hashes if rules.is_sum else keys.unit_hashes
    memories = keys.cluster_events if rules.cluster_memory else []
    tables = keys.reward_tables(rules.metric)

    def call_for(some: Sequence[bytes]) -> Call:
        more_keys = tables + hash_keys(prefixes, some)
        if memories:
            more_keys += hash_keys(memories, [reward[-KEY_SIZE:] for reward in some])
        return REWARD(
            more_keys,
            header=keys.header,
            cell_weights=keys.cell_weights,
            revision=revision,
            rules=_RULES.pack(*rules),
            table_count=len(tables),
            lifetime=keys.lifetime,
            rewards=b"".join(some),
        )

    return send(redis, progress, call_for, rewards, _CREDIT, len(prefixes) + len(memories))
