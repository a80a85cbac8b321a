"""The private Redis's append-only files: mending a torn end, and noticing that some is missing."""

import logging
import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from ..errors import StoreUnfitError
from ..log_events import about

log = logging.getLogger(__name__)


class AppendOnlyFiles:
    def __init__(self, data_folder: Path) -> None:
        self._folder = data_folder / "appendonlydir"
        self._witness = data_folder / "append-only-size"
        self._noted = ""

    def note_size(self) -> None:
        """Redis syncs a write before it answers, so the newest file never rightly gets shorter."""
        with suppress(OSError):
            if (newest := self._newest()) and (note := _describe(newest)) != self._noted:
                draft = self._witness.with_suffix(".draft")
                draft.write_text(note)
                draft.replace(self._witness)
                self._noted = note

    def missing_bytes(self) -> int:
        """Against the last size that was noted. A rewrite since then has begun another file."""
        with suppress(OSError, ValueError):
            name, size = self._witness.read_text().split()
            newest = self._newest()
            if newest is None or _number(newest.name) < _number(name):
                return int(size)
            if newest.name == name:
                return max(0, int(size) - newest.stat().st_size)
        return 0

    def ends_in_zeros(self) -> bool:
        """As it can when a power cut comes between a file's growing and its being written."""
        with suppress(OSError):
            if newest := self._newest():
                with newest.open("rb") as file:
                    file.seek(-1, os.SEEK_END)
                    return file.read() == b"\0"
        return False

    def mend(self, server_program: Path) -> bool:
        """Cut a torn end back to the last whole transaction. False if there was none to cut.

        Redis would cut it while loading, but only to the last whole command. That can leave a
        MULTI open, and the next restart then drops everything that was written after it.
        """
        if (newest := self._newest()) is None:
            return False
        size, copy = newest.stat().st_size, self._folder.with_name(f"torn-{time.time():.0f}.aof")
        try:
            shutil.copyfile(newest, copy)
        except OSError as error:
            raise StoreUnfitError(f"Cannot copy {newest} before mending it: {error}") from None
        subprocess.run(  # the server's program is also this one, when called by its name
            ["redis-check-aof", "--fix", newest],
            executable=server_program,
            input=b"y\n",
            capture_output=True,
            check=False,
        )
        if not (cut := size - newest.stat().st_size):
            copy.unlink()
            return False
        message = "%s ended inside a write; cut %d bytes off it, and kept a copy in %s"
        log.warning(message, newest, cut, copy, extra=about("redis_file_mended"))
        return True

    def _newest(self) -> Path | None:
        return max(self._folder.glob("*.incr.aof"), key=lambda p: _number(p.name), default=None)


def _describe(file: Path) -> str:
    return f"{file.name} {file.stat().st_size}"


def _number(name: str) -> int:
    """In appendonly.aof.7.incr.aof, it is 7."""
    return int(name.split(".")[-3])
