"""Following the config file, however it is saved, without acting on half of it.

The file is polled through its path, which treats writing in place, renaming and swapping a symlink
alike, and works on mounts that send no events.
"""

import asyncio
import fcntl
import logging
import signal
import time
from pathlib import Path

from ..config.errors import ConfigError, Problem
from ..config.loading import LoadedConfig, load_config
from ..log_events import about
from ..policies import AnyPolicy, Config
from .document import Configurer

log = logging.getLogger(__name__)

SETTLE_SECONDS = 0.75

Fingerprint = tuple[int, ...]


class ConfigFile:
    def __init__(self, path: Path, configurer: Configurer) -> None:
        self.path, self._configurer = path, configurer
        self.error: ConfigError | None = None
        self._handled: Fingerprint | None = None
        self._seen: Fingerprint | None = None
        self._seen_at = 0.0
        self._last_good: bytes | None = None

    def load(self) -> LoadedConfig[AnyPolicy]:
        return load_config(self.path, Config)

    async def apply_now(self, store_is_empty: bool) -> None:
        """At start. An empty store has nothing to protect, and nothing to fall back on."""
        if not store_is_empty:
            _, self._last_good = await self._configurer.text(None)
            await asyncio.sleep(SETTLE_SECONDS - max(self._age(), 0))
            if _is_open_for_writing(self.path) or 0 <= self._age() < SETTLE_SECONDS / 2:
                return
        await self._apply(self._fingerprint())
        if self.error and store_is_empty:
            raise self.error

    async def apply_if_changed(self) -> None:
        fingerprint = self._fingerprint()
        if fingerprint != self._seen:
            self._seen, self._seen_at = fingerprint, time.monotonic()
        settled = time.monotonic() - self._seen_at >= SETTLE_SECONDS
        if fingerprint != self._handled and settled and not _is_open_for_writing(self.path):
            await self._apply(fingerprint)
            self.log_error()

    def log_error(self) -> None:
        if self.error:
            log.error(
                "Serving the last good config instead of this one:\n%s",
                self.error,
                extra=about("config_refused"),
            )

    async def _apply(self, fingerprint: Fingerprint) -> None:
        try:
            loaded = await asyncio.to_thread(self.load)
            if self._fingerprint() != fingerprint:
                return
            if await self._looks_cut_off(loaded):
                cause = "stops in the middle of an experiment of the last version, as if cut off"
                raise ConfigError(loaded.source, [Problem(f"{cause}; if not, add a comment")])
            await self._configurer.apply(loaded)
            self._last_good, self.error = loaded.content, None
        except ConfigError as error:
            self.error = error
        self._handled = fingerprint

    async def _looks_cut_off(self, new: LoadedConfig[AnyPolicy]) -> bool:
        """Removing whole lines at the end is an ordinary edit, unless it does two things."""
        if not self._last_good or not self._last_good[:-1].startswith(new.content):
            return False
        old = await self._configurer.parse(self._last_good, "the last version")
        kept, before = new.config.experiments, old.config.experiments
        changes_one = any(each != before.get(name) for name, each in kept.items())
        return changes_one and (len(kept) < len(before) or not new.content.endswith(b"\n"))

    def _fingerprint(self) -> Fingerprint:
        try:
            status = self.path.stat()
        except OSError:
            return (0,)
        return status.st_ctime_ns, status.st_mtime_ns, status.st_ino, status.st_size

    def _age(self) -> float:
        changed_at_ns, *_ = self._fingerprint()
        return time.time() - changed_at_ns / 1e9


def _is_open_for_writing(path: Path) -> bool:
    """Linux grants a file's owner a read lease only while nobody has it open for writing."""
    if not hasattr(fcntl, "F_SETLEASE"):
        return False
    try:
        with path.open("rb") as file:  # closing it ends the lease
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # harmless, should a writer come now
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
