"""The config document's versions."""

from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256

from ..errors import NotFoundError
from ..redis_client.client import RedisClient
from ..schemas.catalog import Version
from ..store import catalog
from .record import Record


def in_document(records: Mapping[str, Record]) -> dict[str, Record]:
    return {name: r for name, r in records.items() if r.owner == "document" and not r.archived}


def digest_of(definitions: Mapping[str, bytes]) -> bytes:
    """The same for documents that differ only in comments and layout."""
    lines = (b"%s %s" % (name.encode(), each) for name, each in sorted(definitions.items()))
    return sha256(b"\n".join(lines)).digest()[:16]


def new_version(
    number: int,
    now: float,
    source: str,
    changes: list[str],
    text: bytes,
    replacing: Mapping[str, Record] | None,
) -> catalog.DocumentVersion:
    time = datetime.fromtimestamp(now, UTC)
    summary = Version(version=number, time=time, source=source, changes=changes).model_dump_json()
    replaced = b"unknown"
    if replacing is not None:
        replaced = digest_of({name: record.definition_json for name, record in replacing.items()})
    return catalog.DocumentVersion(number, summary.encode(), text, replaced)


async def history(redis: RedisClient) -> list[Version]:
    versions = map(Version.model_validate_json, await catalog.read_history(redis))
    return sorted(versions, key=lambda each: -each.version)


async def time_replaced(redis: RedisClient, digest: bytes) -> float | None:
    """When a document last stopped being the current one; None if it never was."""
    if time := await catalog.read_time_replaced(redis, digest):
        return time
    if await catalog.read_time_replaced(redis, digest_of({})):  # as version 1 notes
        return None
    # After an upgrade or a loss the list has gaps, so any document may have been the last.
    return max((each.time.timestamp() for each in await history(redis)), default=None)


async def text_of(redis: RedisClient, version: int) -> bytes:
    """As it was written."""
    text = await catalog.read_text(redis, version) if version else b"experiments: {}\n"
    if text is None:
        raise NotFoundError(f"That version is not among the last {catalog.VERSIONS_KEPT}.")
    return text
