"""The config document: many experiments, changed together as one version."""

import asyncio
import logging
from collections.abc import Mapping

from ..config.errors import Location, printable
from ..config.loading import LoadedConfig, parse_config
from ..config.model import MAX_EXPERIMENTS
from ..config.neighbours import Neighbours
from ..errors import VersionMismatchError
from ..log_events import about
from ..policies import AnyPolicy, Config
from ..schemas.catalog import Applied
from ..store.catalog import write_records
from .catalog import Catalog
from .changes import Change
from .record import Record, as_json
from .versions import digest_of, in_document, new_version, time_replaced

log = logging.getLogger(__name__)


class ConfigDocument:
    """A valid config. It is slow to make, so do that off the event loop."""

    def __init__(self, loaded: LoadedConfig[AnyPolicy]) -> None:
        self.loaded, self.experiments = loaded, loaded.config.experiments
        self.definitions = {name: as_json(each) for name, each in self.experiments.items()}

    def changes_to(self, catalog: Catalog) -> dict[str, Change]:
        """What it leaves out is archived, unless that belongs to the API."""
        current = in_document(catalog.records)
        changes = {
            name: Change(record, record.changed(archived=True))
            for name, record in current.items()
            if name not in self.experiments
        }
        for name, definition in self.experiments.items():
            same = name in current and current[name].definition_json == self.definitions[name]
            if not same and name not in catalog.unreadable:
                changes[name] = Change.to(definition, name, catalog.records.get(name), "document")
        return dict(sorted(changes.items()))

    async def time_replaced(self, catalog: Catalog) -> float | None:
        """When it last stopped being the current document, by Redis's clock."""
        readable = {k: v for k, v in self.definitions.items() if k not in catalog.unreadable}
        return await time_replaced(catalog.redis, digest_of(readable))


async def parse_document(content: bytes, source: str) -> ConfigDocument:
    return await asyncio.to_thread(lambda: ConfigDocument(parse_config(content, source, Config)))


async def apply_document(
    catalog: Catalog,
    document: ConfigDocument,
    dry_run: bool = False,
    over: int | None = None,
    going_back: bool = False,
) -> Applied:
    """Store all of its changes as one version, or raise and store none.

    With `over`, only if that is still the current version. An earlier version that is applied
    again cannot be edited, so `going_back` lets it move the control or the primary metric.
    """
    source, content = document.loaded.source, document.loaded.content

    async def attempt() -> Applied | None:
        position, replacing = catalog.position, in_document(catalog.records)
        changes, version = document.changes_to(catalog), position.version
        if over not in (None, version):
            raise VersionMismatchError(
                f"The config is at version {version}, not {over}: someone has changed it, so "
                "look at its history first."
            )
        for name, change in changes.items():
            changes[name] = await change.knowing_its_units(catalog.redis)
        _check(catalog, document, changes, going_back)
        lines = await asyncio.to_thread(_describe, changes)
        skipped = sorted(catalog.unreadable & document.experiments.keys())
        lines += (f"{name}: left alone, because it needs a newer banditd" for name in skipped)
        if dry_run or (version and not changes):
            return Applied(version=version, applied=False, changes=lines)
        stored = new_version(version + 1, catalog.now(), source, lines, content, replacing)
        records = await asyncio.to_thread(_stored_forms, changes)
        if not await write_records(catalog.redis, position, records, stored):
            return None
        message = "Applied %s as version %d, with %d changes"
        log.info(
            message, printable(source), stored.number, len(lines), extra=about("config_applied")
        )
        return Applied(version=stored.number, applied=True, changes=lines)

    return await catalog.change(attempt)


def _check(
    catalog: Catalog, document: ConfigDocument, changes: Mapping[str, Change], going_back: bool
) -> None:
    problems: list[tuple[Location, str]] = []
    added = sum(change.added_active for change in changes.values())
    if added > 0 and len(catalog.active) + added > MAX_EXPERIMENTS:
        cause = f"with those of the API, these are more than the limit of {MAX_EXPERIMENTS:,}"
        problems.append((("experiments",), cause))
    others = _left_to_the_api(catalog.records, document)
    for name, change in changes.items():
        if claims := change.new.claims:
            found = [*others.clashes(name, claims)]
            found += change.problems(catalog.redis.eviction_policy, may_move_control=going_back)
            problems += [(("experiments", name, *place), cause) for place, cause in found]
    document.loaded.refuse(iter(problems))


def _left_to_the_api(records: Mapping[str, Record], document: ConfigDocument) -> Neighbours:
    others = Neighbours()
    for name, record in records.items():
        if record.owner == "api" and record.claims and name not in document.experiments:
            others.add(name, record.claims)
    return others


def _describe(changes: Mapping[str, Change]) -> list[str]:
    return [f"{name}: {line}" for name, change in changes.items() for line in change.describe()]


def _stored_forms(changes: Mapping[str, Change]) -> dict[str, bytes]:
    return {name: change.new.stored_form() for name, change in changes.items()}
