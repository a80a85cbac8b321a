"""Making a config the current one without losing anything stored, and the versions so far."""

import asyncio
import logging
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from pydantic import BaseModel, Field

from ..config.changes import changes_to_stored_data, silent_moves
from ..config.diff import describe_changes
from ..config.errors import printable
from ..config.fields import Problems
from ..config.loading import LoadedConfig, parse_config
from ..errors import NotFoundError, VersionMismatchError
from ..log_events import about
from ..policies import AnyPolicy, Config
from ..redis_client.client import RedisClient
from ..schemas.examples import example
from ..store import catalog, layout
from ..store.periods import read_header
from .record import Record, unit_lifetime

log = logging.getLogger(__name__)


@example(
    version=2, time="2027-01-02T09:30:00Z", source="banditd.yaml", changes=["banner: archived"]
)
class Version(BaseModel):
    version: int
    time: datetime
    source: str
    changes: list[str]


@example(version=2, applied=True, changes=["checkout-button: arms.blue: added"])
class Applied(BaseModel):
    version: int = Field(description="The config's version now.")
    applied: bool = Field(description="False for a dry run, and if nothing would change.")
    changes: list[str]


class Configurer:
    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis
        self.eviction_policy = "noeviction"

    async def parse(self, content: bytes, source: str) -> LoadedConfig[AnyPolicy]:
        return await asyncio.to_thread(parse_config, content, source, Config)

    async def apply(
        self,
        loaded: LoadedConfig[AnyPolicy],
        dry_run: bool = False,
        over: int | None = None,
        going_back: bool = False,
    ) -> Applied:
        """Store all of its changes as one version, or raise and store none.

        With `over`, only if that is still the current version. An earlier version that is
        applied again cannot be edited, so `going_back` lets it move the control or the primary.
        """
        while True:
            current = await catalog.read_catalog(self._redis)
            if over not in (None, current.version):
                raise VersionMismatchError(
                    f"The config is at version {current.version}, not {over}: someone has changed "
                    "it, so look at its history first."
                )
            stored, changed = await asyncio.to_thread(
                _compare, current.records or {}, loaded.config
            )
            await self._check(loaded, stored, changed, going_back)
            changes = list(_describe(stored, changed))
            if dry_run or (current.version and not changed):
                return Applied(version=current.version, applied=False, changes=changes)
            if await self._write(current, loaded, changed, changes):
                return Applied(version=current.version + 1, applied=True, changes=changes)

    async def history(self) -> list[Version]:
        versions = map(Version.model_validate_json, await catalog.read_history(self._redis))
        return sorted(versions, key=lambda each: -each.version)

    async def text(self, version: int | None) -> tuple[int, bytes]:
        """A version as it was written; by default the current one."""
        if version is None:
            version = (await catalog.read_catalog(self._redis)).version
            if version == 0:
                return 0, b"experiments: {}\n"
        text = await catalog.read_text(self._redis, version)
        if text is None:
            raise NotFoundError(f"That version is not among the last {catalog.VERSIONS_KEPT}.")
        return version, text

    async def _check(
        self,
        loaded: LoadedConfig[AnyPolicy],
        stored: Mapping[str, Record],
        changed: Mapping[str, Record],
        going_back: bool,
    ) -> None:
        listed = {name: record for name, record in changed.items() if not record.archived}
        known = [name for name in listed if name in stored]
        headers = await asyncio.gather(
            *(read_header(self._redis, stored[name].keys()) for name in known)
        )
        with_units = {
            name for name, header in zip(known, headers, strict=True) if any(header.units)
        }
        loaded.refuse(
            (("experiments", name, *place), cause)
            for name, record in listed.items()
            for place, cause in _problems(
                stored.get(name), record, name in with_units, going_back, self.eviction_policy
            )
        )

    async def _write(
        self,
        current: catalog.StoredCatalog,
        loaded: LoadedConfig[AnyPolicy],
        changed: Mapping[str, Record],
        changes: list[str],
    ) -> bool:
        version, time = current.version + 1, datetime.fromtimestamp(current.now, UTC)
        record = Version(version=version, time=time, source=loaded.source, changes=changes)
        records = {
            name: record.model_copy(update={"revision": version}).stored_form()
            for name, record in changed.items()
        }
        written = await catalog.write_catalog(
            self._redis,
            current,
            version,
            records,
            record.model_dump_json().encode(),
            loaded.content,
        )
        if written:
            log.info(
                "Applied %s as version %d, with %d changes",
                printable(loaded.source),
                version,
                len(changes),
                extra=about("config_applied"),
            )
        return written


def _compare(
    raw: Mapping[str, bytes], config: Config
) -> tuple[dict[str, Record], dict[str, Record]]:
    """The stored entries, and those that the config would change or add."""
    stored = {name: Record.model_validate_json(each) for name, each in raw.items()}
    wanted = {name: record.model_copy(update={"archived": True}) for name, record in stored.items()}
    for name, definition in config.experiments.items():
        wanted[name] = (stored.get(name) or Record(definition=definition)).listing(definition)
    return stored, {
        name: record
        for name, record in sorted(wanted.items())
        if name not in stored or record.stored_form() != stored[name].stored_form()
    }


def _describe(stored: Mapping[str, Record], changed: Mapping[str, Record]) -> Iterator[str]:
    for name, new in changed.items():
        old = stored.get(name)
        if old is None:
            yield f"{name}: added, with arms {', '.join(new.arms)}"
        elif new.archived:
            yield f"{name}: archived"
        else:
            changes = ["restored"] if old.archived else []
            changes += describe_changes(old.definition, new.definition)
            yield from (f"{name}: {change}" for change in changes or ["keys reordered"])


def _problems(
    old: Record | None, new: Record, has_units: bool, going_back: bool, eviction_policy: str
) -> Problems:
    if old and not going_back:
        yield from silent_moves(old.definition, new.definition)
    if old and has_units:
        yield from changes_to_stored_data(old.definition, new.definition, old.metrics)
    for key, ever_listed, limit in (
        ("arms", new.arms, layout.MAX_STORED_ARMS),
        ("metrics", new.metrics, layout.MAX_STORED_METRICS),
        ("segments", new.segments, layout.MAX_STORED_SEGMENTS),
    ):
        if len(ever_listed) > limit:
            yield (
                (key,),
                f"would pass the limit of {limit} in an experiment's life; start a new one",
            )
    if unit_lifetime(new.definition) and eviction_policy != "noeviction":
        yield (
            ("unit",),
            f"these units expire, so a full Redis would evict them under {eviction_policy}; "
            "set its maxmemory-policy to noeviction",
        )
