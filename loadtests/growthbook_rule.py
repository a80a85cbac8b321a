"""A re-implementation of GrowthBook's default bandit rule, as its source had it in August 2026."""

from collections.abc import Sequence

import numpy as np

from banditd.simulation.runs import Rule
from banditd.simulation.scenario import Scenario
from banditd.stats.posteriors import IndependentNormals
from banditd.stats.table import DAY, Flags, Floats, PeriodTable, ratio, shares

LEAST_WEIGHT = 0.01
LEAST_USERS = 100


class GrowthBookRule(Rule):
    """Daily Thompson sampling on means that weight each day by its share of all users.

    The first day is even, as is the day on which an arm is added. Pending users count as failures.
    """

    _weights: Floats | None = None
    _live_arms = 0

    def breaks(self, scenario: Scenario) -> Sequence[float]:
        return [*super().breaks(scenario), *np.arange(DAY, scenario.seconds, DAY)]

    def weights(self, table: PeriodTable, live: Flags, stopped: Flags) -> Floats:
        if self._weights is None or live.sum() != self._live_arms:
            self._weights = np.tile(shares(live), (len(table.units), 1))
            self._live_arms = live.sum()
        elif table.now % DAY == 0:
            ready = (table.units.sum(axis=-2)[:, live] >= LEAST_USERS).all(axis=-1)
            learned = LEAST_WEIGHT + (1 - LEAST_WEIGHT * live.sum()) * _chances(table, live)
            self._weights[np.ix_(ready, live)] = learned[ready]
        return self._weights


def _chances(table: PeriodTable, live: Flags) -> Floats:
    first_periods = np.flatnonzero(table.starts % DAY == 0)
    units, totals, squares = (
        np.add.reduceat(cells[..., live], first_periods, axis=-2)
        for cells in (table.units, table.totals, table.squares)
    )
    means = ratio(totals, units)
    variances = ratio(squares - units * means**2, np.maximum(units - 1, 0))
    day_shares = shares((units.sum(axis=-1, keepdims=True) * (units > 0)).mT).mT
    mean = (day_shares * means).sum(axis=-2)
    variance = (day_shares**2 * ratio(variances, units)).sum(axis=-2)
    return IndependentNormals(mean, np.sqrt(np.maximum(variance, 1e-18))).probability_best()
