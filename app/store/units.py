"""The request path: enrolling units, looking them up, and crediting their rewards."""

import asyncio
import struct
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Final, NamedTuple

from ..redis_client.batching import MAX_BATCH
from ..redis_client.calls import Call
from ..redis_client.client import Lane, RedisClient
from .layout import Keys, hash_keys
from .scripts import Script

ASSIGN = Script("assign")
LOOK_UP = Script("assign", read_only=True)
REWARD = Script("reward")
ALIAS = Script("alias")
UNALIAS = Script("unalias")

NO_ARM: Final = 0xFFFF
ANY_PERIOD: Final = -1

ABSENT, NEW, RETURNING = range(3)
RECORDED, DUPLICATE, LATE, UNASSIGNED = range(4)

# There is one of each of these for every request, so they are plain bytes and tuples.
# A draw: the unit, its arm if it is new (NO_ARM only looks it up), and its segment bits.
pack_draw = struct.Struct("<8sHH").pack
# A reward: the unit, the event, the value, and whether it named the experiment.
pack_reward = struct.Struct("<8s8sd?").pack
Enrolment = tuple[bytes, int, int, float]  # the unit that was meant, standing, arm, probability
Credit = tuple[int, int]  # outcome, and the unit's arm or NO_ARM
Login = tuple[bytes, bytes]  # a user, and their earlier, anonymous id

_UNIT_SIZE = 8
_ENROLMENT = struct.Struct("<8sBHd")
_CREDIT = struct.Struct("<BH")
_REDIRECTION = struct.Struct("<H8s")  # an item's index, and the unit that its id is a name for

_Aliased = list[tuple[bytes, bytes]]  # draws or rewards, each with the unit that it should go to


class StoredMetric(NamedTuple):
    position: int
    kind: str
    most: float  # that one reward counts
    window: int


async def enrol(
    redis: RedisClient, keys: Keys, period: int, draws: list[bytes]
) -> list[Enrolment] | None:
    """None if the arms were drawn for a period that has ended."""

    async def through_aliases(aliased: _Aliased) -> list[Enrolment] | None:
        found = await look_up(redis, keys, [unit for _, unit in aliased])
        for index, (draw, unit) in enumerate(aliased):
            if found[index][1] == ABSENT:  # forgotten, so its digest must not be stored again
                hashes = hash_keys(keys.unit_hashes, [draw])
                await redis.call(Call(UNALIAS, hashes, [draw[:_UNIT_SIZE], unit]), "requests")
                if (own := await enrol(redis, keys, period, [draw])) is None:
                    return None
                (found[index],) = own
        return found

    call = _assign_call(ASSIGN, keys, period, draws)
    return await _run(redis, "requests", call, draws, _ENROLMENT, through_aliases)


async def look_up(
    redis: RedisClient, keys: Keys, units: Sequence[bytes], follow_aliases: bool = True
) -> list[Enrolment]:
    """This works on a Redis that refuses writes."""

    async def through_aliases(aliased: _Aliased) -> list[Enrolment]:
        if follow_aliases:
            return await look_up(redis, keys, [unit for _, unit in aliased])
        return [(unit, RETURNING, NO_ARM, 0) for _, unit in aliased]

    found = []
    for first in range(0, len(units), MAX_BATCH):
        draws = [pack_draw(unit, NO_ARM, 0) for unit in units[first : first + MAX_BATCH]]
        call = _assign_call(LOOK_UP, keys, ANY_PERIOD, draws)
        found += await _run(redis, "lookups", call, draws, _ENROLMENT, through_aliases) or []
    return found


async def credit(
    redis: RedisClient, keys: Keys, revision: int, metric: StoredMetric, rewards: Sequence[bytes]
) -> list[Credit] | None:
    """None if the experiment's config is no longer at `revision`."""

    def through_aliases(aliased: _Aliased) -> Awaitable[list[Credit] | None]:
        redirected = [unit + reward[_UNIT_SIZE:] for reward, unit in aliased]
        return credit(redis, keys, revision, metric, redirected)

    patterns = keys.unit_hashes + keys.event_hashes if metric.kind == "sum" else keys.unit_hashes
    tables = keys.reward_tables(metric.position)
    settings = *metric, len(tables), keys.lifetime, revision
    hashes = hash_keys(patterns, rewards)
    call = Call(
        REWARD, [keys.header, keys.cell_weights, *tables, *hashes], [*settings, b"".join(rewards)]
    )
    return await _run(redis, "requests", call, rewards, _CREDIT, through_aliases)


async def link_logins(redis: RedisClient, keys: Keys, logins: Sequence[Login]) -> None:
    """Where only the earlier id is enrolled, both now name its unit."""
    # Browsers go on sending the earlier id, so most users have a record already.
    own = await look_up(redis, keys, [user for user, _ in logins], follow_aliases=False)
    unknown = [login for login, found in zip(logins, own, strict=True) if found[1] == ABSENT]
    earlier = await look_up(redis, keys, [previous for _, previous in unknown])
    await asyncio.gather(
        *(
            redis.call(Call(ALIAS, hash_keys(keys.unit_hashes, [user]), [user, unit]), "requests")
            for (user, _), (unit, status, *_) in zip(unknown, earlier, strict=True)
            if status == RETURNING
        )
    )


def _assign_call(script: Script, keys: Keys, period: int, draws: list[bytes]) -> Call:
    return Call(
        script,
        [keys.header, keys.cell_weights, *keys.unit_tables, *hash_keys(keys.unit_hashes, draws)],
        [period, len(keys.unit_tables), keys.lifetime, b"".join(draws)],
    )


async def _run(
    redis: RedisClient,
    lane: Lane,
    call: Call,
    items: Sequence[bytes],
    answer: struct.Struct,
    through_aliases: Callable[[_Aliased], Awaitable[list[Any] | None]],
) -> list[Any] | None:
    """Items whose id is another name for a unit go again, because that unit has another key."""
    reply = await redis.call(call, lane)
    if reply is None:
        return None
    end = len(items) * answer.size
    answers = list(answer.iter_unpack(reply[:end]))
    if len(reply) > end:
        aliases = dict(_REDIRECTION.iter_unpack(reply[end:]))
        again = await through_aliases([(items[index], unit) for index, unit in aliases.items()])
        if again is None:
            return None
        for index, second in zip(aliases, again, strict=True):
            answers[index] = second
    return answers
