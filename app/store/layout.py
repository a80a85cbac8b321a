"""Key names and binary formats. lua/common.lua has the same formats.

A table is one string of fixed-size cells, a cell for each arm of each period. A script updates a
cell in place, and reading a year of periods is one copy.
"""

from collections.abc import Sequence

import numpy as np

FORMAT = 2

UNIT_HASHES = 1 << 15
HASH_NAMES = [b"%x" % number for number in range(UNIT_HASHES)]  # after a prefix; quicker than %
KEY_SIZE = 8  # of a unit's key, and so of an alias
BARRED = b"withdraw"  # never a unit's key; an alias to it keeps an id out
NO_ARM = 0xFFFF

PERIOD = np.dtype([("start", "<f8"), ("first_cell", "<u4"), ("revision", "<u4"), ("diverted", "?")])
WEIGHTS = np.dtype([("weight", "<f8"), ("arm", "<u2"), ("metrics", "<u2"), ("listed", "?")])
UNITS = np.dtype(">i8")  # as BITFIELD writes it
REWARD_COUNTS = "conversions", "totals", "squares", "delays", "squared_delays"
REWARDS = np.dtype([(name, "<f8") for name in REWARD_COUNTS])
# The time of enrolment is in hundredths of a second, least significant byte first.
UNIT = np.dtype([("cell", "<u4"), ("time", "V5"), ("segments", "<u2"), ("converted", "<u2")])
WEIGHTS_FIELD = "plan"  # of the header: the current period's cells of WEIGHTS

# Indexes are never reused, so these count retired ones too.
MAX_STORED_ARMS = 250
MAX_STORED_METRICS = 16
MAX_STORED_SEGMENTS = 16


class Keys:
    """One experiment's keys. They share a hash tag, so that a script may use them together.

    Table 0 counts all units, and table n the units of the experiment's nth segment. Each set of
    hashes is given by the prefix of its keys.
    """

    def __init__(self, store_id: str, segment_count: int, lifetime: int) -> None:
        self._prefix = prefix = b"banditd:{%s}:" % store_id.encode()
        self.header = prefix + b"head"
        self.periods = prefix + b"periods"
        self.cell_weights = prefix + b"plan"
        self.unit_tables = [prefix + b"units:%d" % table for table in range(1 + segment_count)]
        self.lifetime = lifetime  # of a unit, in seconds; 0 keeps it
        sets = (b"0", b"1") if lifetime else (b"",)
        self.unit_hashes = [prefix + b"u" + each + b":" for each in sets]
        self.event_hashes = [prefix + b"e" + each + b":" for each in sets]
        self.lasting_units = prefix + b"u:"  # users', the only units that log in
        self.claims = prefix + b"c:"
        self.cluster_events = [prefix + b"s0:", prefix + b"s1:"]

    @property
    def all_hashes(self) -> list[bytes]:
        """Logins and bars can be stored before any unit is, while `unit` may still change."""
        expiring = [self.lasting_units, *self.cluster_events] if self.lifetime else []
        return [*self.unit_hashes, *self.event_hashes, self.claims, *expiring]

    def reward_tables(self, metric: int) -> list[bytes]:
        return [self._prefix + b"rewards:%d:%d" % (metric, n) for n in range(len(self.unit_tables))]


def hash_key(prefix: bytes, unit: bytes) -> bytes:
    return hash_keys([prefix], [unit])[0]


def hash_keys(prefixes: list[bytes], units: Sequence[bytes]) -> list[bytes]:
    """The keys of each unit's hashes, picked by its first 15 bits. More bytes may follow a unit.

    Redis packs a hash of up to 512 fields into one allocation, so 32,768 hashes keep up to
    14 million units at a fifth of the memory that a key each would take.
    """
    keys = [b""] * (len(units) * len(prefixes))
    for place, prefix in enumerate(prefixes):
        keys[place :: len(prefixes)] = [
            prefix + HASH_NAMES[unit[0] * 128 + unit[1] // 2] for unit in units
        ]
    return keys
