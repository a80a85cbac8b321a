"""Creating and changing one experiment, which then belongs to the API and not to the document."""

import asyncio
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from ..config.errors import as_cause
from ..config.fields import Name
from ..config.loading import Loaded, parse_experiment
from ..config.model import MAX_EXPERIMENTS
from ..errors import ConflictError, InvalidError, VersionMismatchError, quoted
from ..log_events import about
from ..policies import Experiment
from ..store.catalog import write_records
from .catalog import Catalog
from .changes import Change
from .record import Record

log = logging.getLogger(__name__)

NAME = TypeAdapter(Name)

# Whether the caller wants the change made to this record, or to none.
Condition = Callable[[Record | None], bool]


@dataclass(frozen=True)
class Edit:
    record: Record
    created: bool
    changes: list[str]


def require_api_owned(record: Record) -> None:
    if record.owner != "api":
        raise ConflictError(f"'{record.name}' belongs to the config document; go through that.")


def require_condition(record: Record | None, condition: Condition) -> None:
    if not condition(record):
        raise VersionMismatchError("The experiment is not as the request expects; GET it again.")


async def put_experiment(catalog: Catalog, name: str, body: bytes, condition: Condition) -> Edit:
    try:
        NAME.validate_python(name)
    except ValidationError as invalid:
        cause = as_cause(invalid.errors()[0]["msg"])
        raise InvalidError(f"{quoted(name)} cannot be used: {cause}.") from None
    loaded = await _parse(body, name)

    async def attempt() -> Edit | None:
        known = name in catalog.records or name in catalog.unreadable
        old = catalog.find(name) if known else None
        _require_editable(old, condition)
        return await _store(catalog, Change.to(loaded.config, name, old, "api"), loaded)

    return await catalog.change(attempt)


async def patch_experiment(catalog: Catalog, name: str, body: bytes, condition: Condition) -> Edit:
    """A JSON merge patch (RFC 7396)."""
    try:
        patch = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise InvalidError(f"The patch is not valid JSON: {error}.") from None
    if not isinstance(patch, dict):
        raise InvalidError('The patch must be a JSON object, such as {"winner": "b"}.')

    async def attempt() -> Edit | None:
        old = catalog.find(name)
        _require_editable(old, condition)
        loaded = await _parse(_patched(old, patch), name)
        untouched = {key: value for key, value in old.unknown.items() if key not in patch}
        return await _store(catalog, Change.to(loaded.config, name, old, "api", untouched), loaded)

    return await catalog.change(attempt)


async def _parse(body: bytes, name: str) -> Loaded[Experiment]:
    return await asyncio.to_thread(parse_experiment, body, name, Experiment)


def _require_editable(record: Record | None, condition: Condition) -> None:
    if record:
        require_api_owned(record)
    require_condition(record, condition)


async def _store(catalog: Catalog, change: Change, loaded: Loaded[Experiment]) -> Edit | None:
    """None if the catalog has moved on since the change was worked out."""
    old, new, position = change.old, change.new, catalog.position
    if catalog.records.get(new.name) is not old:
        return None
    if old and (old.definition_json, old.unknown) == (new.definition_json, new.unknown):
        return Edit(old, created=False, changes=[])
    if change.added_active > 0 and len(catalog.active) >= MAX_EXPERIMENTS:
        raise ConflictError(
            f"There are {MAX_EXPERIMENTS:,} active experiments, the limit; archive some."
        )
    clashes = [*catalog.neighbours.clashes(new.name, new.claims)] if new.claims else []
    change = await change.knowing_its_units(catalog.redis)
    loaded.refuse(iter([*clashes, *change.problems(catalog.redis.eviction_policy)]))
    if not await write_records(catalog.redis, position, {new.name: change.new.stored_form()}):
        return None
    changes = change.describe()
    log.info("%s: %s", new.name, "; ".join(changes), extra=about("experiment_saved", new.name))
    return Edit(change.new, created=old is None, changes=changes)


def _patched(record: Record, patch: dict[str, Any]) -> bytes:
    current, policy = from_json(record.definition_json), patch.get("policy")
    if isinstance(policy, dict) and policy.get("name") not in (None, current["policy"]["name"]):
        del current["policy"]  # its parameters mean nothing to another policy
    return json.dumps(_merged(current, patch)).encode()


def _merged(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value)
    return merged
