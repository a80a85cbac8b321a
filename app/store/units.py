"""The two writes of the request path: enrolling units, and crediting their rewards."""

import struct
from collections.abc import Iterator
from itertools import starmap
from typing import Final, NamedTuple

from .layout import Keys, hash_keys
from .link import Call, Link, Script

ASSIGN = Script("assign")
REWARD = Script("reward")

NO_ARM: Final = 0xFFFF

# Plain tuples, because there is one for every request.
Draw = tuple[bytes, int, int]  # unit, its arm if new (NO_ARM only looks it up), segment bits
Reward = tuple[bytes, bytes, float, bool, bool]  # unit, event, value, capped, named the experiment

_DRAW = struct.Struct("<8sHH")
_ENROLMENT = struct.Struct("<BHd")
_REWARD = struct.Struct("<8s8sd??")
_CREDIT = struct.Struct("<BH")

ABSENT, NEW, RETURNING = range(3)
RECORDED, DUPLICATE, LATE, UNASSIGNED = range(4)  # best first


class StoredMetric(NamedTuple):
    position: int
    kind: str
    window: int


async def enrol(
    link: Link, keys: Keys, period: int, draws: list[Draw]
) -> Iterator[tuple[int, int, float]] | None:
    """Each unit's standing (ABSENT, NEW or RETURNING), arm and probability.

    None, with nothing written, if the arms were drawn for a period that has ended.
    """
    hashes = hash_keys(keys.unit_hashes, [draw[0] for draw in draws])
    call = Call(
        ASSIGN,
        [keys.head, keys.plan, *keys.unit_tables, *hashes],
        [period, len(keys.unit_tables), keys.lifetime, b"".join(starmap(_DRAW.pack, draws))],
    )
    reply = await link.call(call, "requests")
    return None if reply is None else _ENROLMENT.iter_unpack(reply)


async def credit(
    link: Link, keys: Keys, revision: int, metric: StoredMetric, rewards: list[Reward]
) -> Iterator[tuple[int, int]] | None:
    """Each reward's outcome (RECORDED to UNASSIGNED) and its unit's arm, or NO_ARM.

    None, with nothing written, if the experiment's config is no longer at `revision`.
    """
    patterns = keys.unit_hashes + keys.event_hashes if metric.kind == "sum" else keys.unit_hashes
    tables = keys.reward_tables(metric.position)
    packed = b"".join(starmap(_REWARD.pack, rewards))
    call = Call(
        REWARD,
        [keys.head, keys.plan, *tables, *hash_keys(patterns, [reward[0] for reward in rewards])],
        [metric.position, metric.kind, len(tables), metric.window, keys.lifetime, revision, packed],
    )
    reply = await link.call(call, "requests")
    return None if reply is None else _CREDIT.iter_unpack(reply)
