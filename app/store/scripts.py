"""The scripts in lua/, called with named arguments, and the shapes of their replies."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from ..redis_client.calls import Argument, Call, Lua


class Script(Lua):
    """A file, behind the common.lua of its folder and the files in parts/ that it `uses`.

    It names its first keys in a line `local a, b = unpack(KEYS, 1, 2)`, and likewise its first
    arguments. Callers pass them by those names.
    """

    def __init__(self, path: str, read_only: bool = False, uses: Sequence[str] = ()) -> None:
        """`read_only` makes a copy that even a full Redis runs, as long as it only reads."""
        *folders, name = path.split("/")
        folder = files(__package__).joinpath("lua", *folders)
        shebang, body = (folder / f"{name}.lua").read_text().split("\n", 1)
        shebang = "#!lua flags=no-writes" if read_only else shebang
        shared = [folder / "common.lua", *(folder / "parts" / f"{part}.lua" for part in uses)]
        source = [shebang, *(file.read_text() for file in shared), body]
        super().__init__("\n".join(source).encode())
        self._key_names, self._argument_names = _names(body, "KEYS"), _names(body, "ARGV")

    def __call__(
        self, more_keys: Sequence[bytes] = (), more_arguments: Sequence[Argument] = (), **named: Any
    ) -> Call:
        keys = [*map(named.pop, self._key_names), *more_keys]
        arguments = [*map(named.pop, self._argument_names), *more_arguments]
        assert not named, f"the script takes no {list(named)}"
        return Call(self, keys, arguments)


def _names(body: str, table: str) -> list[str]:
    declared = re.search(rf"^local ([\w,\s]+)=\s+unpack\({table}\b", body, re.MULTILINE)
    return re.findall(r"\w+", declared[1]) if declared else []


def seconds_of(time_reply: Sequence[bytes]) -> float:
    return int(time_reply[0]) + int(time_reply[1]) / 1e6


def mapping_of(hgetall_reply: Sequence[bytes]) -> dict[str, Any]:
    return dict(zip(map(bytes.decode, hgetall_reply[::2]), hgetall_reply[1::2], strict=True))
