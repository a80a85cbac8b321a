"""The stored catalog: an entry for every experiment, and the config's versions. All opaque here."""

import secrets
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import StoreUnfitError
from ..redis_client.client import PROBE, RedisClient
from ..redis_client.scripts import Argument, Call, Script, mapping_of, seconds_of
from .layout import FORMAT

READ = Script("read_catalog")
READ_HASH = Script("read_hash")
WRITE = Script("write_catalog")
REMOVE_ENTRY = Script("remove_entry")
REMOVE_FIELD = Script("remove_field")

HEADER, ENTRIES, HISTORY, TEXTS, DELETING, RESULTS = (
    b"banditd:{catalog}:" + name
    for name in (b"header", b"entries", b"history", b"texts", b"deleting", b"results")
)
VERSIONS_KEPT = 100


@dataclass(frozen=True)
class StoredCatalog:
    now: float
    version: int  # 0 in an empty store
    stamp: bytes  # unlike the version, it does not repeat after a restore
    records: dict[str, bytes] | None  # None if the caller already has them


async def read_catalog(redis: RedisClient, known_stamp: bytes | None = None) -> StoredCatalog:
    call = Call(READ, [HEADER, ENTRIES], [b"unknown" if known_stamp is None else known_stamp])
    time, store_format, stamp, version, *records = await redis.call(call)
    if int(store_format) > FORMAT:
        raise StoreUnfitError(
            f"This Redis holds data in store format {int(store_format)}, "
            f"and this banditd reads up to format {FORMAT}: upgrade banditd."
        )
    return StoredCatalog(
        seconds_of(time), int(version), stamp, mapping_of(records[0]) if records else None
    )


async def write_catalog(
    redis: RedisClient,
    over: StoredCatalog,
    version: int,
    changed: Mapping[str, bytes],
    record: bytes,
    text: bytes,
) -> bool:
    """False, with nothing written, if the catalog has changed since `over` was read."""
    arguments: list[Argument] = [over.stamp, _new_stamp(), FORMAT, version, version - VERSIONS_KEPT]
    arguments += record, zlib.compress(text, 1)
    for name, record in changed.items():
        arguments += name, record
    return bool(
        await redis.call(Call(WRITE, [HEADER, ENTRIES, HISTORY, TEXTS], arguments), "admin")
    )


async def read_history(redis: RedisClient) -> list[bytes]:
    return await _values(redis, HISTORY)


async def read_text(redis: RedisClient, version: int) -> bytes | None:
    text = await redis.call(Call(READ_HASH, [TEXTS], [str(version)]))
    return text and zlib.decompress(text)


async def remove_record(
    redis: RedisClient, name: str, record: bytes, store_id: str, results: bytes
) -> bool:
    """False, with nothing written, if the stored entry is no longer `entry`."""
    keys, arguments = (
        [HEADER, ENTRIES, DELETING, RESULTS],
        (name, record, _new_stamp(), store_id, results),
    )
    return bool(await redis.call(Call(REMOVE_ENTRY, keys, arguments), "admin"))


async def read_unfinished_deletions(redis: RedisClient) -> list[bytes]:
    return await _values(redis, DELETING)


async def finish_deletion(redis: RedisClient, store_id: str) -> None:
    await redis.call(Call(REMOVE_FIELD, [DELETING], [store_id]))


async def read_kept_results(redis: RedisClient) -> list[bytes]:
    """What deleted experiments leave behind, so that cumulative impact does not forget losers."""
    return await _values(redis, RESULTS)


async def require_writable(redis: RedisClient) -> None:
    await redis.call(Call(PROBE, [HEADER]), "admin")


async def _values(redis: RedisClient, key: bytes) -> list[bytes]:
    return list(mapping_of(await redis.call(Call(READ_HASH, [key]))).values())


def _new_stamp() -> str:
    return secrets.token_hex(8)
