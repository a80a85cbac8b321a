"""One look at an experiment: a metric, a segment and a baseline, with the counts behind them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..config.parts import Metric
from ..policies import Experiment
from ..policies.allocation import priors_of
from ..schemas.reports import Lift
from ..schemas.tallies import Tallies
from ..stats import adjusted, pooled
from ..stats.beliefs import Beliefs, BetaPriors
from ..stats.exposure import comparable
from ..stats.intervals import ratios_of
from ..stats.speed_guard import speeds_differ, trusted
from ..stats.table import Flags, PeriodTable, ratio


@dataclass(frozen=True)
class Observations:
    name: str
    definition: Experiment
    status: str
    arms: list[str]  # the table's columns: all that were ever listed
    shipped: str | None
    tested_control: str | None
    metric: Metric
    segment: str | None
    baseline: str
    table: PeriodTable
    listed: Flags  # (period, arm)
    diverted: Flags  # (period,): everyone saw one arm
    weights: list[float]  # of the current period
    age: float  # the seconds since the first unit
    guard_tripped: bool
    tallies: Tallies
    data_loss: bool

    @cached_property
    def listed_arms(self) -> list[str]:
        return [arm.name for arm in self.definition.arms]

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each arm's column: the listed ones in the config's order, then the retired."""
        stored = self.arms
        retired = [name for name in stored if name not in self.listed_arms]
        return {name: stored.index(name) for name in [*self.listed_arms, *retired]}

    @cached_property
    def live(self) -> Flags:
        return np.array([name in self.listed_arms for name in self.arms])

    @property
    def exploratory(self) -> bool:
        primary = self.definition.primary_metric
        return self.segment is not None or self.metric.name != primary.name

    @property
    def priors(self) -> BetaPriors | None:
        return None if self.exploratory else priors_of(self.definition, self.arms)

    @cached_property
    def speeds_differ(self) -> bool:
        return self.guard_tripped or bool(speeds_differ(self.table))

    @cached_property
    def beliefs(self) -> Beliefs:
        table = trusted(self.table, self.speeds_differ)
        if table.weights_moved:
            return adjusted.for_reporting(table)
        return pooled.estimate(table, self.priors)

    @cached_property
    def comparable(self) -> PeriodTable:
        """What lifts and verdicts are made from."""
        retired = ~self.listed & np.logical_or.accumulate(self.listed)
        return comparable(self.table, retired | self.diverted[:, None])

    def lifts(self, table: PeriodTable) -> dict[str, Lift | None]:
        """Each arm over the baseline, in some comparable periods."""
        inverse = ratios_of(np.array(self.columns[self.baseline]), table)
        ratios = ratio(1, [inverse.estimate, inverse.high, inverse.low], otherwise=np.inf)
        estimate, low, high = (ratios - 1).tolist()
        return {
            name: None
            if name == self.baseline or math.isnan(estimate[arm])
            else Lift(estimate=_finite(estimate[arm]), low=low[arm], high=_finite(high[arm]))
            for name, arm in self.columns.items()
        }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
