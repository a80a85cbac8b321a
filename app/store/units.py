"""The request path: enrolling units, looking them up, and crediting their rewards."""

import asyncio
import struct
from collections.abc import Awaitable, Callable, Sequence
from itertools import starmap
from typing import Any, Final, NamedTuple

from .batching import MAX_BATCH
from .layout import Keys, hash_keys
from .link import Lane, Link
from .scripts import Call, Script

ASSIGN = Script("assign")
LOOK_UP = Script("assign", read_only=True)
REWARD = Script("reward")
ALIAS = Script("alias")
UNALIAS = Script("unalias")

NO_ARM: Final = 0xFFFF
ANY_PERIOD: Final = -1

ABSENT, NEW, RETURNING = range(3)
RECORDED, DUPLICATE, LATE, UNASSIGNED = range(4)  # best first

# Plain tuples, because there is one for every request.
Draw = tuple[bytes, int, int]  # unit, its arm if new (NO_ARM only looks it up), segment bits
Enrolment = tuple[bytes, int, int, float]  # the unit that was meant, standing, arm, probability
Reward = tuple[bytes, bytes, float, bool]  # unit, event, value, whether it named the experiment
Credit = tuple[int, int]  # outcome, and the unit's arm or NO_ARM

_DRAW = struct.Struct("<8sHH")
_ENROLMENT = struct.Struct("<8sBHd")
_REWARD = struct.Struct("<8s8sd?")
_CREDIT = struct.Struct("<BH")
_REDIRECTION = struct.Struct("<H8s")  # an item's index, and the unit that its id is a name for


class StoredMetric(NamedTuple):
    position: int
    kind: str
    most: float  # that one reward counts
    window: int


async def enrol(link: Link, keys: Keys, period: int, draws: list[Draw]) -> list[Enrolment] | None:
    """None if the arms were drawn for a period that has ended."""

    async def through_aliases(aliased: list[tuple[Draw, bytes]]) -> list[Enrolment] | None:
        found = await look_up(link, keys, [unit for _, unit in aliased])
        for index, (draw, unit) in enumerate(aliased):
            if found[index][1] == ABSENT:  # forgotten, so its digest must not be stored again
                hashes = hash_keys(keys.unit_hashes, [draw[0]])
                await link.call(Call(UNALIAS, hashes, [draw[0], unit]), "requests")
                if (own := await enrol(link, keys, period, [draw])) is None:
                    return None
                (found[index],) = own
        return found

    call = _assign_call(ASSIGN, keys, period, draws)
    return await _run(link, "requests", call, draws, _ENROLMENT, through_aliases)


async def look_up(link: Link, keys: Keys, units: Sequence[bytes]) -> list[Enrolment]:
    """This works on a Redis that refuses writes."""

    def through_aliases(aliased: list[tuple[Draw, bytes]]) -> Awaitable[list[Enrolment]]:
        return look_up(link, keys, [unit for _, unit in aliased])

    found = []
    for first in range(0, len(units), MAX_BATCH):
        draws = [(unit, NO_ARM, 0) for unit in units[first : first + MAX_BATCH]]
        call = _assign_call(LOOK_UP, keys, ANY_PERIOD, draws)
        found += await _run(link, "lookups", call, draws, _ENROLMENT, through_aliases) or []
    return found


async def credit(
    link: Link, keys: Keys, revision: int, metric: StoredMetric, rewards: Sequence[Reward]
) -> list[Credit] | None:
    """None if the experiment's config is no longer at `revision`."""

    def through_aliases(aliased: list[tuple[Reward, bytes]]) -> Awaitable[list[Credit] | None]:
        return credit(link, keys, revision, metric, [(unit, *own[1:]) for own, unit in aliased])

    patterns = keys.unit_hashes + keys.event_hashes if metric.kind == "sum" else keys.unit_hashes
    tables = keys.reward_tables(metric.position)
    settings = *metric, len(tables), keys.lifetime, revision
    hashes = hash_keys(patterns, [reward[0] for reward in rewards])
    packed = b"".join(starmap(_REWARD.pack, rewards))
    call = Call(REWARD, [keys.head, keys.plan, *tables, *hashes], [*settings, packed])
    return await _run(link, "requests", call, rewards, _CREDIT, through_aliases)


async def link_logins(link: Link, keys: Keys, logins: Sequence[tuple[bytes, bytes]]) -> None:
    """For each (user, previous): if only the previous id is enrolled, both now name its unit."""
    found = await look_up(link, keys, [unit for login in logins for unit in login])
    await asyncio.gather(
        *(
            link.call(Call(ALIAS, hash_keys(keys.unit_hashes, [user]), [user, unit]), "requests")
            for (user, own_standing, *_), (unit, standing, *_) in zip(
                found[::2], found[1::2], strict=True
            )
            if own_standing == ABSENT and standing == RETURNING
        )
    )


def _assign_call(script: Script, keys: Keys, period: int, draws: list[Draw]) -> Call:
    hashes = hash_keys(keys.unit_hashes, [draw[0] for draw in draws])
    packed = b"".join(starmap(_DRAW.pack, draws))
    return Call(
        script,
        [keys.head, keys.plan, *keys.unit_tables, *hashes],
        [period, len(keys.unit_tables), keys.lifetime, packed],
    )


async def _run(
    link: Link,
    lane: Lane,
    call: Call,
    items: Sequence[Any],
    answer: struct.Struct,
    through_aliases: Callable[[list[tuple[Any, bytes]]], Awaitable[list[Any] | None]],
) -> list[Any] | None:
    """Items whose id is another name for a unit go again, because that unit has another key."""
    reply = await link.call(call, lane)
    if reply is None:
        return None
    end = len(items) * answer.size
    answers = list(answer.iter_unpack(reply[:end]))
    if aliases := dict(_REDIRECTION.iter_unpack(reply[end:])):
        again = await through_aliases([(items[index], unit) for index, unit in aliases.items()])
        if again is None:
            return None
        for index, second in zip(aliases, again, strict=True):
            answers[index] = second
    return answers
