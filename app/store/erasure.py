"""Erasing one unit, or a whole experiment, a slice at a time so that Redis keeps serving."""

from itertools import chain, islice

from ..redis_client.batching import MAX_BATCH
from ..redis_client.client import RedisClient
from .layout import HASH_NAMES, Keys, hash_key
from .scripts import Script

FORGET = Script("forget")
READ_LOGIN = Script("read_login")
FORGET_LOGIN = Script("forget_login")
UNLINK = Script("unlink")

FIELDS_AT_ONCE = 500


async def forget_unit(redis: RedisClient, keys: Keys, unit: bytes) -> bool:
    """With the other id of its login. What leads to a unit goes after it, so a retry finds it."""
    claims = hash_key(keys.claims, unit)
    login = READ_LOGIN(units=hash_key(keys.lasting_units, unit), claims=claims, unit=unit)
    named, alias = await redis.call(login, "admin")
    if named:
        await forget_unit(redis, keys, named)
    found = [
        await _erase_record_and_events(redis, hash_key(units, unit), hash_key(events, unit), unit)
        for units, events in zip(keys.unit_hashes, keys.event_hashes, strict=True)
    ]
    alias = alias or unit
    aliases = hash_key(keys.lasting_units, alias)
    await redis.call(FORGET_LOGIN(claims=claims, aliases=aliases, unit=unit, alias=alias), "admin")
    return bool(named) or any(found)


async def _erase_record_and_events(
    redis: RedisClient, units: bytes, events: bytes, unit: bytes
) -> bool:
    found, cursor = False, b"0"
    while True:
        call = FORGET(
            units=units, events=events, unit=unit, cursor=cursor, slice_size=FIELDS_AT_ONCE
        )
        had_record, cursor = await redis.call(call, "admin")
        found |= bool(had_record)
        if cursor == b"0":
            return found


async def erase_experiment(redis: RedisClient, keys: Keys, metric_count: int) -> None:
    """The header goes first, which stops writers."""
    tables = chain(keys.unit_tables, *map(keys.reward_tables, range(metric_count)))
    hashes = (prefix + name for prefix in keys.all_hashes for name in HASH_NAMES)
    remaining = chain([keys.header, keys.periods, keys.cell_weights], tables, hashes)
    while some := list(islice(remaining, MAX_BATCH)):
        await redis.call(UNLINK(some))
