"""The stored catalog: an entry for every experiment, under a version. Entries are opaque here."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass

from .errors import StoreUnfitError
from .layout import CATALOG_KEYS, FORMAT, KEPT_RESULTS_KEY
from .link import Argument, Call, Link, Script, mapping_of, seconds_of

READ = Script("read_catalog")
READ_HASH = Script("read_hash")
WRITE = Script("write_catalog")


@dataclass(frozen=True)
class StoredCatalog:
    now: float
    version: int  # 0 in an empty store
    stamp: bytes  # unlike the version, it does not repeat after a restore
    entries: dict[str, bytes] | None  # None if the caller already has them


async def read_catalog(link: Link, known_stamp: bytes | None = None) -> StoredCatalog:
    call = Call(READ, CATALOG_KEYS, [b"unknown" if known_stamp is None else known_stamp])
    time, store_format, stamp, version, *entries = await link.call(call)
    if int(store_format) > FORMAT:
        raise StoreUnfitError(
            f"This Redis holds data in store format {int(store_format)}, "
            f"and this banditd reads up to format {FORMAT}: upgrade banditd."
        )
    return StoredCatalog(
        seconds_of(time), int(version), stamp, mapping_of(entries[0]) if entries else None
    )


async def write_catalog(link: Link, over: StoredCatalog, changed: Mapping[str, bytes]) -> bool:
    """Store the next version. False, with nothing written, if someone else just did."""
    arguments: list[Argument] = [over.stamp, secrets.token_hex(8), FORMAT]
    for name, entry in changed.items():
        arguments += name, entry
    return bool(await link.call(Call(WRITE, CATALOG_KEYS, arguments)))


async def read_kept_results(link: Link) -> list[bytes]:
    """What deleted experiments leave behind, so that cumulative impact does not forget losers."""
    return list(mapping_of(await link.call(Call(READ_HASH, [KEPT_RESULTS_KEY]))).values())
