"""A confidence sequence for the ratio of two arms' mean rewards.

It is a Mantel-Haenszel ratio over periods with a normal-mixture boundary, so it holds at all looks
together, under moving weights and drift. The guarantee is asymptotic, and for one pair at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .table import Flags, Floats, Indexes, Measure, PeriodTable, per_period, ratio

ALPHA = 0.05
TIGHTEST_AT = 50  # the information near which the boundary is tuned


@dataclass(frozen=True)
class Ratios:
    """One arm's mean over another's. With no evidence: NaN, between 0 and infinity."""

    estimate: Floats
    low: Floats
    high: Floats
    information: Floats  # about 1 / the variance of the ratio's logarithm

    def surely_better(self, measure: Measure, margin: float = 0.0) -> Flags:
        """Whether the first arm is better than the second, or worse by less than `margin`."""
        return self.low > 1 - margin if measure.higher_is_better else self.high < 1 + margin

    def surely_worse(self, measure: Measure, margin: float = 0.0) -> Flags:
        """Whether the first arm is worse than the second by more than `margin`."""
        return self.high < 1 - margin if measure.higher_is_better else self.low > 1 + margin

    def least_gain(self, measure: Measure) -> Floats:
        """By how much the first arm is better at the least; negative if it may be worse."""
        return self.low - 1 if measure.higher_is_better else 1 - self.high

    def most_gain(self, measure: Measure) -> Floats:
        return self.high - 1 if measure.higher_is_better else 1 - self.low

    @property
    def inverse(self) -> "Ratios":
        estimate, low, high = ratio(1, [self.estimate, self.high, self.low], otherwise=np.inf)
        return Ratios(estimate, low, high, self.information)


def pair_sums(table: PeriodTable) -> Floats:
    """What `pairwise_ratios` needs, shaped (power, count, ..., a, b). Adds up over periods."""
    counts = table.units, table.totals, table.squares
    columns = [  # one at a time, because periods x arms x arms can be large
        _balanced_sums(_balance(table.weights, table.weights[..., other, None]), counts)
        for other in range(table.weights.shape[-1])
    ]
    return np.stack(columns, axis=-1)


def pairwise_ratios(sums: Floats, measure: Measure) -> Ratios:
    """Arm a over arm b, shaped (..., a, b)."""
    return _ratios(sums, sums.mT, measure, ALPHA)


def ratios_over(arm: int, sums: Floats, measure: Measure, alpha: float) -> Ratios:
    """Each arm over `arm`: one column of `pairwise_ratios`, at another level."""
    return _ratios(sums[..., arm], sums[..., arm, :], measure, alpha)


def ratios_of(arm: Indexes, table: PeriodTable, alpha: Floats | float = ALPHA) -> Ratios:
    """`arm` over each arm: one row of `pairwise_ratios`, at a fraction of the cost."""
    return ratios_from(sums_of(arm, table), table.measure, alpha)


def ratios_from(sums: Floats, measure: Measure, alpha: Floats | float = ALPHA) -> Ratios:
    """From `sums_of`."""
    return _ratios(sums[0], sums[1], measure, alpha)


def sums_of(arm: Indexes, table: PeriodTable) -> Floats:
    """What `ratios_of` needs, shaped (side, power, count, ..., arm). Adds up over periods."""
    counts = table.units, table.totals, table.squares
    only = np.eye(table.weights.shape[-1])[arm]
    own_weight, *own_counts = (
        per_period(each, only)[..., None] for each in (table.weights, *counts)
    )
    ours = _balanced_sums(_balance(own_weight, table.weights), own_counts)
    theirs = _balanced_sums(_balance(table.weights, own_weight), counts)
    return np.array([ours, theirs])


def squared_reach(information: Floats, alpha: Floats | float) -> Floats:
    """How far the interval reaches to each side, in standard deviations, squared."""
    mixing = 1 + ratio(TIGHTEST_AT, information)
    return np.asarray(mixing * (np.log1p(information / TIGHTEST_AT) - 2 * np.log(alpha)))


def _balance(own_weight: Floats, other_weight: Floats) -> Floats:
    """Scales an arm's counts so that it and the other arm see the same mix of periods."""
    return other_weight / (np.where(own_weight > 0, own_weight, np.inf) + other_weight)


def _balanced_sums(balance: Floats, counts: Sequence[Floats]) -> Floats:
    return np.array(
        [[np.vecdot(power.mT, count.mT) for count in counts] for power in (balance, balance**2)]
    )


class _Side:
    """One arm of a pair. With g its balance, the sums are of g and of g² times each count."""

    def __init__(self, sums: Floats) -> None:
        (self.units, self._totals, self._squares), (self._units2, self._totals2, self._squares2) = (
            sums
        )
        self.mean = ratio(self._totals, self.units)

    def variance_if_equal(self, other_mean: Floats) -> Floats:
        return np.asarray(
            self._squares - self._squares2 - other_mean * (self._totals - self._totals2)
        )

    def own_variance(self) -> Floats:
        return np.asarray(
            self._squares2 - self.mean * (2 * self._totals2 - self.mean * self._units2)
        )

    def least_variance(self) -> Floats:
        """As if one unit had had no reward: a few equal values prove nothing."""
        return ratio(self._squares2 * self._units2, self.units**2)


def _ratios(
    our_sums: Floats, their_sums: Floats, measure: Measure, alpha: Floats | float
) -> Ratios:
    a, b = _Side(our_sums), _Side(their_sums)
    variance = np.maximum(
        a.variance_if_equal(b.mean) + b.variance_if_equal(a.mean),
        a.least_variance() + b.least_variance(),
    )
    if not measure.binary:  # one arm's spread may be much wider than the other's
        variance = np.maximum(variance, a.own_variance() + b.own_variance())
    known = (variance > 0) & (a.units > 0) & (b.units > 0)
    variance = np.where(known, variance, 0)

    ours, theirs = a.mean * (a.units + b.units) / 2, b.mean * (a.units + b.units) / 2
    information = ratio(((ours + theirs) / 2) ** 2, variance)
    boundary = variance * squared_reach(information, alpha)
    product = ours * theirs
    reach = 2 * product + boundary + np.sqrt(boundary * (4 * product + boundary))
    return Ratios(
        estimate=np.where(known, ratio(ours, theirs, otherwise=np.inf), np.nan),
        low=np.where(known, ratio(2 * ours**2, reach), 0),
        high=np.where(known, ratio(reach, 2 * theirs**2, otherwise=np.inf), np.inf),
        information=information,
    )
