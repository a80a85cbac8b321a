"""Enrolling units, and looking them up."""

import struct
from collections.abc import Sequence
from functools import partial
from typing import Final

from ..redis_client.calls import Call
from ..redis_client.client import RedisClient
from .batches import send, send_once
from .layout import KEY_SIZE, NO_ARM, Keys, hash_key, hash_keys
from .progress import Progress
from .scripts import Script

ASSIGN = Script("assign", uses=["batch"])
LOOK_UP = Script("assign", read_only=True, uses=["batch"])
UNALIAS = Script("unalias")

ANY_PERIOD: Final = -1
ABSENT, NEW, RETURNING, KEPT_OUT = range(4)

# There is one of each of these for every request, so they are plain bytes and tuples.
# A draw: the unit, its arm if it is new (NO_ARM only looks it up), and its segment bits.
pack_draw = struct.Struct("<8sHH").pack
Enrolment = tuple[bytes, int, int, float]  # the unit that was meant, its state, arm, probability
_ENROLMENT = struct.Struct("<8sBHd")


async def enrol(
    redis: RedisClient, keys: Keys, progress: Progress, period: int, draws: Sequence[bytes]
) -> list[Enrolment] | None:
    """None if the arms were drawn for a period that has ended."""
    call = _call(ASSIGN, keys, period, draws)
    if (sent := await send_once(redis, progress, call, len(draws), _ENROLMENT)) is None:
        return None
    enrolments, aliases = sent
    if not aliases:
        return enrolments
    named = await look_up(redis, keys, list(aliases.values()))
    for (index, unit), found in zip(aliases.items(), named, strict=True):
        enrolments[index] = found
        if found[1] == ABSENT:
            alias, choice = draws[index][:KEY_SIZE], draws[index][KEY_SIZE:]
            draw = await _key_to_enrol(redis, keys, alias, unit) + choice
            if (again := await enrol(redis, keys, progress, period, [draw])) is None:
                return None
            (enrolments[index],) = again
    return enrolments


async def look_up(redis: RedisClient, keys: Keys, units: Sequence[bytes]) -> list[Enrolment]:
    """This works on a Redis that refuses writes."""
    draws = [pack_draw(unit, NO_ARM, 0) for unit in units]
    call_for = partial(_call, LOOK_UP, keys, ANY_PERIOD)
    return await send(redis, None, call_for, draws, _ENROLMENT, len(keys.unit_hashes)) or []


async def _key_to_enrol(redis: RedisClient, keys: Keys, alias: bytes, unit: bytes) -> bytes:
    aliases, claims = hash_key(keys.lasting_units, alias), hash_key(keys.claims, unit)
    call = UNALIAS(aliases=aliases, claims=claims, alias=alias, unit=unit)
    return bytes(await redis.call(call, "requests"))


def _call(script: Script, keys: Keys, period: int, draws: Sequence[bytes]) -> Call:
    return script(
        keys.unit_tables + hash_keys(keys.unit_hashes, draws),
        header=keys.header,
        cell_weights=keys.cell_weights,
        period=period,
        table_count=len(keys.unit_tables),
        lifetime=keys.lifetime,
        draws=b"".join(draws),
    )
