"""Noticing that some arms convert faster than others.

Young periods then flatter the fast arms, and only mature ones can be trusted. The test compares
each arm's delays with the others' in the same period, where all have had equally long.
"""

import numpy as np

from .table import Flags, Floats, PeriodTable, per_arm, per_period, ratio

Z_SQUARED = 16  # four standard deviations, because it is tested at every period


def delay_score(delay: Floats, window: float) -> Floats:
    """What a conversion adds to the table's `delays`, as in the store's reward script."""
    return np.log1p(24 * delay / window)


def speeds_differ(table: PeriodTable) -> Flags:
    conversions = per_period(table.conversions)
    mean = ratio(per_period(table.delays), conversions)
    spread = per_period(table.squared_delays) - conversions * mean**2
    variance = spread / np.maximum(conversions - 1, 1)
    excess = per_arm(table.delays) - per_arm(table.conversions, mean)
    noise = per_arm(table.conversions, variance) - per_arm(
        table.conversions**2, ratio(variance, conversions)
    )
    return np.asarray(((noise > 1) & (excess**2 > Z_SQUARED * noise)).any(axis=-1))


def trusted(table: PeriodTable, tripped: Flags | bool) -> PeriodTable:
    """What to learn from. Once the guard has tripped, it stays tripped."""
    if not np.any(tripped):
        return table
    return table.keeping(table.mature | ~np.asarray(tripped)[..., None])
