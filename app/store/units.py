"""The request path: enrolling units, looking them up, and crediting their rewards."""

import asyncio
import struct
from collections.abc import Callable, Sequence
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
Reward = tuple[bytes, bytes, float, bool, bool]  # unit, event, value, capped, named the experiment
Credit = tuple[int, int]  # outcome, and the unit's arm or NO_ARM

_DRAW = struct.Struct("<8sHH")
_ENROLMENT = struct.Struct("<8sBHd")
_REWARD = struct.Struct("<8s8sd??")
_CREDIT = struct.Struct("<BH")
_REDIRECTION = struct.Struct("<H8s")  # an item's index, and the unit that its id is a name for


class StoredMetric(NamedTuple):
    position: int
    kind: str
    window: int


async def enrol(link: Link, keys: Keys, period: int, draws: list[Draw]) -> list[Enrolment] | None:
    """None if the arms were drawn for a period that has ended, or must be drawn again."""
    found = await _run(link, "requests", draws, _assign_call(ASSIGN, keys, period), _ENROLMENT)
    dangling = [
        (draw[0], unit)
        for draw, (unit, standing, _, _) in zip(draws, found or [], strict=False)
        if standing == ABSENT and unit != draw[0]
    ]
    for alias, unit in dangling:
        await link.call(
            Call(UNALIAS, hash_keys(keys.unit_hashes, [alias]), [alias, unit]), "requests"
        )
    return None if dangling else found


async def look_up(link: Link, keys: Keys, units: Sequence[bytes]) -> list[Enrolment]:
    """This works on a Redis that refuses writes."""
    call_for, found = _assign_call(LOOK_UP, keys, ANY_PERIOD), []
    for first in range(0, len(units), MAX_BATCH):
        draws = [(unit, NO_ARM, 0) for unit in units[first : first + MAX_BATCH]]
        found += await _run(link, "lookups", draws, call_for, _ENROLMENT) or []
    return found


async def credit(
    link: Link, keys: Keys, revision: int, metric: StoredMetric, rewards: list[Reward]
) -> list[Credit] | None:
    """None if the experiment's config is no longer at `revision`."""
    patterns = keys.unit_hashes + keys.event_hashes if metric.kind == "sum" else keys.unit_hashes
    tables = keys.reward_tables(metric.position)
    settings = metric.position, metric.kind, len(tables), metric.window, keys.lifetime, revision

    def call_for(items: list[Reward]) -> Call:
        hashes = hash_keys(patterns, [item[0] for item in items])
        packed = b"".join(starmap(_REWARD.pack, items))
        return Call(REWARD, [keys.head, keys.plan, *tables, *hashes], [*settings, packed])

    return await _run(link, "requests", rewards, call_for, _CREDIT)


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


def _assign_call(script: Script, keys: Keys, period: int) -> Callable[[list[Draw]], Call]:
    def call_for(draws: list[Draw]) -> Call:
        hashes = hash_keys(keys.unit_hashes, [draw[0] for draw in draws])
        packed = b"".join(starmap(_DRAW.pack, draws))
        return Call(
            script,
            [keys.head, keys.plan, *keys.unit_tables, *hashes],
            [period, len(keys.unit_tables), keys.lifetime, packed],
        )

    return call_for


async def _run(
    link: Link,
    lane: Lane,
    items: list[Any],
    call_for: Callable[[list[Any]], Call],
    answer: struct.Struct,
) -> list[Any] | None:
    """Items whose id is another name for a unit go again, because that unit has another key."""
    reply = await link.call(call_for(items), lane)
    if reply is None:
        return None
    end = len(items) * answer.size
    answers = list(answer.iter_unpack(reply[:end]))
    if redirections := list(_REDIRECTION.iter_unpack(reply[end:])):
        redirected = [  # a redirected draw only looks, or it could store a forgotten digest again
            (unit, NO_ARM, 0) if answer is _ENROLMENT else (unit, *items[index][1:])
            for index, unit in redirections
        ]
        second_answers = await _run(link, lane, redirected, call_for, answer)
        if second_answers is None:
            return None
        for (index, _), second in zip(redirections, second_answers, strict=True):
            answers[index] = second
    return answers
