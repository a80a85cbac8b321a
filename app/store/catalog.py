"""The stored catalog: a record for every experiment, and the config's versions. All opaque here."""

import json
import secrets
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from ..errors import StoreUnfitError
from ..redis_client.calls import Call
from ..redis_client.client import RedisClient
from ..redis_client.primary import PROBE
from .events import DELIVERY, EVENTS
from .layout import FORMAT
from .scripts import Script, mapping_of, seconds_of

READ = Script("catalog/read")
WRITE = Script("catalog/write")
REMOVE = Script("catalog/remove")
READ_HASH = Script("catalog/read_hash")
REMOVE_FIELD = Script("catalog/remove_field")
NOTE_LOSS = Script("catalog/note_loss")
REPLACED_AT = Script("catalog/replaced_at")

HEADER, RECORDS, CHANGES, HISTORY, TEXTS, REPLACED, DELETING, RESULTS, LOSSES = (
    b"banditd:{catalog}:" + name
    for name in b"header entries changes history texts replaced deleting results losses".split()
)
VERSIONS_KEPT = 100
# In place of an experiment's name, among the losses.
WHOLE_STORE, CATALOG_ONLY = "*", "(catalog)"


class Position(NamedTuple):
    """How far the catalog has come."""

    stamp: bytes  # unlike the numbers, it does not repeat after a restore
    sequence: int  # of all writes; 0 in an empty store
    version: int  # of the config document
    format: int

    def is_behind(self, other: "Position") -> bool:
        """After a loss, an older worker may have put back what it remembers, in its own format."""
        return self.sequence < other.sequence or self.format < other.format


UNKNOWN = Position(b"unknown", 0, 0, 0)


@dataclass(frozen=True)
class Update:
    now: float
    position: Position
    losses: dict[str, str]
    records: dict[str, bytes | None]  # None for one that was removed
    complete: bool  # these are all of the records, and not only those that changed


class DocumentVersion(NamedTuple):
    number: int
    summary: bytes
    text: bytes
    replaced_digest: bytes


async def read_update(redis: RedisClient, since: Position) -> Update:
    call = READ(
        header=HEADER, records=RECORDS, changes=CHANGES, losses=LOSSES, known_stamp=since.stamp
    )
    time, fields, losses, records, complete = await redis.call(call)
    header = mapping_of(fields)
    if (store_format := int(header.get("format", 0))) > FORMAT:
        raise StoreUnfitError(
            f"This Redis holds data in store format {store_format}, "
            f"and this banditd reads up to format {FORMAT}: upgrade banditd."
        )
    version = int(header.get("version", 0))
    sequence = int(header.get("sequence", version))  # format 1 counted only versions
    return Update(
        now=seconds_of(time),
        position=Position(header.get("stamp", b""), sequence, version, store_format),
        losses={name: account.decode() for name, account in mapping_of(losses).items()},
        records=mapping_of(records),
        complete=bool(complete),
    )


async def write_records(
    redis: RedisClient,
    over: Position,
    records: Mapping[str, bytes],
    document: DocumentVersion | None = None,
    events: Sequence[str] = (),
) -> bool:
    """False, with nothing written, if the catalog has moved on from `over`."""
    number, summary, text, replaced_digest = document or ("", b"", b"", b"")
    call = WRITE(
        **_advancing(over),
        history=HISTORY,
        texts=TEXTS,
        replaced=REPLACED,
        events=EVENTS,
        delivery=DELIVERY,
        new_events=json.dumps(events),
        version=number,
        versions_kept=VERSIONS_KEPT,
        summary=summary,
        text=zlib.compress(text, 1),
        replaced_digest=replaced_digest,
        more_arguments=list(chain.from_iterable(records.items())),
    )
    return bool(await redis.call(call, "admin"))


async def remove_record(
    redis: RedisClient, over: Position, name: str, store_id: str, kept_results: bytes
) -> bool:
    """False, with nothing written, if the catalog has moved on from `over`."""
    call = REMOVE(
        **_advancing(over),
        losses=LOSSES,
        deleting=DELETING,
        results=RESULTS,
        name=name,
        store_id=store_id,
        kept_results=kept_results,
    )
    return bool(await redis.call(call, "admin"))


async def read_history(redis: RedisClient) -> list[bytes]:
    return await _values(redis, HISTORY)


async def read_text(redis: RedisClient, version: int) -> bytes | None:
    text = await redis.call(READ_HASH(hash=TEXTS, field=version))
    return text and zlib.decompress(text)


async def read_time_replaced(redis: RedisClient, digest: bytes) -> float | None:
    time = await redis.call(REPLACED_AT(replaced=REPLACED, digest=digest))
    return time and float(time)


async def read_unfinished_deletions(redis: RedisClient) -> list[bytes]:
    return await _values(redis, DELETING)


async def finish_deletion(redis: RedisClient, store_id: str) -> None:
    await redis.call(REMOVE_FIELD(hash=DELETING, field=store_id))


async def read_kept_results(redis: RedisClient) -> list[bytes]:
    """What deleted experiments leave behind, so that cumulative impact does not forget losers."""
    return await _values(redis, RESULTS)


def noting_loss(name: str, account: str) -> Call:
    return NOTE_LOSS(losses=LOSSES, name=name, account=account)


async def clear_losses(redis: RedisClient, name: str | None) -> None:
    await redis.call(REMOVE_FIELD(hash=LOSSES, field=name or ""), "admin")


async def require_writable(redis: RedisClient) -> None:
    await redis.call(Call(PROBE, [HEADER]), "admin")


async def _values(redis: RedisClient, key: bytes) -> list[bytes]:
    return list(mapping_of(await redis.call(READ_HASH(hash=key, field=""))).values())


def _advancing(over: Position) -> dict[str, Any]:
    return {
        "header": HEADER,
        "records": RECORDS,
        "changes": CHANGES,
        "read_stamp": over.stamp,
        "stamp": secrets.token_hex(8),
        "format": FORMAT,
        "sequence": over.sequence + 1,
    }
