"""From an id to a digest, and from separate bytes of that to an arm, a traffic slot and a key."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import accumulate

ARM_BYTES = slice(0, 8)
TRAFFIC_BYTES = slice(8, 16)
STORAGE_BYTES = slice(16, 24)


def seeded(experiment: str, seed: str | None) -> str:
    """What stands for an experiment in its digests."""
    return experiment if seed is None else f"{experiment}:{seed}"


@lru_cache(maxsize=1024)
def digester(experiment: str) -> Callable[[str], bytes]:
    """From an id to SHA-256 of `experiment:id`. Copying a hash is quicker than starting one."""
    start = sha256(f"{experiment}:".encode())

    def digest(unit_id: str) -> bytes:
        whole = start.copy()
        whole.update(unit_id.encode())
        return whole.digest()

    return digest


def digest_of(experiment: str, unit_id: str) -> bytes:
    return digester(experiment)(unit_id)


def unit_key(experiment: str, unit_id: str) -> bytes:
    return digest_of(experiment, unit_id)[STORAGE_BYTES]


def with_arm_of(other: bytes, digest: bytes) -> bytes:
    """The digest, changed to draw the same arm as the other."""
    return other[ARM_BYTES] + digest[ARM_BYTES.stop :]


def traffic_position(digest: bytes) -> float:
    return _fraction(digest[TRAFFIC_BYTES])


def layer_position(layer: str, unit_id: str) -> float:
    """The same in all of a layer's experiments. No experiment's name has a slash."""
    return _fraction(digest_of(f"layer/{layer}", unit_id)[:8])


def event_digest(event_id: str) -> bytes:
    return sha256(event_id.encode()).digest()[:8]


def _fraction(eight_bytes: bytes) -> float:
    """In [0, 1): only the 53 bits that a float holds, or the highest would round to 1."""
    return (int.from_bytes(eight_bytes) >> 11) / 2**53


class Split:
    """Arms laid over [0, 2^64) by their weights.

    They lie in the order of their names, so that neither the order in the config nor the history
    of a store changes which arm a unit draws.
    """

    def __init__(self, names: Sequence[str], weights: Sequence[float]) -> None:
        self._arms = sorted((i for i, w in enumerate(weights) if w > 0), key=names.__getitem__)
        edges = accumulate(weights[arm] for arm in self._arms[:-1])
        self._edges = [min(int(edge * 2**64), 2**64 - 1).to_bytes(8) for edge in edges]

    def arm_for(self, digest: bytes) -> int:
        return self._arms[bisect_right(self._edges, digest)]  # bytes sort as big-endian numbers
