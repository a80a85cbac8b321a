"""Erasing one unit, or a whole experiment."""

from itertools import chain, islice

from ..redis_client.batching import MAX_BATCH
from ..redis_client.calls import Call
from ..redis_client.client import RedisClient
from .layout import UNIT_HASHES, Keys, hash_keys
from .scripts import Script
from .units import look_up

FORGET = Script("forget")
UNLINK = Script("unlink")


async def forget_unit(redis: RedisClient, keys: Keys, unit: bytes) -> bool:
    """Also the unit that it is another name for, which goes first, so that a retry finds it."""
    ((real_unit, *_),) = await look_up(redis, keys, [unit])
    patterns = [*chain.from_iterable(zip(keys.unit_hashes, keys.event_hashes, strict=True))]
    erased = [
        await redis.call(Call(FORGET, hash_keys(patterns, [each]), [each]), "admin")
        for each in dict.fromkeys([real_unit, unit])
    ]
    return any(erased)


async def erase_experiment(redis: RedisClient, keys: Keys, metric_count: int) -> None:
    """A slice at a time, so that Redis keeps serving. The head goes first, which stops writers."""
    tables = chain(keys.unit_tables, *map(keys.reward_tables, range(metric_count)))
    patterns = keys.unit_hashes + keys.event_hashes
    hashes = (pattern % number for pattern in patterns for number in range(UNIT_HASHES))
    remaining = chain([keys.header, keys.periods, keys.cell_weights], tables, hashes)
    while some := list(islice(remaining, MAX_BATCH)):
        await redis.call(Call(UNLINK, some))
