"""Lua scripts, calls to them, and the shapes of their replies."""

import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

Argument = bytes | str | int | float


class Script:
    def __init__(self, name: str, read_only: bool = False) -> None:
        """`read_only` makes a copy that even a full Redis runs, as long as it only reads."""
        folder = files("banditd.store") / "lua"
        shebang, body = (folder / f"{name}.lua").read_bytes().split(b"\n", 1)
        shebang = b"#!lua flags=no-writes" if read_only else shebang
        self.source = b"\n".join([shebang, (folder / "common.lua").read_bytes(), body])
        self.sha = hashlib.sha1(self.source, usedforsecurity=False).hexdigest()


class Call(NamedTuple):
    script: Script
    keys: Sequence[bytes]
    arguments: Sequence[Argument] = ()


def seconds_of(time_reply: Sequence[bytes]) -> float:
    return int(time_reply[0]) + int(time_reply[1]) / 1e6


def mapping_of(hgetall_reply: Sequence[bytes]) -> dict[str, bytes]:
    return dict(zip(map(bytes.decode, hgetall_reply[::2]), hgetall_reply[1::2], strict=True))
