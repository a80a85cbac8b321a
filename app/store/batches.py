"""Calling the scripts that take a batch of items. lua/parts/batch.lua makes their replies."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

from ..redis_client.calls import Call
from ..redis_client.client import RedisClient
from .layout import KEY_SIZE
from .progress import Progress

# Some hosts allow a call 3,999 arguments, and an experiment's own tables take up to 289.
MOST_ITEM_KEYS = 3_600

_WRITES = struct.Struct("<dd")
_REDIRECTION = struct.Struct("<H8s")

Redirections = dict[int, bytes]  # by an item's index, the unit that its id is an alias for


async def send_once(
    redis: RedisClient, progress: Progress | None, call: Call, count: int, answer: struct.Struct
) -> tuple[list[Any], Redirections] | None:
    """A call without `progress` only reads. None if the caller's period or config is outdated."""
    expected = progress.acknowledged if progress else 0
    reply = await redis.call(call, "requests" if progress else "lookups")
    if reply is None:
        return None
    if progress:
        found, left = _WRITES.unpack_from(reply)
        progress.note(expected, int(found), int(left))
    end = _WRITES.size + count * answer.size
    redirections = dict(_REDIRECTION.iter_unpack(reply[end:])) if len(reply) > end else {}
    return list(answer.iter_unpack(reply[_WRITES.size : end])), redirections


async def send(
    redis: RedisClient,
    progress: Progress | None,
    call_for: Callable[[Sequence[bytes]], Call],
    items: Sequence[bytes],
    answer: struct.Struct,
    keys_each: int,
) -> list[Any] | None:
    """Any number of items. One whose id is an alias goes again, for the unit that it names."""
    answers: list[Any] = []
    at_once = MOST_ITEM_KEYS // keys_each
    for first in range(0, len(items), at_once):
        some = items[first : first + at_once]
        if (sent := await send_once(redis, progress, call_for(some), len(some), answer)) is None:
            return None
        answers += sent[0]
        if redirections := sent[1]:
            moved = [unit + some[index][KEY_SIZE:] for index, unit in redirections.items()]
            if (again := await send(redis, progress, call_for, moved, answer, keys_each)) is None:
                return None
            for index, second in zip(redirections, again, strict=True):
                answers[first + index] = second
    return answers
