"""The period table: all that policies and reports know about an experiment."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Indexes: TypeAlias = NDArray[np.intp]
Runs: TypeAlias = Flags | tuple[int, ...]  # picks from the leading axes of a batch

HOUR = 3_600.0
DAY = 24 * HOUR

COUNTS = "units", "conversions", "totals", "squares", "delays", "squared_delays"


@dataclass(frozen=True)
class Measure:
    """What statistics must know about a metric."""

    window: float
    binary: bool = True
    higher_is_better: bool = True
    largest_reward: float = 1.0
    grace: float = 0.0  # how long after its window a reward may still be delivered

    @property
    def sign(self) -> float:
        """Multiplies a mean into a score for which more is better."""
        return 1.0 if self.higher_is_better else -1.0


@dataclass(frozen=True)
class PeriodTable:
    """One metric's counts, shaped (..., period, arm). A period has one vector of weights.

    A reward is credited to the period in which its unit was enrolled. Times are in seconds.
    """

    measure: Measure
    now: float
    starts: Floats  # (period,), shared by a batch
    ends: Floats
    weights: Floats
    units: Floats
    conversions: Floats  # units with a reward above 0
    totals: Floats  # sum of rewards
    squares: Floats  # sum over units of their total, squared
    delays: Floats  # sum over conversions of ln(1 + 24 delay / window)
    squared_delays: Floats

    def during(self, periods: slice) -> "PeriodTable":
        cells = {name: getattr(self, name)[..., periods, :] for name in ("weights", *COUNTS)}
        return replace(self, starts=self.starts[periods], ends=self.ends[periods], **cells)

    def of_runs(self, runs: Runs) -> "PeriodTable":
        return replace(self, **{name: getattr(self, name)[runs] for name in ("weights", *COUNTS)})

    def keeping(self, periods: Flags) -> "PeriodTable":
        """The same shape, with no counts in the other periods."""
        kept = {name: getattr(self, name) * periods[..., None] for name in COUNTS}
        return replace(self, **kept)

    @property
    def ages(self) -> Floats:
        return np.maximum(self.now - self.ends, 0)

    @property
    def mature(self) -> Flags:
        """Periods that no reward can reach any more."""
        return self.ages >= self.measure.window + self.measure.grace

    @property
    def weights_moved(self) -> Flags:
        """Whether any two units were enrolled under different weights."""
        used = self.units.sum(axis=-1, keepdims=True) > 0
        highest = self.weights.max(axis=-2, where=used, initial=0)
        lowest = self.weights.min(axis=-2, where=used, initial=1)
        return np.asarray((highest - lowest > 1e-12).any(axis=-1))

    @cached_property
    def all_units(self) -> Floats:
        return grand_total(self.units)

    @cached_property
    def all_rewards(self) -> Floats:
        return grand_total(self.totals)

    @cached_property
    def typical_reward(self) -> Floats:
        """The size-weighted mean reward, 1 for conversions. Keeps formulas free of currency."""
        return ratio(grand_total(self.squares), self.all_rewards, otherwise=1)

    @property
    def pooled_mean(self) -> Floats:
        """The mean reward over all arms, kept above 0 by half a reward."""
        return (self.all_rewards + self.typical_reward / 2) / np.maximum(self.all_units, 1)

    @property
    def dispersion(self) -> Floats:
        """A unit's variance over its mean, floored so that equal values do not look certain."""
        mean = ratio(self.all_rewards, self.all_units)
        return np.maximum(self.typical_reward - mean, 0.05 * self.typical_reward)


def per_arm(cells: Floats | Flags, by_period: Floats | None = None) -> Floats:
    """The sum over periods, each times its factor in `by_period`."""
    factors = np.ones(cells.shape[-2]) if by_period is None else by_period
    return (factors[..., None, :] @ cells)[..., 0, :]


def per_period(cells: Floats | Flags, by_arm: Floats | None = None) -> Floats:
    """The sum over arms, each times its factor in `by_arm`."""
    return per_arm(cells.mT, by_arm)


def grand_total(cells: Floats) -> Floats:
    """The sum over periods and arms, shaped (..., 1) to broadcast against arms."""
    return np.asarray(per_arm(cells).sum(axis=-1, keepdims=True))


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = 0) -> Floats:
    """top / bottom, and `otherwise` where bottom is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        result = np.asarray(np.divide(top, bottom))
    np.copyto(result, otherwise, where=np.equal(bottom, 0))
    return result


def shares(amounts: Floats | Flags) -> Floats:
    """Scale the last axis to add up to 1; all zeros stay zeros."""
    return ratio(amounts, amounts.sum(axis=-1, keepdims=True))
