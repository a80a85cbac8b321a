"""Following the config file, however it is saved, without acting on half of it.

The file is polled through its path, which treats writing in place, renaming and swapping a symlink
alike, and works on mounts that send no events.
"""

import asyncio
import fcntl
import logging
import re
import signal
import time
from pathlib import Path

from ..config.errors import ConfigError, Problem
from ..config.loading import load_config
from ..log_events import about
from ..policies import Config
from .catalog import Catalog
from .document import ConfigDocument, apply_document
from .versions import in_document, text_of

log = logging.getLogger(__name__)

SETTLE_SECONDS = 0.75

Fingerprint = tuple[int, ...]


class ConfigFile:
    def __init__(self, path: Path, catalog: Catalog) -> None:
        self._path, self._catalog = path, catalog
        self.error: str | None = None  # why the file is not what is being served
        self._handled: Fingerprint | None = None
        self._seen: Fingerprint | None = None
        self._seen_at = 0.0
        self._document: ConfigDocument | None = None  # as it was handled, if it was valid
        self._compared_version = 0

    def load(self) -> ConfigDocument:
        return ConfigDocument(load_config(self._path, Config))

    async def apply_at_start(self) -> None:
        """An empty store has nothing to protect, and nothing to fall back on."""
        if not self._catalog.position.version:
            await self._apply(self._fingerprint())
            return
        await asyncio.sleep(SETTLE_SECONDS - max(self._age(), 0))
        if not (_is_open_for_writing(self._path) or 0 <= self._age() < SETTLE_SECONDS / 2):
            await self._try_to_apply(self._fingerprint())

    async def apply_if_changed(self) -> None:
        fingerprint, error = self._fingerprint(), self.error
        if fingerprint != self._seen:
            self._seen, self._seen_at = fingerprint, time.monotonic()
        settled = time.monotonic() - self._seen_at >= SETTLE_SECONDS
        if fingerprint == self._handled:
            self._notice_replacement()
        elif settled and not _is_open_for_writing(self._path):
            await self._try_to_apply(fingerprint)
        if self.error != error:
            self.log_error()

    def log_error(self) -> None:
        if self.error:
            message = "The config file is not being served:\n%s"
            log.error(message, self.error, extra=about("config_refused"))

    async def _try_to_apply(self, fingerprint: Fingerprint) -> None:
        try:
            await self._apply(fingerprint)
        except ConfigError as error:
            self._handled, self._document, self.error = fingerprint, None, str(error)

    async def _apply(self, fingerprint: Fingerprint) -> None:
        document = await asyncio.to_thread(self.load)
        if self._fingerprint() != fingerprint:
            return
        await self._refuse_if_cut_off(document)
        if self._handled is not None or not await self._was_replaced_since_saved(document):
            await apply_document(self._catalog, document)
            await self._catalog.refresh()
        self._handled, self._document, self._compared_version = fingerprint, document, -1
        self._notice_replacement()

    async def _refuse_if_cut_off(self, document: ConfigDocument) -> None:
        """So that a full disk archives nothing. No edit both splits a line and drops the rest."""
        content, catalog = document.loaded.content, self._catalog
        if content.endswith(b"\n") or in_document(catalog.records).keys() <= set(
            document.experiments
        ):
            return
        whole = await text_of(catalog.redis, catalog.position.version)
        if whole.startswith(content) and not re.match(rb"\s*(#|$)", whole[len(content) :], re.M):
            cause = "is the current version cut off in the middle of a line, as by a failed save"
            raise ConfigError(str(self._path), [Problem(cause)])

    async def _was_replaced_since_saved(self, document: ConfigDocument) -> bool:
        """A worker that starts beside an old file must not undo what has happened since."""
        replaced_at = await document.time_replaced(self._catalog)
        return replaced_at is not None and self._catalog.now() - replaced_at < self._age()

    def _notice_replacement(self) -> None:
        version = self._catalog.position.version
        if self._document and version != self._compared_version:
            self._compared_version, self.error = version, None
            if self._document.changes_to(self._catalog):
                self.error = (
                    f"{self._path}: version {version} has replaced this config; "
                    "to go back to it, save the file again"
                )

    def _fingerprint(self) -> Fingerprint:
        try:
            status, link = self._path.stat(), self._path.lstat()
        except OSError:
            return (0,)
        changed_at_ns = max(status.st_ctime_ns, link.st_ctime_ns)
        return changed_at_ns, status.st_mtime_ns, status.st_ino, status.st_size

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
