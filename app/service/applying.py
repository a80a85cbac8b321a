"""Making a config the current one, without losing anything that the store holds."""

import asyncio
import logging
from collections.abc import Mapping

from ..config.changes import changes_to_stored_data, silent_moves
from ..config.fields import Problems
from ..config.loading import LoadedConfig
from ..policies import AnyPolicy, Config
from ..store import layout
from ..store.catalog import read_catalog, write_catalog
from ..store.link import Link, ServerInfo
from ..store.periods import read_head
from .entries import Entry, unit_lifetime

log = logging.getLogger(__name__)


async def apply_config(link: Link, loaded: LoadedConfig[AnyPolicy], server: ServerInfo) -> None:
    """Store all of its changes as one new version, or raise ConfigError and store none."""
    while True:
        catalog = await read_catalog(link)
        stored = {
            name: Entry.model_validate_json(raw) for name, raw in (catalog.entries or {}).items()
        }
        changed = _changed_entries(stored, loaded.config)
        enrolled = await _with_units(
            link, {name: stored[name] for name in changed if name in stored}
        )
        loaded.refuse(
            (("experiments", name, *place), cause)
            for name, entry in changed.items()
            if not entry.archived
            for place, cause in _problems(stored.get(name), entry, name in enrolled, server)
        )
        if catalog.version and not changed:
            return
        version = catalog.version + 1
        revised = {
            name: entry.model_copy(update={"revision": version}).stored_form()
            for name, entry in changed.items()
        }
        if await write_catalog(link, catalog, revised):
            archived = sum(entry.archived for entry in changed.values())
            log.info(
                "Applied %s as version %d: %d experiments added or changed, %d archived",
                *(loaded.source, version, len(changed) - archived, archived),
            )
            return


def _changed_entries(stored: Mapping[str, Entry], config: Config) -> dict[str, Entry]:
    wanted = {name: entry.model_copy(update={"archived": True}) for name, entry in stored.items()}
    for name, definition in config.experiments.items():
        wanted[name] = (stored.get(name) or Entry(definition=definition)).listing(definition)
    return {
        name: entry
        for name, entry in wanted.items()
        if name not in stored or entry.stored_form() != stored[name].stored_form()
    }


async def _with_units(link: Link, entries: Mapping[str, Entry]) -> set[str]:
    heads = await asyncio.gather(*(read_head(link, entry.keys()) for entry in entries.values()))
    return {name for name, head in zip(entries, heads, strict=True) if head.units}


def _problems(old: Entry | None, new: Entry, has_units: bool, server: ServerInfo) -> Problems:
    if old:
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
    if unit_lifetime(new.definition) and server.eviction_policy != "noeviction":
        yield (
            ("unit",),
            f"these units expire, so a full Redis would evict them under {server.eviction_policy}; "
            "set its maxmemory-policy to noeviction",
        )
