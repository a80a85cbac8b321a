"""The period table: all that policies and reports know about an experiment."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Indexes: TypeAlias = NDArray[np.intp]

HOUR = 3_600.0
DAY = 24 * HOUR


@dataclass(frozen=True)
class Measure:
    """What statistics must know about a metric."""

    binary: bool = True
    higher_is_better: bool = True
    largest_reward: float = 1.0

    @property
    def sign(self) -> float:
        """Multiplies a mean into a score for which more is better."""
        return 1.0 if self.higher_is_better else -1.0


@dataclass(frozen=True)
class PeriodTable:
    """One metric's counts, shaped (..., period, arm). A period has one vector of weights.

    A reward is credited to the period in which its unit was enrolled. Times are in seconds.
    """

    now: float
    starts: Floats  # (..., period)
    weights: Floats
    units: Floats
    conversions: Floats  # units with a reward above 0
    totals: Floats  # sum of rewards
    squares: Floats  # sum over units of their total, squared
    measure: Measure = Measure()

    @property
    def ends(self) -> Floats:
        ends = np.roll(self.starts, -1, axis=-1)
        ends[..., -1:] = self.now
        return ends

    @property
    def ages(self) -> Floats:
        return np.maximum(self.now - self.ends, 0)

    def mature(self, window: float) -> Flags:
        """Periods in which every unit's window has closed."""
        return self.ages >= window

    @property
    def weights_moved(self) -> Flags:
        """Whether any two units were enrolled under different weights."""
        used = self.units.sum(axis=-1, keepdims=True) > 0
        highest = self.weights.max(axis=-2, where=used, initial=0)
        lowest = self.weights.min(axis=-2, where=used, initial=1)
        return np.asarray((highest - lowest > 1e-12).any(axis=-1))

    @property
    def typical_reward(self) -> Floats:
        """The size-weighted mean reward, 1 for conversions. Keeps formulas free of currency."""
        return ratio(grand_total(self.squares), grand_total(self.totals), otherwise=1)

    @property
    def pooled_mean(self) -> Floats:
        """The mean reward over all arms, kept above 0 by half a reward."""
        padded = grand_total(self.totals) + self.typical_reward / 2
        return padded / np.maximum(grand_total(self.units), 1)

    @property
    def dispersion(self) -> Floats:
        """A unit's variance over its mean, floored so that equal values do not look certain."""
        mean = ratio(grand_total(self.totals), grand_total(self.units))
        return np.maximum(self.typical_reward - mean, 0.05 * self.typical_reward)


def per_arm(cells: Floats) -> Floats:
    return np.asarray(cells.sum(axis=-2))


def grand_total(cells: Floats) -> Floats:
    """The sum over periods and arms, shaped (..., 1) to broadcast against arms."""
    return np.asarray(per_arm(cells).sum(axis=-1, keepdims=True))


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = 0) -> Floats:
    """top / bottom, and `otherwise` where bottom is 0."""
    result = np.full(np.broadcast(top, bottom).shape, float(otherwise))
    np.divide(top, bottom, out=result, where=np.not_equal(bottom, 0))
    return result


def shares(amounts: Floats | Flags) -> Floats:
    """Scale the last axis to add up to 1; all zeros stay zeros."""
    return ratio(amounts, amounts.sum(axis=-1, keepdims=True))
