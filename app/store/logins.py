"""Making an account and its anonymous id one unit."""

import struct
from collections.abc import Sequence
from itertools import chain

from ..redis_client.calls import Call
from ..redis_client.client import RedisClient
from .batches import send
from .layout import Keys, hash_key, hash_keys
from .progress import Progress
from .scripts import Script

LOG_IN = Script("log_in", uses=["batch"])
BAR = Script("bar")

APART = 0  # the account has no unit, and the anonymous id is another account's
UNKNOWN = 1  # neither id has a unit
LINKED = 2  # the account names the anonymous id's unit
OWN = 3  # the account has some other unit
KEPT_OUT = 4

# The account's unit as far as it is known, the account, its anonymous id, whether it is entering.
_LOGIN = struct.Struct("<8s8s8s?")
_OUTCOME = struct.Struct("<B")
_KEYS_EACH = 5


async def log_in(
    redis: RedisClient, keys: Keys, progress: Progress, logins: Sequence[tuple[bytes, bytes, bool]]
) -> list[int]:
    """Each is an account, its anonymous id, and whether the account is about to be enrolled."""
    units, claims = keys.lasting_units, keys.claims

    def call_for(some: Sequence[bytes]) -> Call:
        own, accounts, anonymous, _ = zip(*map(_LOGIN.unpack, some), strict=True)
        pairs = [*chain.from_iterable(zip(anonymous, own, strict=True))]
        hashes = hash_keys([units], accounts) + hash_keys([units, claims], pairs)
        return LOG_IN(
            hashes, header=keys.header, cell_weights=keys.cell_weights, logins=b"".join(some)
        )

    items = [_LOGIN.pack(login[0], *login) for login in logins]
    outcomes = await send(redis, progress, call_for, items, _OUTCOME, _KEYS_EACH)
    return [outcome for (outcome,) in outcomes or []]


async def bar(redis: RedisClient, keys: Keys, unit: bytes) -> None:
    """Keep a user out of an experiment, unless they are in it already."""
    call = BAR(header=keys.header, units=hash_key(keys.lasting_units, unit), unit=unit)
    await redis.call(call, "requests")
