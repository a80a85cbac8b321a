"""Taking units that never saw their arm out of the tables."""

import struct
from collections.abc import Sequence
from itertools import chain

from ..redis_client.calls import Call
from ..redis_client.client import RedisClient
from .batches import send
from .layout import Keys, hash_keys
from .progress import Progress
from .scripts import Script

WITHDRAW = Script("withdraw", uses=["batch", "sums", "cells"])

# A withdrawal: the unit, and a time. If it entered before that, it stays.
pack_withdrawal = struct.Struct("<8sd").pack
_IS_OUT = struct.Struct("<?")


async def withdraw(
    redis: RedisClient,
    keys: Keys,
    progress: Progress,
    revision: int,
    server_only: Sequence[bool],
    withdrawals: Sequence[bytes],
) -> list[bool] | None:
    """Whether each is out. `server_only` is by metric. None if the config is not at `revision`."""
    tables = [*chain(keys.unit_tables, *map(keys.reward_tables, range(len(server_only))))]
    prefixes = keys.unit_hashes + keys.event_hashes

    def call_for(some: Sequence[bytes]) -> Call:
        return WITHDRAW(
            tables + hash_keys(prefixes, some),
            header=keys.header,
            cell_weights=keys.cell_weights,
            revision=revision,
            table_count=len(keys.unit_tables),
            metric_count=len(server_only),
            server_only_bits=sum(only << metric for metric, only in enumerate(server_only)),
            lifetime=keys.lifetime,
            withdrawals=b"".join(some),
        )

    answers = await send(redis, progress, call_for, withdrawals, _IS_OUT, len(prefixes))
    return answers and [is_out for (is_out,) in answers]
