"""Calls to Lua scripts, which are all that is sent to Redis."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

Argument = bytes | str | int | float


class Lua:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.sha = hashlib.sha1(source, usedforsecurity=False).hexdigest()


class Call(NamedTuple):
    script: Lua
    keys: Sequence[bytes]
    arguments: Sequence[Argument] = ()
