"""When a period ends.

Periods last longer as traffic and age grow, so their number grows with the logarithm of both and
they never need merging. Merging counts across different weights would invite Simpson's paradox.
"""

from dataclasses import dataclass

import numpy as np

from .table import DAY, HOUR, Flags, Floats

SHORTEST_PERIOD = 1.0
ENOUGH_NEWS = 20
ENOUGH_GROWTH = 0.02
PERIODS_PER_LIFETIME = 500


@dataclass(frozen=True)
class Growth:
    """A count when the period opened, and now."""

    before: Floats | float
    now: Floats | float

    @property
    def added(self) -> Floats:
        return np.asarray(self.now - self.before)

    @property
    def is_large(self) -> Flags:
        return self.added >= np.maximum(ENOUGH_NEWS, ENOUGH_GROWTH * self.before)


def period_length(
    units: Growth, rewards: Growth, experiment_age: Floats | float, window: float
) -> Floats:
    """The age at which the current period should end, if nothing more happens in it."""
    slow_pace = experiment_age / PERIODS_PER_LIFETIME
    when_busy = np.where(units.added >= ENOUGH_NEWS, np.maximum(HOUR, slow_pace), np.inf)
    when_quiet = np.where(units.added > 0, np.minimum(DAY, np.maximum(window, slow_pace)), np.inf)
    return np.where(
        units.is_large | rewards.is_large, SHORTEST_PERIOD, np.minimum(when_busy, when_quiet)
    )
