"""Figures and names as they stand in a sentence."""

import math
from collections.abc import Sequence

from ..stats.table import DAY, HOUR

MOST_NAMES = 3


def listing(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def arm_names(names: Sequence[str]) -> str:
    return f"{len(names)} arms" if len(names) > MOST_NAMES else listing(names)


def percent(share: float) -> str:
    """A configured share, as it would be typed."""
    return f"{100 * share:.10g}%"


def at_least(share: float) -> str:
    """Rounded down, so that it stays true."""
    digits = max(0, -math.floor(math.log10(100 * share)))
    return f"at least {math.floor(share * 10 ** (digits + 2)) / 10**digits:.{digits}f}%"


def rough_count(count: float) -> str:
    return f"{float(f'{math.ceil(count):.2g}'):,.0f}"


def rough_time(seconds: float) -> str:
    for unit, size in (("days", DAY), ("hours", HOUR), ("minutes", 60), ("seconds", 1)):
        if seconds >= 1.5 * size:
            return f"{rough_count(round(seconds / size))} {unit}"
    return "a second"
